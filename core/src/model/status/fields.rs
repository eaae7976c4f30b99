//! A status or a past run as plain values, for a binding to turn into its language's own.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::model::record::json;

const TIMES: [&str; 6] =
    ["started", "finished", "last_success", "first_started", "failing_since", "paused_until"];

/// The value of a key.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Field {
    Text(String),
    Integer(i64),
    Real(f64),
    Flag(bool),
    Time(Timestamp),
    List(Vec<Field>),
}

/// The keys of a [`Status`](crate::Status) or a [`PastRun`](crate::PastRun), as its JSON has them.
pub fn fields(value: &impl Serialize) -> Vec<(String, Field)> {
    let json = json::bytes_of(value);
    serde_json::Deserializer::from_slice(&json).deserialize_map(InOrder).unwrap_or_default()
}

impl Field {
    fn of(key: &str, value: Value) -> Option<Self> {
        Some(match value {
            Value::String(text) if TIMES.contains(&key) => Self::Time(text.parse().ok()?),
            Value::String(text) => Self::Text(text),
            Value::Bool(flag) => Self::Flag(flag),
            Value::Number(number) => match number.as_i64() {
                Some(integer) => Self::Integer(integer),
                None => Self::Real(number.as_f64()?),
            },
            Value::Array(items) => {
                Self::List(items.into_iter().filter_map(|item| Self::of(key, item)).collect())
            }
            Value::Null | Value::Object(_) => return None,
        })
    }
}

/// `serde_json`'s own map would sort the keys.
struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Vec<(String, Field)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, Value>()? {
            if let Some(field) = Field::of(&key, value) {
                fields.push((key, field));
            }
        }
        Ok(fields)
    }
}
