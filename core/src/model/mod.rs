//! Plain types and pure rules. Nothing here opens a file or a connection.

pub mod attempt;
pub mod clock;
pub mod content;
pub mod declaration;
pub mod due;
pub mod fields;
pub mod format1;
pub mod history;
pub mod json;
pub mod limits;
pub mod lines;
pub mod look;
pub mod name;
pub mod notes;
pub mod options;
pub mod period;
pub mod record;
pub mod schedule;
mod stamp;
pub mod status;
pub mod token;
pub mod told;
pub mod used_period;
pub mod zone;
