//! Values as compact bytes, equal exactly when the values mean the same.
//!
//! Each value is a tag, followed by a variable-length integer, or by a length and that many bytes.
//! Stored digests are made from these bytes, so they must never change. The small functions are the
//! inner loop of a comparison of two queries, and so are always inlined.

use sha2::{Digest, Sha256};

use crate::base::Value;
use crate::base::value::hex;

const NULL: u8 = b'0';
const INTEGER: u8 = b'i';
/// Any other number, as its digits.
const DECIMAL: u8 = b'd';
const TEXT: u8 = b't';
const BLOB: u8 = b'b';

/// Seven bits to a byte, lowest first. The high bit says that more follow.
#[inline(always)]
pub fn put_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline(always)]
pub fn take_number(bytes: &mut &[u8]) -> u64 {
    let mut number = 0;
    let mut shift = 0;
    while let Some(byte) = bytes.split_off_first() {
        number |= u64::from(byte & 0x7f) << shift;
        shift += 7;
        if byte & 0x80 == 0 {
            break;
        }
    }
    number
}

/// Appends the bytes after their length.
#[inline(always)]
pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_number(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// Takes what [`put_bytes`] appended off the front.
#[inline(always)]
pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = take_number(bytes) as usize;
    bytes.split_off(..length).unwrap_or_default()
}

/// Appends the value in its canonical form.
#[inline(always)]
pub fn pack(value: Value, out: &mut Vec<u8>) {
    // Most keys are integers.
    match value {
        Value::Int(n) => pack_integer(n, out),
        other => pack_any(other, out),
    }
}

/// The sign goes into the lowest bit, so that a small negative number is short too.
#[inline(always)]
fn pack_integer(n: i64, out: &mut Vec<u8>) {
    out.push(INTEGER);
    put_number(((n << 1) ^ (n >> 63)) as u64, out);
}

#[inline(always)]
fn take_integer(bytes: &mut &[u8]) -> i64 {
    let zigzag = take_number(bytes);
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

/// A strict total order on packed values, which for integers and for text is their usual one.
pub fn precedes(mut a: &[u8], mut b: &[u8]) -> bool {
    loop {
        let order = match (a.split_off_first(), b.split_off_first()) {
            (Some(&INTEGER), Some(&INTEGER)) => take_integer(&mut a).cmp(&take_integer(&mut b)),
            (Some(&NULL), Some(&NULL)) => continue,
            (Some(ours), Some(theirs)) if ours == theirs => take_bytes(&mut a).cmp(take_bytes(&mut b)),
            (ours, theirs) => return ours < theirs,
        };
        if order.is_ne() {
            return order.is_lt();
        }
    }
}

fn pack_any(value: Value, out: &mut Vec<u8>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        put_bytes(bytes, out);
    };
    match value.canonical() {
        Value::Null => out.push(NULL),
        Value::Int(n) => pack_integer(n, out),
        Value::Text(text) | Value::Json(text) => tagged(TEXT, text.as_bytes()),
        Value::Blob(bytes) => tagged(BLOB, &bytes),
        number => tagged(DECIMAL, number.text().unwrap_or_default().as_bytes()),
    }
}

/// The canonical forms of the values that were packed.
pub fn unpack(mut bytes: &[u8]) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        Some(match *bytes.split_off_first()? {
            NULL => Value::Null,
            INTEGER => Value::Int(take_integer(&mut bytes)),
            BLOB => Value::Blob(take_bytes(&mut bytes).into()),
            DECIMAL => Value::Decimal(String::from_utf8_lossy(take_bytes(&mut bytes)).into()),
            _ => Value::from_text_bytes(take_bytes(&mut bytes)),
        })
    })
}

/// A short name for these values. It is stored, so it must never change.
pub fn digest<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut bytes = Vec::new();
    for value in values {
        pack(value.clone(), &mut bytes);
    }
    hex(&Sha256::digest(&bytes)[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(values: &[Value]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for value in values {
            pack(value.clone(), &mut bytes);
        }
        bytes
    }

    #[test]
    fn the_bytes_and_their_digest_never_change() {
        let key = [Value::Int(-2), "a".into(), Value::Null, Value::Real(0.5), Value::Blob(vec![255])];
        assert_eq!(packed(&key), b"i\x03t\x01a0d\x030.5b\x01\xff");
        assert_eq!(digest(&key), "fc7e5abbb5b6eccc");
    }

    #[test]
    fn canonical_values_come_back_as_they_were() {
        let values = [
            Value::Int(i64::MIN),
            Value::Int(i64::MAX),
            Value::Null,
            "é".repeat(100).into(),
            Value::Decimal("-0.25".into()),
            Value::Blob(Vec::new()),
        ];
        assert_eq!(unpack(&packed(&values)).collect::<Vec<_>>(), values);
    }

    #[test]
    fn bytes_are_equal_only_if_the_values_mean_the_same() {
        assert_eq!(packed(&[Value::Int(3)]), packed(&[Value::Decimal("3.00".into())]));
        assert_ne!(packed(&[Value::Int(3)]), packed(&["3".into()]));
        assert_ne!(packed(&["a".into()]), packed(&[Value::Blob(b"a".into())]));
        assert_ne!(packed(&["ab".into(), "c".into()]), packed(&["a".into(), "bc".into()]));
    }

    #[test]
    fn integers_and_texts_precede_each_other_as_usual() {
        let ascending = [
            packed(&[Value::Null, Value::Int(-300)]),
            packed(&[Value::Null, Value::Int(2)]),
            packed(&[Value::Int(200)]),
            packed(&[Value::Int(200), "ab".into()]),
            packed(&[Value::Int(200), "b".into()]),
        ];
        for (i, a) in ascending.iter().enumerate() {
            for (j, b) in ascending.iter().enumerate() {
                assert_eq!(precedes(a, b), i < j, "keys {i} and {j}");
            }
        }
    }
}
