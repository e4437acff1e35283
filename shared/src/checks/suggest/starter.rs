//! The text of a starter pack: each guess under a comment that says what it rests on.

use serde_json::Value as Json;

use super::guess::Guess;
use super::judge::Finding;
use super::spelling::comment;
use crate::model::verdict::Verdict;
use crate::model::violation::Violation;

pub const HEAD: &str = "\
# A starter pack from the live schema and data. Every check passed when it was suggested, but each is a
# guess: keep those that must always hold, and give them a severity and a runbook.
# One that the data nearly obeys is commented out. Repair its exceptions, and then take it in.
# Those, and the lists after one_of, are real values, so read them before you share this file.
name = \"starter\"
";

pub const MOST_EXCEPTIONS_SHOWN: usize = 5;
const LONGEST_VALUE_SHOWN: usize = 48;

/// `None` if no guess holds, since a pack without a check can't be installed.
pub fn write(findings: &[(&Guess, Finding)]) -> Option<String> {
    if !findings.iter().any(|(_, finding)| matches!(finding, Finding::Holds)) {
        return None;
    }
    let mut text = String::from(HEAD);
    for (guess, finding) in findings {
        text.push('\n');
        text += &comment(&guess.why);
        match finding {
            Finding::Holds => {
                if let Some(evidence) = &guess.evidence {
                    text += &comment(&format!("It holds for {evidence}."));
                }
                text += &guess.toml();
                continue;
            }
            Finding::NearlyHolds(verdict) => text += &exceptions(guess, verdict),
            Finding::TooSlow => text += &comment("There was no time to judge it on the whole table."),
        }
        text.extend(guess.toml().lines().map(comment));
    }
    Some(text)
}

fn exceptions(guess: &Guess, verdict: &Verdict) -> String {
    let among = guess.evidence.as_ref().map(|evidence| format!(" among {evidence}")).unwrap_or_default();
    let mut text = comment(&format!("But it would fail now, with {}{among}.", verdict.count()));
    let shown: Vec<_> = verdict.sample.iter().filter_map(|violation| exception(guess, violation)).collect();
    for line in &shown {
        text += &comment(&format!("  Exception: {line}"));
    }
    let others = verdict.violations.saturating_sub(shown.len() as u64);
    if others > 0 && !shown.is_empty() {
        text += &comment(&format!("  And {others} more."));
    }
    text
}

/// `None` if nothing of it may be shown.
fn exception(guess: &Guess, violation: &Violation) -> Option<String> {
    let Json::Object(evidence) = violation.evidence.to_json() else { return None };
    let mut fields = Vec::new();
    for name in &guess.shown {
        let Some((_, value)) = evidence.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) else {
            continue;
        };
        let value = value.to_string();
        let kept = &value[..value.floor_char_boundary(LONGEST_VALUE_SHOWN)];
        let field = format!("{name} {kept}{}", if kept.len() < value.len() { "..." } else { "" });
        if !fields.contains(&field) {
            fields.push(field);
        }
    }
    if fields.is_empty() { None } else { Some(fields.join(", ")) }
}
