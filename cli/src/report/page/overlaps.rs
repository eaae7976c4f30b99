//! Which jobs ran at the same time, and so competed for a host or a database.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::parts::text;
use super::window::{Window, brief};
use crate::report::past::Past;

const SHOWN: usize = 6;
const SHORTEST: SignedDuration = SignedDuration::from_secs(1);
/// Every pair of runs is compared, so only the longest take part.
const RUNS_OF_EACH: usize = 24;
const RUNS_OF_ALL: usize = 1000;

#[derive(Default)]
pub struct Overlaps {
    names: Vec<String>,
    runs: Vec<Stretch>,
}

/// The part of a run that is in the window.
struct Stretch {
    /// Its place in `names`.
    job: usize,
    host: Option<String>,
    start: Timestamp,
    end: Timestamp,
}

struct Overlap<'a> {
    runs: [&'a Stretch; 2],
    start: Timestamp,
    length: SignedDuration,
}

impl Overlaps {
    /// A run that has not ended is left out: a daemon's would overlap everything.
    pub fn add(&mut self, job: &Past, window: &Window) {
        let times = job
            .runs
            .iter()
            .filter_map(|run| Some((run, run.started?.max(window.from), run.finished?)));
        let mut runs: Vec<_> =
            times.filter(|(_, start, end)| end.duration_since(*start) >= SHORTEST).collect();
        runs.sort_by_key(|(_, start, end)| Reverse(end.duration_since(*start)));
        for (run, start, end) in runs.into_iter().take(RUNS_OF_EACH) {
            self.runs.push(Stretch { job: self.names.len(), host: run.host.clone(), start, end });
        }
        self.names.push(job.name.into());
    }

    pub fn render(mut self, window: &Window) -> Markup {
        self.runs.sort_by_key(|run| Reverse(run.end.duration_since(run.start)));
        self.runs.truncate(RUNS_OF_ALL);
        self.runs.sort_by_key(|run| run.start);
        let longest = longest_of_each_pair(&self.runs);
        html! {
            section #overlaps {
                h2 { "Overlaps " small { "jobs that ran at the same time, longest first" } }
                div.panel {
                    @if longest.is_empty() {
                        p.empty { "No two finished runs overlapped by a second or more." }
                    } @else {
                        table.list {
                            thead { tr { th { "Jobs" } th { "For" } th { "From" } th { "Host" } } }
                            tbody {
                                @for overlap in longest.iter().take(SHOWN) {
                                    (self.row(overlap, window))
                                }
                            }
                        }
                    }
                }
            }
        }
    }

    fn row(&self, overlap: &Overlap, window: &Window) -> Markup {
        let [first, second] = overlap.runs.map(|run| text(&self.names[run.job]));
        let mut hosts: Vec<_> = overlap.runs.iter().filter_map(|run| run.host.as_deref()).collect();
        hosts.dedup();
        html! {
            tr {
                td { b { (first) } " and " b { (second) } }
                td { (brief(overlap.length.unsigned_abs())) }
                td { (window.show(overlap.start)) }
                td { (text(&hosts.join(", "))) }
            }
        }
    }
}

/// `runs` are in the order of their starts.
fn longest_of_each_pair(runs: &[Stretch]) -> Vec<Overlap<'_>> {
    let mut pairs = BTreeMap::<_, Overlap>::new();
    for (index, earlier) in runs.iter().enumerate() {
        let during = runs[index + 1..].iter().take_while(|later| later.start < earlier.end);
        for later in during.filter(|later| later.job != earlier.job) {
            let length = earlier.end.min(later.end).duration_since(later.start);
            let pair = (earlier.job.min(later.job), earlier.job.max(later.job));
            if length >= pairs.get(&pair).map_or(SHORTEST, |longest| longest.length) {
                pairs.insert(pair, Overlap { runs: [earlier, later], start: later.start, length });
            }
        }
    }
    let mut overlaps: Vec<_> = pairs.into_values().collect();
    overlaps.sort_by_key(|overlap| Reverse(overlap.length));
    overlaps
}
