//! The first section: what is wrong, since when, and on which host.

use std::collections::BTreeMap;

use joblock::host::{gist, printable};
use joblock::{Alert, Error, State, Status, Timestamp};
use maud::{Markup, html};

use super::parts::{folded, icon, number, text, thousands};
use super::window::{Window, brief};
use crate::report::Survey;
use crate::report::condition::{WORST_FIRST, doubt};
use crate::report::past::Past;

const SHOWN: usize = 10;
const PAUSED_NAMES_SHOWN: usize = 8;

#[derive(Default)]
pub struct Trouble {
    /// By the rank and the word of each job's worst finding.
    rows: BTreeMap<(usize, &'static str), Vec<Markup>>,
    /// What keeps the store, or a part of it, from being checked.
    faults: Vec<String>,
    notices: Vec<String>,
    /// The jobs that each pause covers.
    pauses: BTreeMap<String, Vec<String>>,
}

struct Finding<'a> {
    rank: usize,
    word: &'static str,
    sentence: String,
    since: Option<Timestamp>,
    slot: &'a Status,
}

impl Trouble {
    pub fn add(&mut self, job: &Past, window: &Window) {
        let findings = findings(job);
        if let Some(worst) = findings.first() {
            let alike = self.rows.entry((worst.rank, worst.word)).or_default();
            alike.push(row(job.name, &findings, window));
        }
        if job.slots[0].is_paused() {
            self.pauses.entry(pause_terms(job.slots[0], window)).or_default().push(job.name.into());
        }
    }

    pub fn add_faults(&mut self, survey: &Survey, histories: &[Error]) {
        self.faults.extend(survey.unreadable.iter().chain(histories).map(Error::to_string));
        self.faults.extend(survey.faults.iter().cloned());
        let is_merely_empty = survey.store_exists && survey.names().is_empty();
        let absences = if is_merely_empty { &mut self.notices } else { &mut self.faults };
        absences.extend(survey.absences());
        self.notices.extend(survey.notices.iter().chain(&survey.warnings).cloned());
    }

    pub fn jobs(&self) -> usize {
        self.rows.values().map(Vec::len).sum()
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    pub fn render(self) -> Markup {
        let kinds: Vec<_> = self.rows.iter().map(|((_, word), rows)| (*word, rows.len())).collect();
        let rows: Vec<_> = self.rows.into_values().flatten().collect();
        let faults = self.faults.iter().map(|fault| remark("unknown", fault));
        let notices = self.notices.iter().map(|notice| remark("never", notice));
        let pauses = self.pauses.iter().map(|(terms, names)| pause(terms, names));
        let remarks: Vec<_> = faults.chain(notices).chain(pauses).collect();
        html! {
            section #trouble aria-label="Trouble" {
                // The rows that are in sight may all be of one kind.
                @if rows.len() > SHOWN {
                    ul.kinds {
                        @for (word, jobs) in kinds {
                            li.(word) { (icon(word)) (thousands(jobs)) " " (word) }
                        }
                    }
                }
                @if !rows.is_empty() {
                    div.panel.alarm { (folded(&rows, SHOWN, "jobs in trouble", table)) }
                }
                @if !remarks.is_empty() {
                    (folded(&remarks, SHOWN, "remarks", |items| html! { ul.remarks { (items) } }))
                }
            }
        }
    }
}

/// The worst comes first.
fn findings<'a>(job: &Past<'a>) -> Vec<Finding<'a>> {
    let mut findings = Vec::new();
    for (rank, alert) in WORST_FIRST.into_iter().enumerate() {
        let slots = job.slots.iter().copied().filter(|slot| slot.alerts.contains(&alert));
        if let Some(slot) = slots.min_by_key(|slot| since(slot, alert)) {
            let (word, since) = (alert.as_str(), since(slot, alert));
            findings.push(Finding {
                rank,
                word,
                sentence: sentence(job, slot, alert),
                since,
                slot,
            });
        }
    }
    if let Some((slot, doubt)) = job.slots.iter().find_map(|slot| Some((*slot, doubt(slot)?))) {
        let (rank, sentence) = (WORST_FIRST.len(), format!("It cannot be checked: {doubt}."));
        findings.push(Finding { rank, word: "unknown", sentence, since: None, slot });
    }
    findings
}

fn since(slot: &Status, alert: Alert) -> Option<Timestamp> {
    match alert {
        Alert::Failed | Alert::Crashed => slot.failing_since.or(slot.started),
        Alert::Missed => slot.missed_since,
        Alert::Overdue => slot.last_success.or(slot.first_started),
        _ => slot.started,
    }
}

/// An error's own words may be a secret, or a line of output, so only its gist is told.
fn sentence(job: &Past, slot: &Status, alert: Alert) -> String {
    let limit = |limit: Option<_>| brief(limit.unwrap_or_default());
    match alert {
        Alert::Failed => {
            let what = match slot.failures_in_a_row() as usize {
                0 | 1 => "A run failed".into(),
                count => format!("{} in a row failed", number(count, "run")),
            };
            match slot.error.as_deref().map(gist).filter(|gist| *gist != alert.as_str()) {
                Some(gist) => format!("{what}: {gist}."),
                None => format!("{what}."),
            }
        }
        Alert::Crashed => {
            "Its run died without an ending: a kill, a reboot or lack of memory.".into()
        }
        Alert::Stalled => {
            let running = job.runs.iter().filter(|run| run.status == State::Running);
            let mut sentence = format!("Still running after {}", limit(slot.duration()));
            if let skipped @ 1.. = running.map(|run| run.skipped as usize).sum() {
                sentence += &format!(", and it has made {} skip", number(skipped, "run"));
            }
            sentence + "."
        }
        Alert::Missed => match slot.gap() {
            Some(gap) if gap.is_longer() => {
                format!("{} or more scheduled runs never started.", gap.ticks)
            }
            gap => {
                let ticks = gap.map_or(1, |gap| gap.ticks as usize);
                format!("{} never started.", number(ticks, "scheduled run"))
            }
        },
        _ => format!("No success for over {}.", limit(slot.overdue_after)),
    }
}

fn table(rows: Markup) -> Markup {
    html! {
        table.trouble {
            thead { tr { th { "State" } th { "Job" } th { "Since" } th { "Host" } } }
            tbody { (rows) }
        }
    }
}

fn row(name: &str, findings: &[Finding], window: &Window) -> Markup {
    let worst = &findings[0];
    html! {
        tr {
            td.state.(worst.word) { (icon(worst.word)) (worst.word) }
            td.what {
                b { (text(name)) }
                p {
                    @for finding in findings { (printable(&finding.sentence)) " " }
                    (advice(name, worst))
                }
            }
            td.since {
                @if let Some(since) = worst.since {
                    (window.show(since)) " " small { (window.distance(since)) }
                }
            }
            td.host { @if let Some(host) = &worst.slot.host { (text(host)) } }
        }
    }
}

fn advice(name: &str, worst: &Finding) -> Markup {
    let (lead, verb) = match WORST_FIRST.get(worst.rank) {
        Some(Alert::Stalled) => ("To end it: ", "stop"),
        Some(Alert::Failed) => ("For the reason: ", "history"),
        _ => return html! {},
    };
    let dashes = if name.starts_with('-') { "-- " } else { "" };
    let name = printable(name);
    let word = shlex::try_quote(&name).unwrap_or_default();
    html! { span.advice { (lead) code { "joblock " (verb) " " (dashes) (word) } } }
}

fn remark(state: &str, words: &str) -> Markup {
    let mut sentence = printable(words).into_owned();
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    html! { li { (icon(state)) span { (sentence) } } }
}

fn pause_terms(job: &Status, window: &Window) -> String {
    let by = job.paused_by.as_deref().unwrap_or("somebody");
    let until = job.paused_until.map_or("it is resumed".into(), |time| window.show(time));
    let reason = job.pause_reason.as_ref().map(|reason| format!(" ({reason})"));
    format!("paused by {by} until {until}{}", reason.unwrap_or_default())
}

fn pause(terms: &str, names: &[String]) -> Markup {
    html! {
        li {
            (icon("paused"))
            span {
                @if names.len() > PAUSED_NAMES_SHOWN {
                    b { (number(names.len(), "job")) }
                } @else {
                    b { (text(&names.join(", "))) }
                }
                @if names.len() == 1 { " is " } @else { " are " }
                (printable(terms))
            }
        }
    }
}
