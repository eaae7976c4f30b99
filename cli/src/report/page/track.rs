//! One job's line of the timeline. However many runs there were, it takes a few kilobytes at most:
//! what would be drawn on top of each other is drawn once.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use joblock::host::{FEWEST_KEPT_RUNS, Gap, Timetable, gist, printable};
use joblock::{PastRun, State};
use maud::{Markup, html};

use super::parts::number;
use super::window::{COLUMNS, Window, brief, percent};
use crate::report::past::Past;

/// In columns. A run that is shorter is drawn as a tick, and ticks are at least this far apart.
const SHORTEST_BAR: usize = 4;
/// In columns. A mark is about this wide on a phone.
const MARK_WIDTH: usize = 36;
const MOST_COUNTED_MISSES: usize = 100;

/// For the whole page, since each is some hundred bytes.
const MOST_TITLES: usize = 1500;
const JOBS_IN_FULL_DETAIL: usize = 300;

/// How much a track may draw. A page of very many jobs draws less of each, to stay small.
#[derive(Clone, Copy)]
pub struct Detail {
    /// How many marks, and how many bars, get a `title`, which a browser shows under the pointer.
    titles: usize,
    /// Ticks and marks are this many times further apart than they need be.
    spacing: usize,
}

impl Detail {
    pub fn for_jobs(jobs: usize) -> Self {
        let spacing = if jobs > JOBS_IN_FULL_DETAIL { 4 } else { 1 };
        Self { titles: MOST_TITLES / jobs.max(1), spacing }
    }
}

/// What happened in the window.
#[derive(Default, Clone, Copy)]
pub struct Counts {
    pub runs: usize,
    pub failed: usize,
    pub skipped: usize,
    pub missed: usize,
    /// Whether more ticks were missed than were counted.
    pub missed_more: bool,
}

pub struct Track<'a> {
    pub counts: Counts,
    runs: Vec<Placed<'a>>,
    /// Each missed tick, and whether a pause was the cause.
    misses: Vec<(Timestamp, bool)>,
    /// Before this column, runs are no longer kept.
    forgotten: usize,
    window: &'a Window,
}

struct Placed<'a> {
    run: &'a PastRun,
    started: Timestamp,
    columns: Range<usize>,
    /// By its length and not its columns, which are rounded, so that like runs look alike.
    is_bar: bool,
}

impl<'a> Track<'a> {
    pub fn of(job: &'a Past, window: &'a Window) -> Self {
        let mut runs: Vec<_> = job.runs.iter().filter_map(|run| place(run, window)).collect();
        runs.sort_by_key(|placed| placed.started);

        let timetable = job.slots[0].timetable();
        let (mut misses, mut missed, mut missed_more) = (Vec::new(), 0, false);
        for gap in job.gaps() {
            let ticks = missed_ticks(gap, timetable.as_ref(), window);
            if !gap.paused {
                missed += ticks.len().min(MOST_COUNTED_MISSES);
                missed_more |= ticks.len() > MOST_COUNTED_MISSES;
            }
            misses.extend(ticks.into_iter().map(|tick| (tick, gap.paused)));
        }

        let skipped = runs.iter().map(|placed| placed.run.skipped as usize);
        let counts = Counts {
            runs: runs.len(),
            failed: runs.iter().filter(|placed| placed.has_failed()).count(),
            skipped: skipped.fold(0, usize::saturating_add),
            missed,
            missed_more,
        };
        let forgotten = kept_since(&job.runs).map_or(0, |time| window.column(time));
        Self { counts, runs, misses, forgotten, window }
    }

    /// The columns in which a run that is drawn as a bar was going on.
    pub fn busy_spans(&self) -> Vec<Range<usize>> {
        merged(self.runs.iter().filter(|placed| placed.is_bar).map(Placed::span), 0)
    }

    /// Where the longest run began, if any is drawn as a bar.
    pub fn start_of_longest(&self) -> Option<usize> {
        let bars = self.runs.iter().filter(|placed| placed.is_bar);
        Some(bars.max_by_key(|placed| placed.columns.len())?.columns.start)
    }

    pub fn render(&self, detail: Detail) -> Markup {
        let in_the_way = self.runs.iter().filter(|placed| placed.run.skipped > 0);
        let skips = merged(in_the_way.map(Placed::span), detail.spacing * MARK_WIDTH / 3);
        let mut bars: Vec<_> = self.runs.iter().filter(|placed| placed.is_bar).collect();
        bars.sort_by_key(|placed| std::cmp::Reverse(placed.columns.len()));
        html! {
            svg.track aria-hidden="true" {
                @if self.forgotten > 0 {
                    rect.forgotten width=(percent(self.forgotten)) height="24" {}
                }
                svg viewBox={ "0 0 " (COLUMNS) " 24" } preserveAspectRatio="none" {
                    use href="#grid" {}
                    (self.layer("done", detail, |it| it.run.status == State::Complete))
                    (self.layer("live", detail, |it| it.run.status == State::Running))
                    (self.layer("bad", detail, |it| it.has_failed()))
                    @if !skips.is_empty() { path.skips d=(lines(&skips, 3)) {} }
                    @for bar in bars.iter().take(detail.titles) {
                        rect.hover x=(bar.columns.start) width=(bar.columns.len()) height="24" {
                            title { (bar.describe(self.window)) }
                        }
                    }
                }
                (self.marks(detail))
            }
        }
    }

    fn layer(&self, class: &str, detail: Detail, is_in_it: fn(&Placed) -> bool) -> Markup {
        let runs = self.runs.iter().filter(|placed| is_in_it(placed));
        let (bars, ticks): (Vec<_>, Vec<_>) = runs.partition(|placed| placed.is_bar);
        let bars = merged(bars.into_iter().map(Placed::span), detail.spacing);
        html! {
            @if !ticks.is_empty() { path.ticks.(class) d=(uprights(&ticks, detail.spacing * SHORTEST_BAR)) {} }
            @if !bars.is_empty() { path.bars.(class) d=(lines(&bars, 13)) {} }
        }
    }

    /// A shape for each run that did not complete, and for each missed tick.
    fn marks(&self, detail: Detail) -> Markup {
        let mut marks = BTreeMap::new();
        for &(tick, is_paused) in &self.misses {
            let shape = if is_paused { "paused" } else { "missed" };
            marks.insert(self.window.column(tick), (shape, Subject::Tick(tick)));
        }
        for placed in self.runs.iter().filter(|placed| placed.run.status != State::Complete) {
            marks.insert(placed.columns.end, (placed.run.status.as_str(), Subject::Run(placed)));
        }
        // Of two that would cover each other the newer is drawn, unless they differ.
        let mut last_drawn = HashMap::new();
        let newest_first = marks.into_iter().rev().filter(|&(column, (shape, _))| {
            let is_clear = last_drawn
                .get(shape)
                .is_none_or(|last| last - column >= detail.spacing * MARK_WIDTH);
            if is_clear {
                last_drawn.insert(shape, column);
            }
            is_clear
        });
        html! {
            g.marks {
                @for (index, (column, (shape, subject))) in newest_first.enumerate() {
                    use href={ "#" (shape) } x=(percent(column)) {
                        @if index < detail.titles { title { (subject.describe(self.window)) } }
                    }
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    Run(&'a Placed<'a>),
    Tick(Timestamp),
}

impl Subject<'_> {
    fn describe(self, window: &Window) -> String {
        match self {
            Self::Run(placed) => placed.describe(window),
            Self::Tick(tick) => format!("{}: due, but no run started", window.show(tick)),
        }
    }
}

impl Placed<'_> {
    fn has_failed(&self) -> bool {
        matches!(self.run.status, State::Failed | State::Crashed)
    }

    fn span(&self) -> Range<usize> {
        let least = if self.is_bar { 0 } else { SHORTEST_BAR };
        self.columns.start..self.columns.end.max(self.columns.start + least)
    }

    fn describe(&self, window: &Window) -> String {
        let run = self.run;
        let mut text = format!("{}: {}", window.show(self.started), run.status.as_str());
        if let Some(duration) = run.duration() {
            text += &format!(" after {}", brief(duration));
        }
        if let Some(host) = &run.host {
            text += &format!(" on {host}");
        }
        if let Some(gist) = run.error.as_deref().map(gist).filter(|gist| *gist != "failed") {
            text += &format!(" ({gist})");
        }
        if run.skipped > 0 {
            text += &format!("; it made {} skip", number(run.skipped as usize, "run"));
        }
        printable(&text).into_owned()
    }
}

/// `None` if the run was over before the window began. A crash has no known end.
fn place<'a>(run: &'a PastRun, window: &Window) -> Option<Placed<'a>> {
    let started = run.started?;
    let end =
        if run.status == State::Running { window.to } else { run.finished.unwrap_or(started) };
    if end < window.from {
        return None;
    }
    let columns = window.column(started)..window.column(end.max(started));
    let shortest_bar = window.length() / (COLUMNS / SHORTEST_BAR) as i32;
    let is_bar = end.duration_since(started) >= shortest_bar && !columns.is_empty();
    Some(Placed { run, started, columns, is_bar })
}

/// The start of the oldest run since which none has been dropped, if any has been.
fn kept_since(runs: &[PastRun]) -> Option<Timestamp> {
    let slot = runs.first()?.slot;
    let mut own = runs.iter().filter(|run| run.slot == slot);
    let mut oldest = own.next()?;
    for run in own {
        if run.run?.checked_add(1) != oldest.run {
            break;
        }
        oldest = run;
    }
    // Fewer runs than this were never dropped for their age.
    let has_dropped_some = oldest.run? > 1 && runs.len() >= FEWEST_KEPT_RUNS;
    oldest.started.filter(|_| has_dropped_some)
}

/// A gap's ticks in the window. Beyond the first hundred, only as many as there is room to draw.
fn missed_ticks(gap: Gap, timetable: Option<&Timetable>, window: &Window) -> Vec<Timestamp> {
    let end = gap.ended.unwrap_or(window.to);
    if end < window.from {
        return Vec::new();
    }
    let next_after = |time| timetable?.next_after(time);
    let is_cut = gap.is_longer() && gap.first < window.from;
    let mut next = if is_cut { next_after(window.from) } else { Some(gap.first) };
    let most = if gap.is_longer() { usize::MAX } else { gap.ticks as usize };
    let stride = window.length() / (COLUMNS / MARK_WIDTH) as i32;

    let mut ticks = Vec::new();
    while let Some(tick) = next.filter(|tick| *tick < end && ticks.len() < most) {
        ticks.push(tick);
        let leap = if ticks.len() > MOST_COUNTED_MISSES { stride } else { SignedDuration::ZERO };
        next = next_after(tick + leap);
    }
    ticks.retain(|tick| *tick >= window.from);
    ticks
}

/// Joins spans, in the order of their starts, that are at most `slack` apart.
fn merged(spans: impl Iterator<Item = Range<usize>>, slack: usize) -> Vec<Range<usize>> {
    let mut merged: Vec<Range<usize>> = Vec::new();
    for span in spans {
        match merged.last_mut() {
            Some(last) if span.start <= last.end + slack => last.end = last.end.max(span.end),
            _ => merged.push(span),
        }
    }
    merged
}

/// A path with a level line along each span.
fn lines(spans: &[Range<usize>], height: u32) -> String {
    let (mut path, mut pen) = (format!("M0 {height}"), 0);
    for span in spans {
        let _ = write!(path, "m{} 0h{}", span.start - pen, span.len());
        pen = span.end;
    }
    path
}

/// A path with a short upright line at the start of each run.
fn uprights(runs: &[&Placed], least_apart: usize) -> String {
    let (mut path, mut pen) = ("M0 17".to_owned(), None);
    for column in runs.iter().map(|placed| placed.columns.start) {
        if pen.is_none_or(|pen| column >= pen + least_apart) {
            let _ = write!(path, "m{}-8v8", column - pen.unwrap_or(0));
            pen = Some(column);
        }
    }
    path
}
