//! What goes into a statement, and what comes out.

use jiff::Timestamp;

/// A parameter or a column. `None` is `NULL`.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    Time(Option<Timestamp>),
}

impl Value {
    pub fn count(count: Option<impl Into<u64>>) -> Self {
        Self::Integer(count.map(|count| count.into().try_into().unwrap_or(i64::MAX)))
    }

    /// PostgreSQL's text cannot hold a NUL.
    pub fn any_text(text: Option<&str>) -> Self {
        Self::Text(text.map(|text| text.replace('\0', "\u{fffd}")))
    }

    /// The integer, if it is in the type's range.
    pub fn unsigned<T: TryFrom<i64>>(&self) -> Option<T> {
        self.integer()?.try_into().ok()
    }

    pub fn integer(&self) -> Option<i64> {
        if let Self::Integer(value) = self { *value } else { None }
    }

    pub fn real(&self) -> Option<f64> {
        if let Self::Real(value) = self { *value } else { None }
    }

    /// MySQL keeps text that must compare exactly, such as a name, in a binary column.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) => text.clone(),
            Self::Bytes(Some(bytes)) => Some(String::from_utf8_lossy(bytes).into()),
            _ => None,
        }
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        if let Self::Bytes(value) = self { value.clone() } else { None }
    }

    pub fn time(&self) -> Option<Timestamp> {
        if let Self::Time(value) = self { *value } else { None }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(Some(text.into()))
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Bytes(Some(bytes.into()))
    }
}
