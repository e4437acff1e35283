//! Values as compact bytes, equal exactly when the values mean the same.

use sha2::{Digest, Sha256};

use crate::base::Value;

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
    let (mut number, mut shift) = (0, 0);
    while let Some(byte) = bytes.split_off_first() {
        number |= u64::from(byte & 0x7f) << shift;
        shift += 7;
        if byte & 0x80 == 0 {
            break;
        }
    }
    number
}

#[inline(always)]
pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_number(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

#[inline(always)]
pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = take_number(bytes) as usize;
    bytes.split_off(..length).unwrap_or_default()
}

#[inline(always)]
pub fn pack(value: Value, out: &mut Vec<u8>) {
    // Most keys are integers, and this is the inner loop of a comparison.
    match value {
        Value::Int(n) => pack_integer(n, out),
        other => pack_any(other, out),
    }
}

#[inline(always)]
fn pack_integer(n: i64, out: &mut Vec<u8>) {
    out.push(b'i');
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
            (Some(b'i'), Some(b'i')) => take_integer(&mut a).cmp(&take_integer(&mut b)),
            (Some(b'0'), Some(b'0')) => continue,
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
        Value::Null => out.push(b'0'),
        Value::Int(n) => pack_integer(n, out),
        Value::Text(text) | Value::Json(text) => tagged(b't', text.as_bytes()),
        Value::Blob(bytes) => tagged(b'b', &bytes),
        number => tagged(b'd', number.text().unwrap_or_default().as_bytes()),
    }
}

pub fn unpack(mut bytes: &[u8]) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        Some(match *bytes.split_off_first()? {
            b'0' => Value::Null,
            b'i' => Value::Int(take_integer(&mut bytes)),
            b'b' => Value::Blob(take_bytes(&mut bytes).into()),
            b'd' => Value::Decimal(String::from_utf8_lossy(take_bytes(&mut bytes)).into()),
            _ => Value::from_text_bytes(take_bytes(&mut bytes)),
        })
    })
}

/// A short name for these values. It is stored, so it must never change.
pub fn digest<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut bytes = Vec::new();
    values.into_iter().for_each(|value| pack(value.clone(), &mut bytes));
    crate::base::value::hex(&Sha256::digest(&bytes)[..8])
}
