//! Postgres's `U&"…"` names, in which an escape stands for a character.

/// What the text between the quotes can stand for. A later `UESCAPE` can choose nearly any ASCII
/// character to begin an escape, so there is a reading for each one that gives a valid name.
pub fn readings(text: &str) -> impl Iterator<Item = String> {
    let escapes = (0..=127).map(char::from).filter(|escape| !escape.is_ascii_hexdigit() && *escape != '+');
    escapes.filter(|escape| text.contains(*escape)).filter_map(|escape| decode(text, escape))
}

fn decode(text: &str, escape: char) -> Option<String> {
    // Two escapes may be the halves of one character, as in UTF-16.
    let mut units = Vec::new();
    let mut rest = text;
    while let Some((plain, escaped)) = rest.split_once(escape) {
        units.extend(plain.encode_utf16());
        if let Some(after) = escaped.strip_prefix(escape) {
            units.push(escape as u16);
            rest = after;
        } else if let Some(long) = escaped.strip_prefix('+') {
            let character = char::from_u32(u32::from_str_radix(long.get(..6)?, 16).ok()?)?;
            units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
            rest = &long[6..];
        } else {
            units.push(u16::from_str_radix(escaped.get(..4)?, 16).ok()?);
            rest = &escaped[4..];
        }
    }
    units.extend(rest.encode_utf16());
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(text: &str) -> Vec<String> {
        readings(text).collect()
    }

    #[test]
    fn an_escape_has_four_digits_or_six() {
        assert_eq!(all(r"st\006Fck"), ["stock"]);
        assert_eq!(all(r"st\+00006Fck"), ["stock"]);
        assert_eq!(all(r"\D83D\DE00\\"), ["😀\\"]);
    }

    #[test]
    fn any_character_may_begin_an_escape() {
        assert_eq!(all("st!006Fck"), ["stock"]);
    }

    #[test]
    fn a_broken_escape_gives_no_reading() {
        assert!(all(r"\00é \D83D \+1").is_empty());
    }
}
