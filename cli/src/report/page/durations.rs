//! How long each job's runs take, against its own median. A failure's time says little, so only
//! complete runs count.

use std::cmp::Reverse;
use std::fmt::Write;
use std::time::Duration;

use joblock::{PastRun, State};
use maud::{Markup, html};

use super::parts::{folded, number, text};
use super::window::brief;
use crate::report::past::{Past, median};

const SHOWN: usize = 12;
const RUNS_IN_MEDIAN: usize = 100;
const RUNS_DRAWN: usize = 40;
/// A job is slower if the median of so many latest runs is, so that one odd run is no news.
const LATEST: usize = 3;
const SLOWER: f64 = 1.5;
const LEAST_DIFFERENCE: Duration = Duration::from_secs(1);
/// In medians. A taller bar is cut off, or one odd run would flatten all the others.
const TALLEST: u32 = 5;
const HEIGHT: f64 = 40.0;

#[derive(Default)]
pub struct Durations {
    cards: Vec<Card>,
}

struct Card {
    /// How many times its median the job now takes, if that is much more.
    slowdown: Option<f64>,
    median: Duration,
    markup: Markup,
}

impl Durations {
    /// Answers the job's median.
    pub fn add(&mut self, job: &Past) -> Option<Duration> {
        let complete = job.runs.iter().filter(|run| run.status == State::Complete);
        let times: Vec<_> = complete.filter_map(PastRun::duration).take(RUNS_IN_MEDIAN).collect();
        let usual = median(&times)?;
        let slowdown = slowdown(&times, usual);
        let markup = html! {
            li.slower[slowdown.is_some()] {
                p {
                    b { (text(job.name)) }
                    @if let Some(factor) = slowdown { em { (format!("▲ {factor:.1}× slower")) } }
                }
                (chart(&times[..times.len().min(RUNS_DRAWN)], usual))
                p { span { "median " (brief(usual)) } span { "last " (brief(times[0])) } }
            }
        };
        self.cards.push(Card { slowdown, median: usual, markup });
        Some(usual)
    }

    pub fn render(mut self) -> Markup {
        let slower = self.cards.iter().filter(|card| card.slowdown.is_some()).count();
        self.cards
            .sort_by_key(|card| Reverse((card.slowdown.map(|it| (it * 10.0) as u64), card.median)));
        let cards: Vec<_> = self.cards.into_iter().map(|card| card.markup).collect();
        html! {
            section #durations {
                h2 {
                    "Durations "
                    small {
                        @match slower {
                            0 => "no job is getting slower",
                            1 => "1 job is getting slower",
                            _ => { (number(slower, "job")) " are getting slower" },
                        }
                    }
                }
                @if cards.is_empty() {
                    div.panel { p.empty { "No run has completed yet." } }
                } @else {
                    p.hint {
                        "A bar for each complete run, the newest on the right. "
                        "The dashed line is the median."
                    }
                    (folded(&cards, SHOWN, "jobs", |cards| html! { ul.cards { (cards) } }))
                }
            }
        }
    }
}

/// `times` are newest first.
fn slowdown(times: &[Duration], usual: Duration) -> Option<f64> {
    let lately = median(times.get(..LATEST)?)?;
    let factor = lately.div_duration_f64(usual.max(Duration::from_millis(1)));
    (factor >= SLOWER && lately >= usual + LEAST_DIFFERENCE).then_some(factor)
}

fn chart(times: &[Duration], usual: Duration) -> Markup {
    let longest = times.iter().copied().max().unwrap_or_default();
    let top = longest.clamp(usual * 2, usual * TALLEST).max(Duration::from_millis(1));
    let height = |time: Duration| (HEIGHT * time.div_duration_f64(top)).round().clamp(1.0, HEIGHT);
    let mut bars = String::new();
    for (index, time) in times.iter().enumerate() {
        let _ = write!(bars, "M{} {HEIGHT}v-{}", (RUNS_DRAWN - index) * 2 - 1, height(*time));
    }
    let width = RUNS_DRAWN * 2;
    html! {
        svg viewBox={ "0 0 " (width) " " (HEIGHT) } preserveAspectRatio="none" aria-hidden="true" {
            path d=(bars) {}
            path.median d={ "M0 " (HEIGHT - height(usual)) "h" (width) } {}
        }
    }
}
