//! Stored text, and what is then done with it.

use jiff::Timestamp;

use super::pieces;
use crate::model::content::Content;
use crate::model::look::{Holder, Look};
use crate::model::notes::{self, NoteKind, Notes, Tally};
use crate::model::used_period::{UsedPeriod, WantedPeriod};
use crate::model::{format1, history, lines};
use crate::{Options, PastRun, Record, Status};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// The first piece says what the second is. Any others are a job's notes.
pub fn read(input: &[u8]) {
    match &pieces::split(input)[..] {
        [kind, log] if kind == b"l" => read_log(log),
        [_, record, notes @ ..] => read_job(record, notes),
        _ => {}
    }
}

fn read_log(log: &[u8]) {
    let runs = history::kept(lines::runs(log).map(|(run, _)| run).collect());
    history::with_kept_output(&runs, |_| Some(log.len()));
    for run in runs {
        drop((run.duration(), run.to_json()));
    }
    for (output, _) in lines::outputs(log) {
        let line = lines::of_output(output.of, &output.bytes);
        assert_eq!(lines::outputs(&line).next().map(|(again, _)| again.bytes), Some(output.bytes));
    }
}

fn read_job(record: &[u8], stored_notes: &[Vec<u8>]) {
    let mut notes = Notes::default();
    for note in stored_notes.iter().take(NoteKind::ALL.len()) {
        for kind in NoteKind::ALL {
            notes.add(kind, note, "here");
        }
        notes::rewritten(note, |tally: Option<Tally>| tally);
        notes::rewritten(note, |period: Option<UsedPeriod>| period);
    }
    let content = Content::parse(record, true);
    for holder in [Holder::Recorded, Holder::Nobody] {
        let blank = Look::blank("job", "here".into(), holder, NOW);
        let look = Look { content: content.clone(), notes: notes.clone(), ..blank };
        if let Ok(status) = Status::judge(look, &Options::new()) {
            drop((status.to_json(), status.busy_message(), status.duration()));
        }
    }
    let mut record = content.into_record().unwrap_or_default();
    format1::add_details(&mut record, stored_notes.last().map_or(&[], Vec::as_slice));
    run_after(record, &notes);
}

fn run_after(record: Record, notes: &Notes) {
    if let Some(used) = &notes.period
        && let Ok(Some(wanted)) = WantedPeriod::of(&Options::new().once_per("1d").at(NOW))
    {
        drop((wanted.is_implausible(used, NOW), wanted.is_too_soon("job", used, &record)));
    }
    PastRun::of(&record.clone().unheld(), notes.skipped_by(&record)).to_json();
    let next = record.clone().next("job", 1, (7, "web1"), NOW);
    history::is_time_to_prune(&next, &record);
    next.ended(None, NOW).to_json();
}

pub fn seeds() -> Vec<Vec<u8>> {
    const RECORD: &str = r#"{"joblock":2,"name":"job","slot":2,"status":"running","pid":7,
        "job_pid":8,"host":"web1","run":3,"started":"2026-01-04T00:00:00.120Z","error":"no route",
        "finished":"2026-01-05T00:00:00Z","exit_code":3,"failures":2,"stalled_after":7200,
        "last_success":"2026-01-01T00:00:00Z","overdue_after":0.5,"later":[1]}"#;
    const PERIOD: &str = r#"{"at":"2027-01-15T08:00:00Z","started":"2026-01-04T00:00:00.120Z"}"#;
    const TALLY: &str = r#"{"skipped":2,"skipped_by":["2026-01-04T00:00:00.120Z",1],
        "held_back_after":[3,1],"has_slots":true,"stalled_after":9}"#;
    const PAUSE: &str = r#"{"by":"ann@web1","reason":"deploy","until":"2028-01-01T00:00:00Z"}"#;
    const DETAILS: &str =
        r#"{"slot":2,"job":{"pid":8},"failing":{"since":"2026-01-01T00:00:00Z"}}"#;
    const DECLARATION: &str = r#"{"declared":"2027-01-14T00:00:00Z","since":"2027-01-14T00:00:00Z",
        "schedule":["30 2-5/2 * * mon-fri","@daily"],"zone":"Europe/Paris","grace":60,
        "gaps":[{"first":"2027-01-14T01:30:00Z","ticks":2,"ended":null}]}"#;
    const LOG: &str = concat!(
        r#"{"run":3,"status":"failed","started":"2026-01-04T00:00:00Z","skipped":1,"#,
        r#""finished":"2026-01-05T00:00:00Z","host":"web1","pid":7,"exit_code":3,"error":"no"}"#,
        "\n",
        r#"{"run":3,"started":"2026-01-04T00:00:00Z","text":"copied\n"}"#,
        "\n",
        r#"{"run":4,"base64":"/wA="}"#,
    );
    let texts: [&[&str]; 6] = [
        &["j", RECORD, PERIOD, TALLY, PAUSE],
        &["j", r#"{"joblock":1,"status":"failed","failures":3,"slot":"night"}"#, DETAILS],
        &["j", r#"{"status":"Failed","pid":"42","started":1704164645.0,"cursor":[9]}"#],
        &["j", "4242@web Tue Jan  2 03:04:05 UTC 2024"],
        &["j", RECORD, DECLARATION],
        &["l", LOG],
    ];
    texts.map(pieces::join_texts).into()
}
