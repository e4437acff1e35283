//! JSON's `\uXXXX`, for the characters that a database's encoding lacks.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a character, which is not ASCII, may stay as it is.
pub type CanHold<'a> = &'a dyn Fn(char) -> bool;

/// If `text` is JSON, the result means the same. In other text the escapes are there to be read.
pub fn escape<'a>(text: &'a str, can_hold: CanHold) -> Cow<'a, str> {
    escape_after(r"\u", text, can_hold)
}

/// `jsonb` keeps characters and not escapes, so there an escape must become part of its string.
pub fn for_jsonb(json: &str, can_hold: CanHold) -> String {
    escape_after(r"\\u", &unescape(json), can_hold).into_owned()
}

fn escape_after<'a>(prefix: &str, text: &'a str, can_hold: CanHold) -> Cow<'a, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii() || can_hold(character) {
            escaped.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            // Writing to a string can't fail.
            let _ = write!(escaped, "{prefix}{unit:04x}");
        }
    }
    escaped.into()
}

/// The same JSON, with every character beyond ASCII written as itself.
pub fn unescape(json: &str) -> Cow<'_, str> {
    if !json.contains(r"\u") {
        return json.into();
    }
    let mut plain = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(backslash) = rest.find('\\') {
        plain += &rest[..backslash];
        rest = &rest[backslash..];
        if let Some(character) = leading_escape(rest).filter(|character| !character.is_ascii()) {
            plain.push(character);
            rest = &rest[character.len_utf16() * UNIT_LENGTH..];
        } else {
            let kept = if rest.starts_with(r"\\") { 2 } else { 1 };
            plain += &rest[..kept];
            rest = &rest[kept..];
        }
    }
    (plain + rest).into()
}

const UNIT_LENGTH: usize = r"\uXXXX".len();

fn leading_escape(text: &str) -> Option<char> {
    let unit = |index: usize| {
        let digits = text.get(index * UNIT_LENGTH..(index + 1) * UNIT_LENGTH)?.strip_prefix(r"\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    char::decode_utf16((0..2).map_while(unit)).next()?.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_latin1(character: char) -> bool {
        character <= 'ÿ'
    }

    #[test]
    fn escaped_json_reads_as_it_did() {
        let json = r#"["é\\€","🐦"]"#;
        let escaped = escape(json, &is_latin1);
        assert_eq!(escaped, r#"["é\\\u20ac","\ud83d\udc26"]"#);
        assert_eq!(unescape(&escaped), json);
    }

    #[test]
    fn only_a_whole_escape_beyond_ascii_is_undone() {
        for json in [r#""\\u20ac""#, r#""\u0022\n""#, r#""\ud83d é""#, r"\u20", r"\u20é \"] {
            assert_eq!(unescape(json), json);
        }
    }

    #[test]
    fn jsonb_gets_no_escape_that_it_would_have_to_convert() {
        assert_eq!(for_jsonb(r#"["€","\u20AC","\u00e9"]"#, &is_latin1), r#"["\\u20ac","\\u20ac","é"]"#);
    }
}
