//! Tables for people to read.

use std::cmp::Reverse;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use joblock::State;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A longer cell pushes the rest of its own row aside, and leaves the other rows alone.
const WIDEST_COLUMN: usize = 60;
/// However narrow the terminal, a column may be this wide.
const NARROWEST_LIMIT: usize = 24;
const GAP: usize = 2;
const INDENT: &str = "  ";
pub const ERROR_LENGTH: usize = 80;

pub struct Column<'a> {
    heading: &'a str,
    /// Left out if no row has a value for it.
    is_optional: bool,
    /// Takes the style of its row.
    is_styled: bool,
    /// What stands for no value.
    blank: &'static str,
    /// In a narrow terminal the highest is left out first, and zero never.
    expendability: u8,
}

impl<'a> Column<'a> {
    pub const fn new(heading: &'a str) -> Self {
        Self { heading, is_optional: false, is_styled: false, blank: "-", expendability: 0 }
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

    pub const fn expendable(self, expendability: u8) -> Self {
        Self { expendability, ..self }
    }
}

/// Its cells must be printable.
pub struct Row<const N: usize> {
    pub cells: [Option<String>; N],
    pub style: Style,
}

/// A column that is shown.
struct Shown<'a> {
    index: usize,
    column: &'a Column<'a>,
    width: usize,
}

/// The last column is free text. No line is wider than the terminal: columns are left out, and a
/// first or last cell that is too long gets a line of its own.
pub fn write<const N: usize>(
    out: &mut dyn Write,
    columns: &[Column; N],
    rows: &[Row<N>],
) -> io::Result<()> {
    let mut shown = Vec::new();
    for (index, column) in columns[..N - 1].iter().enumerate() {
        let widest = rows.iter().filter_map(|row| Some(row.cells[index].as_ref()?.width())).max();
        if widest.is_some() || !column.is_optional {
            let width = widest.unwrap_or(0).min(WIDEST_COLUMN).max(column.heading.width());
            shown.push(Shown { index, column, width });
        }
    }
    let room = terminal_width();
    if let Some(room) = room {
        fit(&mut shown, room);
    }

    let has_last_heading =
        room.is_none_or(|room| span(&shown) + GAP + columns[N - 1].heading.width() <= room);
    let mut headings = columns.each_ref().map(|column| Some(column.heading.to_owned()));
    headings[N - 1].take_if(|_| !has_last_heading);
    let headings = Row { cells: headings, style: Style::new() };
    let colour = wants_colour();
    for row in [&headings].into_iter().chain(rows) {
        let style = if colour { row.style } else { Style::new() };
        write_row(out, &shown, &row.cells, style, room)?;
    }
    Ok(())
}

/// A sentence under a table, broken between words where the terminal ends.
pub fn write_note(out: &mut dyn Write, note: &str) -> io::Result<()> {
    let room = terminal_width().unwrap_or(usize::MAX);
    let mut used = 0;
    for word in note.split_inclusive(' ') {
        if used > INDENT.len() && used + word.width() > room {
            write!(out, "\n{INDENT}")?;
            used = INDENT.len();
        }
        write!(out, "{word}")?;
        used += word.width();
    }
    writeln!(out)
}

fn span(shown: &[Shown]) -> usize {
    shown.iter().map(|it| it.width + GAP).sum::<usize>().saturating_sub(GAP)
}

fn fit(shown: &mut Vec<Shown>, room: usize) {
    if span(shown) <= room {
        return;
    }
    for it in shown.iter_mut() {
        it.width = it.width.min(NARROWEST_LIMIT.max(room / 4)).max(it.column.heading.width());
    }
    let mut expendable: Vec<_> = shown.extract_if(.., |it| it.column.expendability > 0).collect();
    expendable.sort_by_key(|it| Reverse(it.column.expendability));
    while let Some(it) = expendable.pop() {
        if span(shown) + GAP + it.width <= room {
            shown.push(it);
        }
    }
    shown.sort_by_key(|it| it.index);
    let excess = span(shown).saturating_sub(room);
    shown[0].width = shown[0].width.saturating_sub(excess);
}

fn write_row(
    out: &mut dyn Write,
    shown: &[Shown],
    cells: &[Option<String>],
    style: Style,
    room: Option<usize>,
) -> io::Result<()> {
    let mut line = String::new();
    for (place, &Shown { index, column, width }) in shown.iter().enumerate() {
        let mut cell = cells[index].as_deref().unwrap_or(column.blank).to_owned();
        match room {
            Some(room) if place == 0 && cell.width() > width => {
                writeln!(out, "{}", clipped(&std::mem::take(&mut cell), room))?;
            }
            Some(_) => cell = clipped(&cell, width),
            None => {}
        }
        let style = if column.is_styled { style } else { Style::new() };
        let padding = " ".repeat(width.saturating_sub(cell.width()) + GAP);
        line += &format!("{style}{cell}{style:#}{padding}");
    }
    let last = cells.last().and_then(Option::as_deref).unwrap_or_default();
    match room {
        Some(room) if !last.is_empty() && span(shown) + GAP + last.width() > room => {
            writeln!(out, "{}", line.trim_end())?;
            writeln!(out, "{}", clipped(&format!("{INDENT}{last}"), room))
        }
        _ => writeln!(out, "{}", (line + last).trim_end()),
    }
}

fn clipped(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    let mut clipped = String::new();
    for c in text.chars() {
        if clipped.width() + c.width().unwrap_or(0) >= room {
            break;
        }
        clipped.push(c);
    }
    clipped + "…"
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

/// A pipe gets whole rows, whatever `COLUMNS` says: readline exports it without being asked.
fn terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || Some(terminal_size::terminal_size_of(io::stdout())?.0.0.into());
    measured().or(given.filter(|columns| *columns > 0))
}

fn wants_colour() -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    io::stdout().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}
