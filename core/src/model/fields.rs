//! A status or a past run as plain values: for its JSON, and for a binding to turn into its
//! language's own.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::json;

/// The value of a key.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
#[allow(missing_docs)]
pub enum Field {
    Text(String),
    Integer(i64),
    Real(f64),
    Flag(bool),
    #[serde(serialize_with = "json::exact_time")]
    Time(Timestamp),
    List(Vec<Field>),
}

/// Something that users see as keys and values.
pub trait Fields {
    /// Every key that it can have, in order, with its value if it has one.
    fn all_fields(&self) -> impl IntoIterator<Item = (&'static str, Option<Field>)>;
}

/// The keys that have a value.
pub fn fields(of: &impl Fields) -> Vec<(String, Field)> {
    present(of).map(|(key, value)| (key.to_owned(), value)).collect()
}

pub fn serialize<S: Serializer>(value: &impl Fields, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(present(value))
}

fn present(of: &impl Fields) -> impl Iterator<Item = (&'static str, Field)> {
    of.all_fields().into_iter().filter_map(|(key, value)| Some((key, value?)))
}

impl Field {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub(crate) fn count(count: impl Into<u64>) -> Self {
        Self::Integer(count.into().try_into().unwrap_or(i64::MAX))
    }

    /// With no fraction unless it has one.
    pub(crate) fn seconds(duration: Duration) -> Self {
        match duration.subsec_nanos() {
            0 => Self::count(duration.as_secs()),
            _ => Self::Real(duration.as_secs_f64()),
        }
    }
}
