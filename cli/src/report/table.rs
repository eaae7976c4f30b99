//! Tables for people to read.

use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use joblock::State;
use unicode_width::UnicodeWidthStr;

/// A longer cell pushes the rest of its own row aside, and leaves the other rows alone.
const WIDEST_COLUMN: usize = 60;
const GAP: usize = 2;
pub const ERROR_LENGTH: usize = 80;

pub struct Column {
    heading: &'static str,
    /// Left out if no row has a value for it.
    is_optional: bool,
    /// Takes the style of its row.
    is_styled: bool,
    /// What stands for no value.
    blank: &'static str,
}

impl Column {
    pub const fn new(heading: &'static str) -> Self {
        Self { heading, is_optional: false, is_styled: false, blank: "-" }
    }

    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub const fn styled(self) -> Self {
        Self { is_styled: true, ..self }
    }

    pub const fn without_dashes(self) -> Self {
        Self { blank: "", ..self }
    }
}

/// Its cells must be printable.
pub struct Row<const N: usize> {
    pub cells: [Option<String>; N],
    pub style: Style,
}

pub fn write<const N: usize>(
    out: &mut dyn Write,
    columns: &[Column; N],
    rows: &[Row<N>],
) -> io::Result<()> {
    let mut shown = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let widest = rows.iter().filter_map(|row| Some(row.cells[index].as_ref()?.width())).max();
        if widest.is_some() || !column.is_optional {
            let width = widest.unwrap_or(0).clamp(column.heading.width(), WIDEST_COLUMN);
            shown.push((index, column, width));
        }
    }

    let headings = columns.each_ref().map(|column| Some(column.heading.to_owned()));
    let headings = Row { cells: headings, style: Style::new() };
    let colour = wants_colour();
    for row in [&headings].into_iter().chain(rows) {
        let mut line = String::new();
        for &(index, column, width) in &shown {
            let cell = row.cells[index].as_deref().unwrap_or(column.blank);
            let style = if colour && column.is_styled { row.style } else { Style::new() };
            let padding = " ".repeat(width.saturating_sub(cell.width()) + GAP);
            line += &format!("{style}{cell}{style:#}{padding}");
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

pub fn style(state: State, is_trouble: bool) -> Style {
    match state {
        _ if is_trouble => AnsiColor::Red.on_default().bold(),
        State::Running => AnsiColor::Cyan.on_default(),
        State::Complete => AnsiColor::Green.on_default(),
        _ => Style::new().dimmed(),
    }
}

/// A count, or no value for none.
pub fn unless_zero(count: u64) -> Option<String> {
    (count > 0).then(|| count.to_string())
}

fn wants_colour() -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    io::stdout().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}
