//! `joblock history`.

use std::io::{self, Write};
use std::time::Duration;

use joblock::host::{age, printable};
use joblock::{PastRun, State};

use super::table::{self, Column, ERROR_LENGTH, Row};
use super::{Survey, count, excerpt, print};
use crate::args::History;
use crate::exit::Exit;
use crate::output::messages::say;

const COLUMNS: [Column; 9] = [
    Column::new("RUN"),
    Column::new("SLOT").optional(),
    Column::new("STATE").styled(),
    Column::new("STARTED (UTC)"),
    Column::new("DURATION"),
    Column::new("").optional().styled().without_dashes(),
    Column::new("SKIPPED").optional(),
    Column::new("HOST"),
    Column::new("ERROR").without_dashes(),
];
const LONGEST_BAR: f64 = 20.0;
/// Beyond this many runs only failures are kept, and they would skew the summary.
const UNBROKEN_RUNS: usize = 100;

pub fn history(wanted: &History) -> Exit {
    let (name, options) = (&wanted.job.name, wanted.job.place.options());
    let runs = joblock::history(name, &options)?;
    if runs.is_empty() {
        let absence = Survey::take(std::slice::from_ref(name), &options)?.absences().pop();
        say(absence.unwrap_or_else(|| format!("no run of \"{name}\" has ended yet")));
        return Ok(0);
    }
    let shown = runs.iter().filter(|run| !wanted.failed || run.status != State::Complete);
    let shown: Vec<_> = shown.take(wanted.most.unwrap_or(usize::MAX)).collect();
    print(|out| {
        if wanted.json {
            for run in shown {
                writeln!(out, "{}", run.to_json())?;
            }
            return Ok(());
        }
        write_table(out, &shown)?;
        writeln!(out, "{}", summary(&runs[..runs.len().min(UNBROKEN_RUNS)]))
    })?;
    Ok(0)
}

fn write_table(out: &mut dyn Write, runs: &[&PastRun]) -> io::Result<()> {
    let longest = runs.iter().filter_map(|run| run.duration()).max().unwrap_or_default();
    table::write(out, &COLUMNS, &runs.iter().map(|run| row(run, longest)).collect::<Vec<_>>())
}

fn row(run: &PastRun, longest: Duration) -> Row<{ COLUMNS.len() }> {
    let cells = [
        run.run.map(|number| number.to_string()),
        run.slot.map(|slot| slot.to_string()),
        Some(run.status.as_str().into()),
        run.started.map(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string()),
        run.duration().map(age),
        run.duration().map(|duration| bar(duration, longest)),
        table::unless_zero(run.skipped),
        run.host.as_deref().map(|host| printable(host).into_owned()),
        run.error.as_deref().map(|error| excerpt(error, ERROR_LENGTH)),
    ];
    Row { cells, style: table::style(run.status, run.status != State::Complete) }
}

fn bar(duration: Duration, longest: Duration) -> String {
    let share = if longest.is_zero() { 0.0 } else { duration.div_duration_f64(longest) };
    "▇".repeat((share * LONGEST_BAR).round().max(1.0) as usize)
}

/// `runs` is not empty.
fn summary(runs: &[PastRun]) -> String {
    let successes = runs.iter().filter(|run| run.status == State::Complete).count();
    let percent = (100.0 * successes as f64 / runs.len() as f64).round();
    let rate = format!("{successes} of {} succeeded ({percent}%)", count(runs.len() as u64, "run"));

    let mut times: Vec<_> = runs.iter().filter_map(PastRun::duration).collect();
    times.sort();
    let Some(&longest) = times.last() else { return rate };
    let median = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2;
    format!("{rate}; median {}, longest {}", age(median), age(longest))
}
