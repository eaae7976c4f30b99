//! Values in MySQL's text protocol. Times are in UTC.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use mysql_common::constants::ColumnType::*;
use mysql_common::packets::Column;

use crate::store::db::value::Value;

const BINARY_CHARACTER_SET: u16 = 63;

/// `sql` with one of `values` in place of each `?`.
pub fn fill_in(sql: &str, values: &[Value]) -> String {
    let mut literals = values.iter().map(literal);
    sql.split('?').flat_map(|part| [part.into(), literals.next().unwrap_or_default()]).collect()
}

/// Text is written in hex, so that no character, and no mode of the server's, can make it SQL.
fn literal(value: &Value) -> String {
    match value {
        Value::Integer(Some(integer)) => integer.to_string(),
        Value::Real(Some(real)) => format!("{real:e}"),
        Value::Text(Some(text)) => format!("_utf8mb4 {}", hex(text.as_bytes())),
        Value::Bytes(Some(bytes)) => hex(bytes),
        Value::Time(Some(time)) => time.strftime("'%F %T%.3f'").to_string(),
        _ => "NULL".into(),
    }
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let digits: String = digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect();
    format!("X'{digits}'")
}

/// What cannot be read, such as the date 0000-00-00, is `NULL`.
pub fn decode(cell: Option<&[u8]>, column: &Column) -> Value {
    let text = cell.and_then(|cell| str::from_utf8(cell).ok());
    match column.column_type() {
        MYSQL_TYPE_TINY
        | MYSQL_TYPE_SHORT
        | MYSQL_TYPE_INT24
        | MYSQL_TYPE_LONG
        | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_NEWDECIMAL => Value::Integer(text.and_then(|text| text.parse().ok())),
        MYSQL_TYPE_DOUBLE | MYSQL_TYPE_FLOAT => {
            Value::Real(text.and_then(|text| text.parse().ok()))
        }
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
            let time = text.and_then(|text| text.parse::<DateTime>().ok());
            Value::Time(time.and_then(|time| Offset::UTC.to_timestamp(time).ok()))
        }
        _ if column.character_set() == BINARY_CHARACTER_SET => Value::Bytes(cell.map(Vec::from)),
        _ => Value::Text(cell.map(|text| String::from_utf8_lossy(text).into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_is_read_as_sql() {
        let values = ["'?\\".into(), Value::Bytes(Some(vec![0, 255])), Value::Real(Some(0.25))];
        assert_eq!(fill_in("DO ?, ?, ?", &values), "DO _utf8mb4 X'273f5c', X'00ff', 2.5e-1");
    }
}
