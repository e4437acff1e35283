//! `within`: whether two rows differ only by numbers that are close enough. It goes by their digits, since
//! in doubles 10.005 is more than 0.005 from 10.

use crate::base::{Value, key_encoding};

/// `left` and `right` are packed values, and `within` is a canonical number.
pub fn agree(left: &[u8], right: &[u8], within: &Value) -> bool {
    let mut pairs = key_encoding::unpack(left).zip(key_encoding::unpack(right));
    pairs.all(|(left, right)| left == right || are_close(&left, &right, within))
}

fn are_close(left: &Value, right: &Value, within: &Value) -> bool {
    let (Some(a), Some(b), Some(most)) = (left.as_f64(), right.as_f64(), within.as_f64()) else {
        return false;
    };
    let texts = [left, right, within].map(|number| number.text().unwrap_or_default());
    let places = texts.iter().filter_map(|text| Some(text.split_once('.')?.1.len())).max().unwrap_or(0);
    match texts.map(|text| scaled(&text, places)) {
        [Some(a), Some(b), Some(most)] => a.abs_diff(b) <= most.unsigned_abs(),
        // They have more than 38 digits, or one is no finite number.
        _ => (a - b).abs() + f64::EPSILON * a.abs().max(b.abs()) <= most,
    }
}

fn scaled(digits: &str, places: usize) -> Option<i128> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    format!("{whole}{fraction:0<places$}").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_close_by_their_digits() {
        let cases = [
            (Value::Real(10.005), Value::Int(10), true),
            (Value::Real(10.0051), Value::Int(10), false),
            (Value::Real(-0.002), Value::Real(0.003), true),
            (Value::Real(-0.003), Value::Real(0.003), false),
            (Value::Real(1e-300), Value::Int(0), true),
            (Value::Int(i64::MAX), Value::Int(i64::MAX - 1), false),
            (Value::Decimal("1".repeat(50)), Value::Decimal("1".repeat(49) + "2"), false),
            (Value::Decimal("Infinity".into()), Value::Int(0), false),
            (Value::Decimal("NaN".into()), Value::Int(0), false),
            (Value::Null, Value::Int(0), false),
            ("10.001".into(), Value::Int(10), false),
        ];
        for (left, right, expected) in cases {
            let within = Value::Decimal("0.005".into());
            assert_eq!(are_close(&left.clone().canonical(), &right, &within), expected, "{left:?} {right:?}");
        }
    }
}
