//! Text that people type or read.

mod duration;
mod secrets;
mod terminal;
mod time;

pub use self::duration::{age, parse_duration, seconds};
pub use self::secrets::{gist, mask_passwords};
pub use self::terminal::{printable, printable_json};
pub use self::time::{format_time, parse_time};
