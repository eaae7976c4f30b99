//! The timeline: a track for each job, under one axis.

use std::fmt::Write;

use joblock::{State, Status};
use maud::{Markup, html};

use super::parts::{folded, icon, number, text, thousands};
use super::track::{Counts, Detail, Track};
use super::window::{COLUMNS, Window, brief, percent};
use crate::report::condition::{wants_attention, words};
use crate::report::past::Past;

const SHOWN: usize = 40;
/// In columns. A label that is nearer to an edge would be cut off, or run into "now".
const LABEL_ROOM: std::ops::Range<usize> = 70..COLUMNS - 150;

/// Rows come in this order, and then by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    InTrouble,
    Eventful,
    /// By the column in which its longest run began, so that runs which overlap are neighbours.
    Long(usize),
    Short,
    Idle,
}

pub struct Timeline {
    rows: Vec<(Interest, Markup)>,
    totals: Counts,
    running: usize,
    /// How many jobs were in a long run in each column.
    at_once: Vec<usize>,
    detail: Detail,
}

impl Timeline {
    pub fn for_jobs(jobs: usize) -> Self {
        Self {
            rows: Vec::new(),
            totals: Counts::default(),
            running: 0,
            at_once: vec![0; COLUMNS],
            detail: Detail::for_jobs(jobs),
        }
    }

    pub fn add(&mut self, job: &Past, window: &Window) {
        let track = Track::of(job, window);
        let counts = track.counts;
        self.totals.runs += counts.runs;
        self.totals.failed += counts.failed;
        self.totals.skipped = self.totals.skipped.saturating_add(counts.skipped);
        self.totals.missed += counts.missed;
        self.totals.missed_more |= counts.missed_more;
        self.running += usize::from(job.slots.iter().any(|slot| slot.status == State::Running));
        for column in track.busy_spans().into_iter().flatten() {
            self.at_once[column] += 1;
        }

        let slot = most_telling(job.slots);
        let interest = match counts {
            _ if wants_attention(slot) => Interest::InTrouble,
            _ if !incidents(counts).is_empty() || slot.is_paused() => Interest::Eventful,
            Counts { runs: 0, .. } => Interest::Idle,
            _ => track.start_of_longest().map_or(Interest::Short, Interest::Long),
        };
        let is_in_doubt = wants_attention(slot) && slot.alerts.is_empty();
        let state = if is_in_doubt { "unknown" } else { words(slot)[0] };
        let row = html! {
            tr {
                th { (icon(state)) (text(job.name)) span.unseen { ": " (state) } }
                td { (track.render(self.detail)) }
                td { (tally(counts)) }
            }
        };
        self.rows.push((interest, row));
    }

    pub fn totals(&self, window: &Window) -> Markup {
        html! {
            "In the last " (length(window)) ": " (tally(self.totals)) "."
            @if self.running > 0 { " " (number(self.running, "job")) " running now." }
        }
    }

    pub fn render(mut self, window: &Window) -> Markup {
        self.rows.sort_by(|a, b| a.0.cmp(&b.0));
        let mut rows: Vec<_> = self.rows.into_iter().map(|(_, row)| row).collect();
        if let Some(row) = row_of_all(&self.at_once) {
            rows.insert(0, row);
        }
        let table = |rows| html! { table.timeline { (axis(window)) tbody { (rows) } } };
        html! {
            section #timeline {
                h2 { "Timeline " small { "since " (window.show(window.from)) } }
                (legend())
                div.panel { (folded(&rows, SHOWN, "jobs", table)) }
            }
        }
    }
}

fn most_telling<'a>(slots: &[&'a Status]) -> &'a Status {
    let in_trouble = slots.iter().find(|slot| wants_attention(slot));
    let running = slots.iter().find(|slot| slot.status == State::Running);
    in_trouble.or(running).unwrap_or(&slots[0])
}

fn length(window: &Window) -> String {
    let length = window.length().unsigned_abs();
    match length.as_secs() {
        3600 => "hour".into(),
        seconds @ ..=172_800 if seconds % 3600 == 0 => number(seconds as usize / 3600, "hour"),
        seconds if seconds % 86_400 == 0 => number(seconds as usize / 86_400, "day"),
        _ => brief(length),
    }
}

fn incidents(counts: Counts) -> Vec<(&'static str, String)> {
    let more = if counts.missed_more { "+" } else { "" };
    let all = [
        ("failed", counts.failed, ""),
        ("missed", counts.missed, more),
        ("skipped", counts.skipped, ""),
    ];
    let some = all.into_iter().filter(|(_, count, _)| *count > 0);
    some.map(|(word, count, more)| (word, format!("{}{more} {word}", thousands(count)))).collect()
}

fn tally(counts: Counts) -> Markup {
    html! {
        @if counts.runs == 0 { "no runs" } @else { (number(counts.runs, "run")) }
        @for (word, phrase) in incidents(counts) { ", " b.(word) { (phrase) } }
    }
}

fn axis(window: &Window) -> Markup {
    let labels = window.grid().into_iter().map(|(time, label)| (window.column(time), label));
    html! {
        thead {
            tr {
                th { span.unseen { "Job" } }
                td {
                    svg.track.axis aria-hidden="true" {
                        @for (column, label) in labels.filter(|(at, _)| LABEL_ROOM.contains(at)) {
                            text x=(percent(column)) y="16" { (label) }
                        }
                        text.now x="100%" y="16" { "now" }
                    }
                }
                td {}
            }
        }
    }
}

/// A chart of how many jobs ran at once, if any two did.
fn row_of_all(at_once: &[usize]) -> Option<Markup> {
    let peak = at_once.iter().copied().max().filter(|peak| *peak > 1)?;
    let mut outline = "M0 24".to_owned();
    for level in at_once.chunk_by(|a, b| a == b) {
        let top = 24.0 - 22.0 * level[0] as f64 / peak as f64;
        let _ = write!(outline, "V{top:.1}h{}", level.len());
    }
    Some(html! {
        tr.all {
            th { "Long runs at once" }
            td {
                svg.track viewBox={ "0 0 " (COLUMNS) " 24" } preserveAspectRatio="none" {
                    use href="#grid" {}
                    path.load d={ (outline) "V24z" } {}
                }
            }
            td { "up to " (thousands(peak)) }
        }
    })
}

fn legend() -> Markup {
    let sample =
        |drawing| html! { svg.sample viewBox="0 4 18 18" aria-hidden="true" { (drawing) } };
    html! {
        ul.legend {
            li { (sample(html! { path.ticks.done d="M3 9v8m6-8v8m6-8v8" {} })) "short runs" }
            li { (sample(html! { path.bars.done d="M1 13h16" {} })) "long run" }
            li { (sample(html! { path.skips d="M1 13h16" {} })) "made others skip" }
            @for state in ["running", "failed", "crashed", "missed", "paused"] {
                li { (icon(state)) (state) }
            }
            li { (sample(html! { path.forgotten d="M0 6h18v14H0z" {} })) "no longer kept" }
        }
    }
}
