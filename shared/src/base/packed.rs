//! Rows as compact bytes that give each value back exactly. A run of NULLs takes two bytes, so a row
//! costs what it has and not what it lacks. These bytes never outlive a call.

use std::rc::Rc;

use crate::base::Value;
use crate::base::key_encoding::{put_bytes, put_number, take_bytes, take_number};

const NULLS: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INTEGER: u8 = 3;
const REAL: u8 = 4;
const DECIMAL: u8 = 5;
const TEXT: u8 = 6;
const JSON: u8 = 7;
const BLOB: u8 = 8;
const END: u8 = 9;

/// Appends a list of values.
pub fn put_values(mut values: &[Value], out: &mut Vec<u8>) {
    while let Some(value) = values.first() {
        let mut count = 1;
        let mut tagged = |tag: u8, bytes: &[u8]| {
            out.push(tag);
            put_bytes(bytes, out);
        };
        match value {
            Value::Decimal(digits) => tagged(DECIMAL, digits.as_bytes()),
            Value::Text(text) => tagged(TEXT, text.as_bytes()),
            Value::Json(text) => tagged(JSON, text.as_bytes()),
            Value::Blob(bytes) => tagged(BLOB, bytes),
            Value::Bool(truth) => out.push(if *truth { TRUE } else { FALSE }),
            Value::Int(integer) => {
                out.push(INTEGER);
                put_number(*integer as u64, out);
            }
            Value::Real(real) => {
                out.push(REAL);
                // A round number ends in zeros, which are then left out.
                put_number(real.to_bits().swap_bytes(), out);
            }
            Value::Null => {
                count = values.iter().take_while(|value| value.is_null()).count();
                out.push(NULLS);
                put_number(count as u64, out);
            }
        }
        values = &values[count..];
    }
    out.push(END);
}

/// Takes what [`put_values`] appended off the front.
pub fn take_values(bytes: &mut &[u8]) -> Vec<Value> {
    let mut values = Vec::new();
    loop {
        let value = match bytes.split_off_first().copied().unwrap_or(END) {
            NULLS => {
                values.resize(values.len() + take_number(bytes) as usize, Value::Null);
                continue;
            }
            FALSE => Value::Bool(false),
            TRUE => Value::Bool(true),
            INTEGER => Value::Int(take_number(bytes) as i64),
            REAL => Value::Real(f64::from_bits(take_number(bytes).swap_bytes())),
            DECIMAL => Value::Decimal(take_text(bytes)),
            TEXT => Value::Text(take_text(bytes)),
            JSON => Value::Json(take_text(bytes)),
            BLOB => Value::Blob(take_bytes(bytes).into()),
            _ => return values,
        };
        values.push(value);
    }
}

fn take_text(bytes: &mut &[u8]) -> String {
    String::from_utf8_lossy(take_bytes(bytes)).into()
}

/// Rows that several readers share. A clone is cheap.
#[derive(Clone, Default)]
pub struct Rows {
    bytes: Rc<Vec<u8>>,
    count: usize,
}

impl Rows {
    pub fn push(&mut self, row: &[Value]) {
        put_values(row, Rc::make_mut(&mut self.bytes));
        self.count += 1;
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The bytes that they take.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn iter(&self) -> RowsIter {
        RowsIter { bytes: self.bytes.clone(), position: 0 }
    }
}

pub struct RowsIter {
    bytes: Rc<Vec<u8>>,
    position: usize,
}

impl Iterator for RowsIter {
    type Item = Vec<Value>;

    fn next(&mut self) -> Option<Vec<Value>> {
        let mut rest = &self.bytes[self.position..];
        if rest.is_empty() {
            return None;
        }
        let row = take_values(&mut rest);
        self.position = self.bytes.len() - rest.len();
        Some(row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_comes_back_as_it_was() {
        let written = [
            vec![Value::Null, Value::Null, true.into(), false.into(), Value::Null],
            vec![],
            vec![i64::MIN.into(), Value::Int(3), Value::Real(3.0), Value::Real(-0.1)],
            vec![Value::Decimal("3.00".into()), "é\0".into(), Value::Json("[]".into()), Value::Blob(vec![9])],
        ];
        let mut rows = Rows::default();
        for row in &written {
            rows.push(row);
        }
        assert_eq!(rows.iter().collect::<Vec<_>>(), written);
    }

    #[test]
    fn what_a_row_lacks_costs_next_to_nothing() {
        let mut rows = Rows::default();
        rows.push(&vec![Value::Null; 64]);
        assert_eq!(rows.size(), 3);
    }
}
