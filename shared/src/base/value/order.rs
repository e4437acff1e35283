//! When two values mean the same, and which of two comes first. Both engines get the same answers.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::Value;

/// The kinds of value, in the order in which SQLite sorts them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Null,
    Number,
    Text,
    Blob,
}

impl Value {
    /// One form for each meaning: `3`, `3.0` and a numeric `3.00` all become `Int(3)`.
    pub fn canonical(self) -> Self {
        const TWO_POW_63: f64 = 9_223_372_036_854_775_808.0;
        match self {
            Self::Bool(truth) => Self::Int(truth.into()),
            Self::Real(real) if real.fract() == 0.0 && (-TWO_POW_63..TWO_POW_63).contains(&real) => {
                Self::Int(real as i64)
            }
            Self::Real(real) if real.is_finite() => Self::Decimal(real.to_string()),
            Self::Decimal(mut digits) => {
                if digits.contains('.') {
                    digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
                }
                match digits.parse() {
                    Ok(integer) => Self::Int(integer),
                    Err(_) => Self::Decimal(digits),
                }
            }
            other => other,
        }
    }

    /// Orders canonical values as SQLite's BINARY does: NULL, numbers, text by its bytes, blobs.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Text(a) | Self::Json(a), Self::Text(b) | Self::Json(b)) => a.cmp(b),
            (Self::Blob(a), Self::Blob(b)) => a.cmp(b),
            _ => self.class().cmp(&other.class()).then_with(|| self.order_as_numbers(other)),
        }
    }

    fn class(&self) -> Class {
        match self {
            Self::Null => Class::Null,
            Self::Bool(_) | Self::Int(_) | Self::Real(_) | Self::Decimal(_) => Class::Number,
            Self::Text(_) | Self::Json(_) => Class::Text,
            Self::Blob(_) => Class::Blob,
        }
    }

    /// Numbers that one double can't tell apart are ordered by their digits.
    fn order_as_numbers(&self, other: &Self) -> Ordering {
        let ours = self.as_f64().unwrap_or(0.0);
        let theirs = other.as_f64().unwrap_or(0.0);
        ours.total_cmp(&theirs).then_with(|| {
            let by_digits = self.digits().cmp(&other.digits());
            if ours < 0.0 { by_digits.reverse() } else { by_digits }
        })
    }

    /// The length of a number's whole part, and its text. A longer whole part is a greater one.
    fn digits(&self) -> (usize, Cow<'_, str>) {
        let text = self.text().unwrap_or_default();
        (text.find('.').unwrap_or(text.len()), text)
    }
}

/// Orders keys value by value. A key comes before the longer ones that begin with it.
pub fn order_keys(a: &[Value], b: &[Value]) -> Ordering {
    for (a, b) in a.iter().zip(b) {
        let order = a.order(b);
        if order.is_ne() {
            return order;
        }
    }
    a.len().cmp(&b.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(digits: &str) -> Value {
        Value::Decimal(digits.into())
    }

    #[test]
    fn a_number_has_one_canonical_form() {
        let cases = [
            (Value::Bool(true), Value::Int(1)),
            (Value::Real(3.0), Value::Int(3)),
            (Value::Real(-0.0), Value::Int(0)),
            (decimal("300.00"), Value::Int(300)),
            (decimal("300"), Value::Int(300)),
            (Value::Real(0.5), decimal("0.5")),
            (decimal("0.50"), decimal("0.5")),
            (decimal("9223372036854775808.0"), decimal("9223372036854775808")),
            (Value::Real(f64::INFINITY), Value::Real(f64::INFINITY)),
            ("3".into(), "3".into()),
        ];
        for (value, expected) in cases {
            assert_eq!(value.clone().canonical(), expected, "{value:?}");
        }
    }

    #[test]
    fn values_are_ordered_by_their_class_and_then_exactly() {
        let ascending = [
            Value::Null,
            decimal("-0.10000000000000000002"),
            decimal("-0.10000000000000000001"),
            Value::Int(2),
            decimal("9007199254740992.5"),
            Value::Int(9_007_199_254_740_993),
            Value::Real(f64::INFINITY),
            "B".into(),
            "a".into(),
            Value::Blob(vec![0]),
        ];
        for (i, a) in ascending.iter().enumerate() {
            for (j, b) in ascending.iter().enumerate() {
                assert_eq!(a.order(b), i.cmp(&j), "{a:?} and {b:?}");
            }
        }
    }

    #[test]
    fn the_first_difference_orders_two_keys() {
        let [one, two] = [Value::Int(1), Value::Int(2)];
        assert_eq!(order_keys(&[one.clone(), two.clone()], &[two.clone(), one.clone()]), Ordering::Less);
        assert_eq!(order_keys(&[one.clone(), two], &[one]), Ordering::Greater);
    }

    #[test]
    fn numbers_of_one_double_are_in_order_across_a_power_of_ten() {
        let below = Value::Int(9_999_999_999_999_999);
        assert_eq!(below.order(&Value::Decimal("10000000000000000.5".into())), Ordering::Less);
    }
}
