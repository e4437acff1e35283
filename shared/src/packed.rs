//! Values as compact bytes, equal exactly when the values mean the same.

use sha2::{Digest, Sha256};

use crate::Value;

pub fn put_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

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

pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_number(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let length = take_number(bytes) as usize;
    bytes.split_off(..length).unwrap_or_default()
}

pub fn pack(value: Value, out: &mut Vec<u8>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        put_bytes(bytes, out);
    };
    match value.canonical() {
        Value::Null => out.push(b'0'),
        Value::Int(n) => {
            out.push(b'i');
            put_number(((n << 1) ^ (n >> 63)) as u64, out);
        }
        Value::Text(text) | Value::Json(text) => tagged(b't', text.as_bytes()),
        Value::Blob(bytes) => tagged(b'b', &bytes),
        number => tagged(b'd', number.text().unwrap_or_default().as_bytes()),
    }
}

pub fn unpack(mut bytes: &[u8]) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        Some(match *bytes.split_off_first()? {
            b'0' => Value::Null,
            b'i' => {
                let zigzag = take_number(&mut bytes);
                Value::Int((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
            }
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
    crate::value::hex(&Sha256::digest(&bytes)[..8])
}
