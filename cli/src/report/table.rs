//! The table that `joblock status` prints.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use joblock::host::{age, printable};
use joblock::{State, Status};
use unicode_width::UnicodeWidthStr;

const HEADINGS: [&str; 7] =
    ["NAME", "STATE", "HOLDER", "STARTED", "DURATION", "LAST SUCCESS", "ERROR"];
const STATE_COLUMN: usize = 1;
const ERROR_LENGTH: usize = 80;

type Row = [String; HEADINGS.len()];

pub fn write(out: &mut dyn Write, jobs: &[Status]) -> io::Result<()> {
    let headings = (HEADINGS.map(String::from), Style::new());
    let rows: Vec<_> =
        [headings].into_iter().chain(jobs.iter().map(|job| (row(job), style(job)))).collect();
    let widths: [_; HEADINGS.len()] = std::array::from_fn(|column| {
        rows.iter().map(|(row, _)| row[column].width()).max().unwrap_or(0)
    });
    let colour = wants_colour();
    for (row, style) in &rows {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let style = if colour && column == STATE_COLUMN { *style } else { Style::new() };
            line +=
                &format!("{style}{cell}{style:#}{}", " ".repeat(widths[column] - cell.width() + 2));
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn row(job: &Status) -> Row {
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    let ago = |time| format!("{} ago", age(job.age(time)));
    let mut state = vec![job.status.as_str()];
    state.extend(
        job.alerts.iter().map(|alert| alert.as_str()).filter(|&alert| alert != job.status.as_str()),
    );
    let holder = (job.status == State::Running).then(|| match (job.pid, &job.host) {
        (Some(pid), Some(host)) => format!("{pid}@{}", printable(host)),
        (Some(pid), None) => pid.to_string(),
        (None, _) => "unknown".into(),
    });
    [
        printable(&job.name).into_owned(),
        state.join(","),
        or_dash(holder),
        or_dash(job.started.map(ago)),
        or_dash(job.duration().map(age)),
        or_dash(job.last_success.map(ago)),
        job.error.as_deref().map(|error| super::excerpt(error, ERROR_LENGTH)).unwrap_or_default(),
    ]
}

fn style(job: &Status) -> Style {
    match job.status {
        _ if !job.alerts.is_empty() => AnsiColor::Red.on_default().bold(),
        State::Running => AnsiColor::Cyan.on_default(),
        State::Complete => AnsiColor::Green.on_default(),
        _ => Style::new().dimmed(),
    }
}

fn wants_colour() -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    io::stdout().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}
