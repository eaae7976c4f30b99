//! `joblock report`: one HTML page that needs no network and no script.
//!
//! Each section takes what it needs of each job as that is read, and keeps only a few kilobytes.

mod durations;
mod overlaps;
mod parts;
mod timeline;
mod track;
mod trouble;
mod upcoming;
mod window;

use std::io::{self, IsTerminal};

use joblock::host::{Zone, printable};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::durations::Durations;
use self::overlaps::Overlaps;
use self::parts::{icon, number, symbols};
use self::timeline::Timeline;
use self::trouble::Trouble;
use self::upcoming::Upcoming;
use self::window::Window;
use super::{Survey, file, past, print};
use crate::args::Report;
use crate::exit::Exit;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

struct Page<'a> {
    survey: &'a Survey,
    window: &'a Window,
    jobs: usize,
    trouble: Trouble,
    timeline: Timeline,
    overlaps: Overlaps,
    durations: Durations,
    upcoming: Upcoming,
}

pub fn report(wanted: &Report) -> Exit {
    if wanted.output.is_none() && io::stdout().is_terminal() {
        return Err("the report is a page of HTML: give --output FILE, and open that".into());
    }
    let zone = Zone::of_process()?;
    let mut survey = Survey::of_matching(&wanted.jobs)?;
    let now = survey.now();
    let window = Window::new(wanted.since.at(now)?, now, zone);

    let mut page = Page::new(&survey, &window);
    let unreadable = past::visit(&survey, Some(window.from), |job| page.add(&job))?;
    page.trouble.add_faults(&survey, &unreadable);
    let text = page.render().into_string();
    match &wanted.output {
        Some(path) => file::replace(path, |out| writeln!(out, "{text}"))?,
        None => print(|out| writeln!(out, "{text}"))?,
    }
    // The page says so too, and cron mails what is printed.
    if io::stderr().is_terminal() {
        survey.say_absences();
    }
    survey.unreadable.extend(unreadable);
    Ok(survey.conclude())
}

impl<'a> Page<'a> {
    fn new(survey: &'a Survey, window: &'a Window) -> Self {
        Self {
            survey,
            window,
            jobs: 0,
            trouble: Trouble::default(),
            timeline: Timeline::for_jobs(survey.rows.len()),
            overlaps: Overlaps::default(),
            durations: Durations::default(),
            upcoming: Upcoming::default(),
        }
    }

    fn add(&mut self, job: &past::Past) {
        if job.slots.is_empty() {
            return;
        }
        self.jobs += 1;
        self.trouble.add(job, self.window);
        self.timeline.add(job, self.window);
        self.overlaps.add(job, self.window);
        let median = self.durations.add(job);
        self.upcoming.add(job, median, self.window);
    }

    fn render(self) -> Markup {
        let (mark, verdict) = self.verdict();
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { (verdict) " · joblock" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    (symbols(self.window))
                    (self.header(mark, &verdict))
                    main {
                        (self.trouble.render())
                        @if self.jobs == 0 {
                            (first_steps())
                        } @else {
                            (self.timeline.render(self.window))
                            (self.overlaps.render(self.window))
                            (self.durations.render())
                            (self.upcoming.render())
                        }
                    }
                    footer {
                        "Written by joblock " (env!("CARGO_PKG_VERSION")) ". "
                        "This page does not update itself: run " code { "joblock report" } " again."
                    }
                }
            }
        }
    }

    /// A symbol and a sentence. All is well only if there are jobs, and all of them could be read.
    fn verdict(&self) -> (&'static str, String) {
        let all = number(self.jobs, "job");
        match self.trouble.jobs() {
            0 if self.trouble.has_faults() => ("unknown", "Not everything could be checked".into()),
            0 if self.jobs == 0 => ("never", "No jobs to show".into()),
            0 => ("complete", format!("No trouble in {all}")),
            1 => ("failed", format!("1 of {all} needs attention")),
            some => ("failed", format!("{} of {all} need attention", parts::thousands(some))),
        }
    }

    fn header(&self, mark: &str, verdict: &str) -> Markup {
        let patterns = self.survey.patterns().join(" or ");
        html! {
            header {
                p.origin {
                    b { "joblock" }
                    span {
                        (printable(&self.survey.store))
                        @if !patterns.is_empty() { ", jobs that match " (printable(&patterns)) }
                    }
                    span {
                        (self.window.show_with_year(self.window.to)) ", " (self.window.zone_name())
                    }
                }
                h1 { (icon(mark)) (verdict) }
                @if self.jobs > 0 {
                    p.totals { (self.timeline.totals(self.window)) }
                    nav {
                        a href="#timeline" { "Timeline" }
                        a href="#overlaps" { "Overlaps" }
                        a href="#durations" { "Durations" }
                        a href="#next" { "Due next" }
                    }
                }
            }
        }
    }
}

fn first_steps() -> Markup {
    html! {
        section #start {
            h2 { "A job appears here after its first run" }
            div.panel.prose {
                p { "Run one command under a lock:" }
                pre { "joblock run backup -- /usr/local/bin/backup" }
                p { "Or give every line of your crontab one:" }
                pre { "joblock crontab convert > new && crontab new" }
                p {
                    "If your jobs have run already, they use another store, "
                    "perhaps another user's. Name it with " code { "--store" } "."
                }
            }
        }
    }
}
