//! The differences that a declaration accepts.

use serde::Deserialize;
use serde_json::Value as Json;

use super::report::{Difference, Problem};

/// An entry of a declaration's `accepted`. One that names no real artifact or problem covers nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    pub artifact: String,
    pub key: String,
    pub field: Option<String>,
    pub problem: Option<String>,
    /// If it is given, only this value is accepted.
    pub observed: Option<Json>,
    pub dialect: Option<String>,
    pub reason: String,
}

impl Accepted {
    fn covers(&self, difference: &Difference) -> bool {
        // Letter case matters in a string, which the key of a constraint can hold.
        let is_same_key = if difference.key.contains('\'') {
            self.key == difference.key
        } else {
            self.key.eq_ignore_ascii_case(&difference.key)
        };
        is_same_key
            && self.artifact == difference.artifact
            && self.field == difference.field
            && self.problem.as_deref().is_none_or(|problem| problem == difference.problem.name())
            && self.observed.as_ref().is_none_or(|observed| *observed == difference.observed)
    }

    fn no_longer_occurs(&self) -> Difference {
        Difference {
            artifact: self.artifact.clone(),
            key: self.key.clone(),
            problem: Problem::Rule,
            field: Some("accepted".into()),
            declared: self.reason.as_str().into(),
            observed: "it no longer occurs".into(),
        }
    }
}

/// Takes out the differences that `entries` cover, and adds one for each entry that covers nothing.
pub fn set_apart(entries: &[Accepted], differences: &mut Vec<Difference>) -> Vec<Difference> {
    let is_accepted = |difference: &mut Difference| entries.iter().any(|entry| entry.covers(difference));
    let accepted: Vec<_> = differences.extract_if(.., is_accepted).collect();
    for entry in entries {
        if !accepted.iter().any(|difference| entry.covers(difference)) {
            differences.push(entry.no_longer_occurs());
        }
    }
    accepted
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(key: &str) -> Accepted {
        serde_json::from_value(json!({ "artifact": "check", "key": key, "reason": "known" })).unwrap()
    }

    fn difference(key: &str) -> Difference {
        Difference {
            artifact: "check".into(),
            key: key.into(),
            problem: Problem::Unexpected,
            field: None,
            declared: Json::Null,
            observed: Json::Null,
        }
    }

    #[test]
    fn a_key_matches_in_any_case_unless_it_holds_a_string() {
        assert!(entry("JOB(n > 0)").covers(&difference("job(n > 0)")));
        assert!(!entry("job(s = 'A')").covers(&difference("job(s = 'a')")));
    }

    #[test]
    fn an_entry_that_covers_nothing_is_itself_a_difference() {
        let mut differences = vec![difference("job(a)")];
        let accepted = set_apart(&[entry("job(a)"), entry("job(b)")], &mut differences);
        assert_eq!(accepted.len(), 1);
        assert_eq!(differences.len(), 1);
        assert_eq!(differences[0].key, "job(b)");
        assert_eq!(differences[0].problem, Problem::Rule);
    }
}
