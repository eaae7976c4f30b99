//! What is due next.

use std::time::Duration;

use joblock::Timestamp;
use maud::{Markup, html};

use super::parts::{folded, number, text};
use super::window::{Window, brief};
use crate::report::past::Past;

const SHOWN: usize = 10;
const HEADINGS: [&str; 5] = ["Job", "Due", "At", "Usually takes", "Schedule"];

#[derive(Default)]
pub struct Upcoming {
    rows: Vec<(Timestamp, Markup)>,
    unscheduled: usize,
}

impl Upcoming {
    pub fn add(&mut self, job: &Past, median: Option<Duration>, window: &Window) {
        let status = job.slots[0];
        let Some(due) = status.next_due else {
            self.unscheduled += 1;
            return;
        };
        let is_held_back = status.is_paused() && status.paused_until.is_none_or(|end| due < end);
        let other_zone = status.zone.as_deref().filter(|zone| *zone != window.zone_name());
        let row = html! {
            tr {
                td { b { (text(job.name)) } @if is_held_back { " (paused)" } }
                td { (window.distance(due)) }
                td { (window.show(due)) }
                td { @if let Some(median) = median { span.narrow { "takes " } (brief(median)) } }
                td {
                    code { (text(&status.schedule.join("; "))) }
                    @if let Some(zone) = other_zone { " " (text(zone)) }
                }
            }
        };
        self.rows.push((due, row));
    }

    pub fn render(mut self) -> Markup {
        self.rows.sort_by_key(|(due, _)| *due);
        let rows: Vec<_> = self.rows.into_iter().map(|(_, row)| row).collect();
        html! {
            section #next {
                h2 { "Due next" }
                @if !rows.is_empty() { div.panel { (folded(&rows, SHOWN, "jobs", table)) } }
                @if self.unscheduled > 0 {
                    p.hint {
                        (number(self.unscheduled, "job"))
                        @if self.unscheduled == 1 { " has" } @else { " have" }
                        " no schedule, so a run that never starts goes unnoticed. "
                        code { "joblock crontab sync" } " or " code { "joblock declare" }
                        " stores one."
                    }
                }
            }
        }
    }
}

fn table(rows: Markup) -> Markup {
    html! {
        table.list {
            thead {
                tr { @for heading in HEADINGS { th { (heading) } } }
            }
            tbody { (rows) }
        }
    }
}
