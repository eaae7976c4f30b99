//! Plain types and pure rules. Nothing here opens a file or a connection.

pub mod clock;
pub mod name;
pub mod options;
pub mod period;
pub mod record;
pub mod status;
