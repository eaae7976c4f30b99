//! Side data: what is kept about a job beside its record, in side files or in tables of its own.
//!
//! The record cannot grow, because 0.1 shares it. Each [`Part`] of a job is either a *note*, one
//! small JSON object that is changed atomically, or a *log*, lines that only the holder writes.

pub mod history;
mod log;
pub mod notes;
pub mod output;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::record::{self, json};
use crate::store::Session;
use crate::warning::{hint, warn};
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Part {
    Period,
    Details,
    Tally,
    Pause,
    /// The one part that belongs to the store, whichever job is named.
    PauseOfAll,
    Stop,
    History,
    /// It may hold secrets, so only those who may write the record may read it.
    Output,
}

impl Part {
    pub const OF_RUNS: [Self; 6] =
        [Self::Period, Self::Details, Self::Tally, Self::Stop, Self::History, Self::Output];
    pub const OF_A_STATUS: [Self; 4] = [Self::Details, Self::Tally, Self::Pause, Self::PauseOfAll];

    /// Its name in a store. This is format: it never changes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Period => "period",
            Self::Details => "details",
            Self::Tally => "tally",
            Self::Pause | Self::PauseOfAll => "pause",
            Self::Stop => "stop",
            Self::History => "history",
            Self::Output => "output",
        }
    }

    pub fn is_log(self) -> bool {
        matches!(self, Self::History | Self::Output)
    }
}

/// A type that is stored as a note.
pub trait Note: Serialize + DeserializeOwned {
    const PART: Part;
}

/// A note or a line of a log, with its format version and the keys of later releases.
#[derive(Serialize, Deserialize)]
struct Stored<T> {
    joblock: u32,
    #[serde(flatten)]
    value: T,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// Some parts of one job, as they were loaded. A part that is not here is empty.
#[derive(Debug, Default, Clone)]
pub struct Sides(pub Vec<(Part, Result<Vec<u8>>)>);

impl Sides {
    pub fn bytes(&self, part: Part) -> Result<&[u8]> {
        match self.0.iter().find(|(found, _)| *found == part) {
            Some((_, loaded)) => loaded.as_deref().map_err(Error::clone),
            None => Ok(&[]),
        }
    }

    pub fn note<T: Note>(&self) -> Result<Option<T>> {
        let bytes = record::trim(self.bytes(T::PART)?);
        if bytes.is_empty() {
            return Ok(None);
        }
        serde_json::from_slice(bytes).map(Some).map_err(|cause| {
            let part = T::PART.as_str();
            Error::new(
                ErrorKind::Store,
                format_args!("the job's stored {part} is damaged ({cause}): use `joblock forget`"),
            )
        })
    }

    /// The note, for a caller that can do without it.
    pub fn readable<T: Note>(&self) -> Option<T> {
        self.note().ok().flatten()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.0.iter().filter_map(|(_, loaded)| loaded.as_ref().err())
    }
}

/// Replaces a note with what `change` makes of it, atomically. `None` is no note, or a damaged one.
/// `change` may be called again if another process was quicker.
pub fn update<T: Note>(
    session: &mut dyn Session,
    name: &str,
    mut change: impl FnMut(Option<T>) -> Option<T>,
) -> Result<()> {
    session.update(name, T::PART, &mut |old| {
        let old = record::trim(old);
        let (note, unknown) = match serde_json::from_slice::<Stored<T>>(old) {
            Ok(stored) => (Some(stored.value), stored.unknown),
            Err(_) => (None, Map::new()),
        };
        let new = change(note).map_or(Vec::new(), |note| encode(note, unknown));
        (new != old).then_some(new)
    })
}

/// Empties what a job's runs have left.
pub fn clear(session: &mut dyn Session, name: &str) -> Result<()> {
    for (part, loaded) in session.load(name, &Part::OF_RUNS).0 {
        match loaded {
            Ok(_) if part.is_log() => session.replace(name, part, &[])?,
            Ok(_) => session.update(name, part, &mut |_| Some(Vec::new()))?,
            // A period that stayed behind would go on refusing runs.
            Err(error) if part == Part::Period => warn(error),
            Err(error) => hint(error),
        }
    }
    Ok(())
}

fn encode<T: Serialize>(value: T, unknown: Map<String, Value>) -> Vec<u8> {
    json::bytes_of(&Stored { joblock: record::VERSION, value, unknown })
}
