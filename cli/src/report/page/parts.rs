//! The small pieces that the sections share.

use joblock::host::printable;
use maud::{Markup, html};

use super::window::Window;

/// Each state has a shape of its own, about the origin, so that none is told by colour alone.
const SHAPES: [(&str, &str); 10] = [
    ("complete", "M-6 .3l1.9-1.9 2.3 2.3 5.9-5.9L6-3.3l-7.8 7.8z"),
    ("failed", "M-5-3l2-2 3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3z"),
    ("crashed", "M0-6l6 6-6 6-6-6z"),
    ("stalled", "M-4.5-5.5h9v2L1 0l3.5 3.5v2h-9v-2L-1 0l-3.5-3.5z"),
    ("missed", "M0-5a5 5 0 000 10A5 5 0 000-5zM0-3a3 3 0 010 6 3 3 0 010-6z"),
    ("overdue", "M0-6l6 11H-6zM-.8-2v3.6H.8V-2zM-.8 2.4V4H.8V2.4z"),
    ("running", "M-4-5l9 5-9 5z"),
    ("paused", "M-4-4.5h3v9h-3zM1-4.5h3v9H1z"),
    ("never", "M-5-1H5v2H-5z"),
    ("unknown", "M-5-5H5V5H-5zM-1-3.5V1h2v-4.5zM-1 2v2h2V2z"),
];

/// What the icons and the tracks refer to.
pub fn symbols(window: &Window) -> Markup {
    let lines = window.grid().into_iter().map(|(time, _)| format!("M{} 0v24", window.column(time)));
    html! {
        svg.symbols aria-hidden="true" {
            defs {
                @for (name, outline) in SHAPES {
                    path id=(name) class="shape" d=(outline) {}
                }
                path #grid d=(lines.collect::<String>()) {}
                pattern #hatching width="6" height="6" patternUnits="userSpaceOnUse" {
                    path d="M0 6l6-6" {}
                }
            }
        }
    }
}

/// Words that say the same must be next to it.
pub fn icon(state: &str) -> Markup {
    html! { svg.icon viewBox="-7 -7 14 14" aria-hidden="true" { use href={ "#" (state) } {} } }
}

/// A user's text, which may be written from right to left.
pub fn text(words: &str) -> Markup {
    html! { bdi { (printable(words)) } }
}

/// The first `shown` items, and the others behind a line that opens them.
pub fn folded(
    items: &[Markup],
    shown: usize,
    noun: &str,
    list: impl Fn(Markup) -> Markup,
) -> Markup {
    // A line that hides only a few takes as much room as they would.
    let shown = if items.len() > shown + shown / 4 { shown } else { items.len() };
    let (first, others) = items.split_at(shown);
    let joined = |items: &[Markup]| html! { @for item in items { (item) } };
    html! {
        (list(joined(first)))
        @if !others.is_empty() {
            details {
                summary { (thousands(others.len())) " more " (noun) }
                (list(joined(others)))
            }
        }
    }
}

/// `1 job`, `2,000 jobs`.
pub fn number(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(count), if count == 1 { "" } else { "s" })
}

pub fn thousands(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        higher => format!("{},{:03}", thousands(higher), count % 1000),
    }
}
