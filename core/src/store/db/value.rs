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
