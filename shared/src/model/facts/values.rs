//! One JSON value as a value of a declared type.

use serde_json::value::RawValue;

use crate::base::limits::EXPONENTS;
use crate::base::{Result, Rows, Value};
use crate::engine::check_sql::ColumnType;

/// `None` if the JSON is no value of this type.
pub fn from_json(json: &RawValue, kind: ColumnType) -> Option<Value> {
    let text = json.get();
    if text == "null" {
        return Some(Value::Null);
    }
    match kind {
        ColumnType::Boolean => match text {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        ColumnType::Text => {
            let string: String = serde_json::from_str(text).ok()?;
            if string.contains('\0') { None } else { Some(string.into()) }
        }
        ColumnType::Integer => match text.parse() {
            Ok(integer) => Some(Value::Int(integer)),
            Err(_) => Value::exact_number(text)?.as_int().map(Value::Int),
        },
        ColumnType::Real => text.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Real),
        ColumnType::Numeric => Value::exact_number(text),
    }
}

/// Typed rows are smaller than twice their JSON, but for a numeric such as `1e999`, which is written out.
pub fn refuse_growth(name: &str, typed: &Rows, json: &RawValue) -> Result<()> {
    let growth = typed.size().saturating_sub(2 * json.get().len());
    EXPONENTS.check(growth, "what its exponents add").map_err(|error| error.at(format_args!("facts.{name}")))
}

/// What an error calls the values of a type.
pub fn expected(kind: ColumnType) -> &'static str {
    match kind {
        ColumnType::Text => "text",
        ColumnType::Integer => "a 64-bit integer",
        ColumnType::Real | ColumnType::Numeric => "a number",
        ColumnType::Boolean => "a boolean",
    }
}

/// Why [`from_json`] refused a value. It never quotes the value, which may be private.
pub fn mismatch(json: &RawValue, kind: ColumnType) -> String {
    let found = match json.get().as_bytes()[0] {
        b'"' if kind == ColumnType::Text => "a string with a NUL or half a surrogate pair",
        b'"' => "a string",
        b'[' => "a list",
        b'{' => "an object",
        b't' | b'f' => "a boolean",
        _ if matches!(kind, ColumnType::Text | ColumnType::Boolean) => "a number",
        _ => "a number that doesn't fit",
    };
    format!("expected {}, found {found}", expected(kind))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str, kind: ColumnType) -> Option<Value> {
        from_json(serde_json::from_str(json).unwrap(), kind)
    }

    #[test]
    fn a_value_is_taken_exactly_or_not_at_all() {
        assert_eq!(read("1e3", ColumnType::Integer), Some(Value::Int(1000)));
        assert_eq!(read("1.5", ColumnType::Integer), None);
        assert_eq!(read("9223372036854775808", ColumnType::Integer), None);
        assert_eq!(read("1.10", ColumnType::Numeric), Some(Value::Decimal("1.1".into())));
        assert_eq!(read("1e999", ColumnType::Real), None);
        assert_eq!(read("\"1\"", ColumnType::Integer), None);
        assert_eq!(read("1", ColumnType::Text), None);
        assert_eq!(read("2", ColumnType::Boolean), None);
    }
}
