//! Values in PostgreSQL's binary format, which no setting of the server's changes.

use bytes::{BufMut, BytesMut};
use jiff::Timestamp;
use postgres_protocol::message::backend::Field;
use postgres_protocol::{IsNull, Oid};

use crate::store::db::fault::{Answer, Fault};
use crate::store::db::value::Value;

const BOOL: Oid = 16;
const BYTEA: Oid = 17;
const NAME: Oid = 19;
const INT8: Oid = 20;
const INT4: Oid = 23;
const TEXT: Oid = 25;
const OID: Oid = 26;
const FLOAT8: Oid = 701;
const VARCHAR: Oid = 1043;
const TIMESTAMPTZ: Oid = 1184;
const VOID: Oid = 2278;

/// The start of the year 2000, from which times count, in Unix microseconds.
const EPOCH: i64 = 946_684_800_000_000;

pub fn type_of(value: &Value) -> Oid {
    match value {
        Value::Integer(_) => INT8,
        Value::Real(_) => FLOAT8,
        Value::Text(_) => TEXT,
        Value::Bytes(_) => BYTEA,
        Value::Time(_) => TIMESTAMPTZ,
    }
}

pub fn encode(value: &Value, output: &mut BytesMut) -> IsNull {
    match value {
        Value::Integer(Some(integer)) => output.put_i64(*integer),
        Value::Real(Some(real)) => output.put_f64(*real),
        Value::Text(Some(text)) => output.put_slice(text.as_bytes()),
        Value::Bytes(Some(bytes)) => output.put_slice(bytes),
        Value::Time(Some(time)) => output.put_i64(time.as_microsecond() - EPOCH),
        _ => return IsNull::Yes,
    }
    IsNull::No
}

pub struct Column {
    name: String,
    kind: Oid,
}

impl Column {
    pub fn of(field: &Field) -> Self {
        let is_text = field.format() == 0;
        Self { name: field.name().into(), kind: if is_text { TEXT } else { field.type_oid() } }
    }

    /// Times are cut to the millisecond, as in every store. One such as `infinity` is `NULL`.
    pub fn decode(&self, cell: Option<&[u8]>) -> Answer<Value> {
        fn array<const SIZE: usize>(cell: Option<&[u8]>) -> Option<[u8; SIZE]> {
            cell?.try_into().ok()
        }
        let time =
            |micros: i64| Timestamp::from_millisecond(micros.checked_add(EPOCH)? / 1000).ok();
        Ok(match self.kind {
            BOOL => Value::Integer(array(cell).map(|[flag]| flag.into())),
            INT4 => Value::Integer(array(cell).map(i32::from_be_bytes).map(i64::from)),
            OID => Value::Integer(array(cell).map(u32::from_be_bytes).map(i64::from)),
            INT8 => Value::Integer(array(cell).map(i64::from_be_bytes)),
            FLOAT8 => Value::Real(array(cell).map(f64::from_be_bytes)),
            TIMESTAMPTZ => Value::Time(array(cell).map(i64::from_be_bytes).and_then(time)),
            BYTEA => Value::Bytes(cell.map(Vec::from)),
            TEXT | VARCHAR | NAME | VOID => {
                Value::Text(cell.map(|text| String::from_utf8_lossy(text).into()))
            }
            _ => {
                return Err(Fault::Failed(format!(
                    "the column {} has an unexpected type",
                    self.name
                )));
            }
        })
    }
}
