//! Offsets from UTC, in seconds east. There is no database of zones here.

/// Java's `Date` and Unix's `date` print only an abbreviation. Each here has the meaning that Postgres
/// gives it by default. CST, IST and AST are left out, since each is in wide use for several zones.
const MINUTES_EAST: &[(&str, i32)] = &[
    ("Z UT UTC GMT WET", 0),
    ("BST CET MET WAT WEST", 60),
    ("CEST EET MEST SAST", 120),
    ("EAT EEST MSK", 180),
    ("PKT", 300),
    ("AWST HKT SGT", 480),
    ("JST KST", 540),
    ("ACST", 570),
    ("AEST", 600),
    ("ACDT", 630),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
    ("BRT", -180),
    ("EDT", -240),
    ("CDT EST", -300),
    ("MDT", -360),
    ("MST PDT", -420),
    ("AKDT PST", -480),
    ("AKST", -540),
    ("HST", -600),
];

/// Each abbreviation, with its offset.
pub fn zone_offsets() -> impl Iterator<Item = (&'static str, i32)> {
    MINUTES_EAST.iter().flat_map(|(names, minutes)| names.split(' ').map(move |name| (name, minutes * 60)))
}

pub fn offset_of_name(name: &str) -> Option<i32> {
    zone_offsets().find(|(known, _)| *known == name).map(|(_, offset)| offset)
}

/// Such as `CET`, `ChST` or `Europe/Paris`, but not the `BC` of a date.
pub fn could_be_a_name(word: &str) -> bool {
    let is_spelt_as_one = word.starts_with(|first: char| first.is_ascii_uppercase())
        && word.chars().all(|character| character.is_ascii_alphabetic() || matches!(character, '/' | '_'));
    is_spelt_as_one && (word.len() > 2 || offset_of_name(word).is_some())
}

/// A sign and then hours, and perhaps minutes and seconds, with or without colons.
pub fn offset_of_digits(text: &str) -> Option<i32> {
    let (sign, digits) = text.split_at_checked(1)?;
    let digits = digits.replace(':', "");
    if !matches!(digits.len(), 2 | 4 | 6) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let pair = |start: usize| digits.get(start..start + 2).and_then(|pair| pair.parse().ok()).unwrap_or(0);
    let [hours, minutes, seconds]: [i32; 3] = [0, 2, 4].map(pair);
    if hours > 23 || minutes > 59 || seconds > 59 {
        return None;
    }
    let size = hours * 3600 + minutes * 60 + seconds;
    Some(if sign == "-" { -size } else { size })
}
