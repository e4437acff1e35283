//! A value as a verdict shows it: JSON that both engines can hold, of a bounded size.

use serde_json::Value as Json;

use super::Value;
use crate::base::json;
use crate::base::limits::EVIDENCE_BYTES;

impl Value {
    /// What has no exact JSON, or is too long, becomes text that is cut at the limit.
    pub fn evidence(&self) -> Json {
        let exact = match self {
            Self::Null => Some(Json::Null),
            Self::Bool(truth) => Some((*truth).into()),
            Self::Int(integer) => Some((*integer).into()),
            Self::Real(real) if real.fract() == 0.0 && real.abs() < 1e15 => Some((*real as i64).into()),
            Self::Real(real) => serde_json::Number::from_f64(*real).map(Json::Number),
            Self::Decimal(text) | Self::Json(text) if text.len() <= EVIDENCE_BYTES && fits_jsonb(text) => {
                json::parse(text).ok()
            }
            Self::Blob(bytes) if bytes.len() > EVIDENCE_BYTES => {
                return Self::Blob(bytes[..EVIDENCE_BYTES].into()).evidence();
            }
            _ => None,
        };
        exact.unwrap_or_else(|| cut(&self.text().unwrap_or_default()).into())
    }

    /// Drops what [`Self::evidence`] would cut anyway, so that huge values aren't held.
    pub fn bounded(self) -> Self {
        // One character more than is shown, so that the evidence still says that it was cut.
        const KEPT: usize = EVIDENCE_BYTES + 4;
        match self {
            Self::Text(text) | Self::Json(text) if text.len() > KEPT => {
                text[..text.floor_char_boundary(KEPT)].into()
            }
            Self::Blob(bytes) if bytes.len() > KEPT => Self::Blob(bytes[..KEPT].into()),
            other => other,
        }
    }
}

/// Bounds text for a verdict. NUL is replaced, because Postgres can't hold it.
pub fn cut(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(EVIDENCE_BYTES)];
    let mark = if kept.len() < text.len() { "...[cut]" } else { "" };
    kept.replace('\0', "\u{fffd}") + mark
}

/// `jsonb` has no NUL, and no number with an exponent of five digits or more.
fn fits_jsonb(json: &str) -> bool {
    if json.contains("\\u0000") {
        return false;
    }
    for (position, _) in json.match_indices(['e', 'E']) {
        let before = &json[..position];
        let exponent = json[position + 1..].trim_start_matches(['+', '-']);
        let is_huge = exponent.bytes().take_while(u8::is_ascii_digit).count() > 4;
        if is_huge && before.ends_with(|c: char| c.is_ascii_digit()) && !ends_in_a_string(before) {
            return false;
        }
    }
    true
}

fn ends_in_a_string(json: &str) -> bool {
    let without_escapes = json.replace(r"\\", "").replace(r#"\""#, "");
    without_escapes.matches('"').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evidence_is_exact_json_wherever_both_engines_can_hold_that() {
        let cases = [
            (Value::Real(3.0), "3"),
            (Value::Real(f64::NEG_INFINITY), r#""-Infinity""#),
            (Value::Decimal("0.10000000000000000001".into()), "0.10000000000000000001"),
            (Value::Json(r#"{"id": "1e99999"}"#.into()), r#"{"id":"1e99999"}"#),
            (Value::Json("[1e99999]".into()), r#""[1e99999]""#),
            (Value::Json(r#""\u0000""#.into()), r#""\"\\u0000\"""#),
            (Value::Blob(vec![0, 255]), r#""\\x00ff""#),
            ("a\0".into(), "\"a\u{fffd}\""),
        ];
        for (value, expected) in cases {
            assert_eq!(value.evidence().to_string(), expected, "{value:?}");
        }
    }

    #[test]
    fn text_is_cut_between_characters_and_says_so() {
        let fitting = "a".repeat(EVIDENCE_BYTES);
        assert_eq!(cut(&fitting), fitting);
        let start = &fitting[1..];
        assert_eq!(cut(&format!("{start}é")), format!("{start}...[cut]"));
    }

    #[test]
    fn bounding_a_value_leaves_its_evidence_alone() {
        for value in ["🐤".repeat(1000).into(), Value::Blob(vec![7; 5000])] {
            let bounded = value.clone().bounded();
            assert!(bounded.weight() < value.weight());
            assert_eq!(bounded.evidence(), value.evidence());
        }
    }

    #[test]
    fn an_escaped_quote_ends_no_string() {
        assert!(!fits_jsonb(r#"["\"",1e999999]"#));
        assert!(fits_jsonb(r#"["\"","3e12345"]"#));
    }
}
