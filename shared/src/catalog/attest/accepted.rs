//! The differences that a declaration accepts.

use serde::Deserialize;
use serde_json::Value as Json;

use super::report::{Difference, Discrepancies, Problem};
use crate::catalog::fields::Artifact;
use crate::model::catalog_options::CatalogOptions;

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
            && self.observed.as_ref().is_none_or(|observed| is_what_was_seen(observed, difference))
    }

    /// Why an entry that covers nothing is harmless, if it is for what release 0.1 took for a difference.
    fn why_needless(&self, options: &CatalogOptions, found: &Discrepancies) -> Option<&'static str> {
        let covers_any = |differences: &[Difference]| differences.iter().any(|one| self.covers(one));
        if covers_any(&found.passed) {
            Some("it is another column that has moved")
        } else if options.excludes_by_long_name(&self.key) || covers_any(&found.in_canonical_form) {
            Some("what it covers differs only in spelling")
        } else {
            None
        }
    }

    fn no_longer_occurs(&self) -> Difference {
        Difference {
            artifact: self.artifact.clone(),
            key: self.key.clone(),
            problem: Problem::Rule,
            field: Some("accepted".into()),
            declared: Json::from(self.reason.as_str()).into(),
            observed: Json::from("it no longer occurs").into(),
        }
    }
}

/// A whole artifact may be given without the fields that are younger than canonical form 1.
fn is_what_was_seen(given: &Json, difference: &Difference) -> bool {
    let mut observed = difference.observed.tree();
    let mut artifacts = Artifact::TOP.into_iter().chain(Artifact::NESTED);
    if let Some(fields) = observed.as_object_mut()
        && let Some(artifact) = artifacts.find(|artifact| artifact.name() == difference.artifact)
    {
        for field in artifact.fields() {
            if !field.is_in_form_1() && given.get(field.name).is_none() {
                fields.shift_remove(field.name);
            }
        }
    }
    *given == observed
}

/// Takes out the differences that `entries` cover. An entry that covers nothing is itself a difference,
/// unless it is only needless.
pub fn set_apart(
    entries: &[Accepted],
    options: &CatalogOptions,
    found: &mut Discrepancies,
) -> Vec<Difference> {
    let is_accepted = |difference: &mut Difference| entries.iter().any(|entry| entry.covers(difference));
    let accepted: Vec<_> = found.differences.extract_if(.., is_accepted).collect();
    for entry in entries {
        if accepted.iter().any(|difference| entry.covers(difference)) {
            continue;
        }
        if let Some(why) = entry.why_needless(options, found) {
            let Accepted { artifact, key, .. } = entry;
            found.notes.push(format!("the accepted entry for {artifact} {key} can be removed: {why}"));
        } else {
            found.differences.push(entry.no_longer_occurs());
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
            declared: Json::Null.into(),
            observed: Json::Null.into(),
        }
    }

    #[test]
    fn a_key_matches_in_any_case_unless_it_holds_a_string() {
        assert!(entry("JOB(n > 0)").covers(&difference("job(n > 0)")));
        assert!(!entry("job(s = 'A')").covers(&difference("job(s = 'a')")));
    }

    #[test]
    fn an_entry_that_covers_nothing_is_itself_a_difference() {
        let mut found = Discrepancies { differences: vec![difference("job(a)")], ..Default::default() };
        let accepted = set_apart(&[entry("job(a)"), entry("job(b)")], &CatalogOptions::default(), &mut found);
        let differences = found.differences;
        assert_eq!(accepted.len(), 1);
        assert_eq!(differences.len(), 1);
        assert_eq!(differences[0].key, "job(b)");
        assert_eq!(differences[0].problem, Problem::Rule);
    }
}
