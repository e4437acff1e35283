//! A check: a definition that has been found to describe exactly one kind of check.

use super::kinds::{CheckKind, Observer, Rule};
use super::{CheckDefinition, Example, Fact, Memory, PackScope, Severity, Sql};
use crate::base::json::Map;
use crate::base::time::TimeSpan;
use crate::base::value::exact_digits;
use crate::base::{Error, Result};
use crate::engine::triggers::Mode;

/// How long an observer's finding must last, unless it says otherwise.
const OBSERVER_WAIT: TimeSpan = TimeSpan::seconds(60);

/// A check that has fallen due may have to wait this long for a cycle, which is no gap in its memory.
const NEXT_CYCLE: TimeSpan = TimeSpan::seconds(15 * 60);

const FULL_EVERY: TimeSpan = TimeSpan::seconds(24 * 60 * 60);

#[derive(Debug)]
pub struct Check {
    pub id: String,
    pub name: Option<String>,
    pub severity: Severity,
    pub runbook: Option<String>,
    pub kind: CheckKind,
    /// The facts that it lists, in the order in which a verdict names those that are missing.
    uses: Vec<FactUse>,
    definition: CheckDefinition,
}

#[derive(Debug)]
pub struct FactUse {
    pub name: String,
    pub need: Need,
}

/// What a check does without one of its facts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Required,
    Optional,
    Additive,
    /// Its absence is itself evidence.
    Witness,
}

impl Check {
    pub fn new(definition: CheckDefinition) -> Result<Self> {
        let kind = kind_of(&definition)?;
        Ok(Self::of_kind(kind, definition))
    }

    /// For a definition that was accepted once. If it is no check after all, the result can still be
    /// listed and dropped, and judging it gives the error.
    pub fn from_stored(definition: CheckDefinition) -> Self {
        let kind = kind_of(&definition).unwrap_or_else(CheckKind::Unreadable);
        Self::of_kind(kind, definition)
    }

    /// A check of which only the id is known.
    pub fn unreadable(id: &str, cause: Error) -> Self {
        let definition = CheckDefinition { id: id.into(), ..CheckDefinition::default() };
        Self::of_kind(CheckKind::Unreadable(cause), definition)
    }

    fn of_kind(kind: CheckKind, definition: CheckDefinition) -> Self {
        Self {
            id: definition.id.clone(),
            name: definition.name.clone(),
            severity: definition.severity,
            runbook: definition.runbook.clone(),
            kind,
            uses: listed_facts(&definition),
            definition,
        }
    }

    /// The check as it was written, to be stored or shown.
    pub fn definition(&self) -> &CheckDefinition {
        &self.definition
    }

    pub fn as_observer(&self) -> Option<&Observer> {
        if let CheckKind::Observer(observer) = &self.kind { Some(observer) } else { None }
    }

    pub fn as_rule(&self) -> Option<&Rule> {
        if let CheckKind::Rule(rule) = &self.kind { Some(rule) } else { None }
    }

    pub fn is_attestation(&self) -> bool {
        matches!(self.kind, CheckKind::Attestation(_))
    }

    /// Whether canary makes the comparison, which the session's way of printing must not change. A check
    /// that is a query means what that query means to its caller.
    pub fn has_fixed_settings(&self) -> bool {
        matches!(self.kind, CheckKind::Rule(_) | CheckKind::Orphans(_) | CheckKind::Coherence(_))
    }

    /// The columns that identify one violation. If there are none, each kind has its own default.
    pub fn key_columns(&self) -> &[String] {
        &self.definition.key
    }

    /// The evidence columns whose text is JSON.
    pub fn json_columns(&self) -> &[String] {
        &self.definition.json
    }

    pub fn uses(&self) -> &[FactUse] {
        &self.uses
    }

    pub fn lists_fact(&self, name: &str) -> bool {
        self.uses.iter().any(|used| used.name == name)
    }

    /// The facts that it declares itself, rather than its pack.
    pub fn own_facts(&self) -> &Map<Fact> {
        &self.definition.facts
    }

    /// The declaration of a fact. The check's own comes before its pack's.
    pub fn fact<'a>(&'a self, scope: &'a PackScope, name: &str) -> Option<&'a Fact> {
        self.own_facts().get(name).or_else(|| scope.facts.get(name))
    }

    /// The names of all the facts that it could list.
    pub fn declared_facts<'a>(&'a self, scope: &'a PackScope) -> impl Iterator<Item = &'a str> {
        scope.facts.keys().chain(self.own_facts().keys()).map(String::as_str)
    }

    /// Those of them that are `name` in some letter case.
    pub fn facts_spelled_like<'a>(&'a self, scope: &'a PackScope, name: &str) -> Vec<&'a str> {
        let own = self.own_facts().keys().filter(|own| own.eq_ignore_ascii_case(name));
        scope.facts_spelled_like(name).iter().chain(own).map(String::as_str).collect()
    }

    /// By fact, the query that makes the fact required while it returns a row.
    pub fn needs_if(&self) -> &Map<Sql> {
        &self.definition.needs_if
    }

    /// By reason, the query whose rows keep the check from passing.
    pub fn blind_if(&self) -> &Map<Sql> {
        &self.definition.blind_if
    }

    pub fn examples(&self) -> &[Example] {
        &self.definition.examples
    }

    pub fn memory(&self) -> Option<&Memory> {
        self.definition.memory.as_ref()
    }

    /// How old the last cycle may be for the memory to be trusted. It is set if there is a memory.
    pub fn max_gap(&self) -> Option<TimeSpan> {
        let max_gap = self.definition.max_gap?;
        let due_by = self.every().map(|every| TimeSpan::from(every.duration() + NEXT_CYCLE.duration()));
        Some(due_by.map_or(max_gap, |due_by| due_by.max(max_gap)))
    }

    /// What its triggers do, if it has any once it is installed.
    pub fn trigger_mode(&self) -> Option<Mode> {
        match self.definition {
            CheckDefinition { enforce: true, .. } => Some(Mode::Enforce),
            CheckDefinition { track: true, .. } => Some(Mode::Track),
            _ => None,
        }
    }

    pub fn has_triggers(&self) -> bool {
        self.trigger_mode().is_some()
    }

    /// How long tracking is trusted after a cycle's full evaluation.
    pub fn full_every(&self) -> TimeSpan {
        self.definition.full_every.unwrap_or(FULL_EVERY)
    }

    pub fn tags(&self) -> &[String] {
        &self.definition.tags
    }

    /// How long a cycle leaves it alone after a pass.
    pub fn every(&self) -> Option<TimeSpan> {
        self.definition.every
    }

    /// Whether it gives `confirm_after`.
    pub fn has_own_wait(&self) -> bool {
        self.definition.confirm_after.is_some()
    }

    /// How long a violation must last before it fires.
    pub fn wait(&self) -> TimeSpan {
        let usual = if self.as_observer().is_some() { OBSERVER_WAIT } else { TimeSpan::ZERO };
        self.definition.confirm_after.unwrap_or(usual)
    }
}

/// Refuses a definition whose fields don't go together.
fn kind_of(definition: &CheckDefinition) -> Result<CheckKind> {
    if definition.attest.is_some() && !definition.examples.is_empty() {
        return Err(Error::input("an attestation can't have examples: no rows can stand in for the catalog"));
    }
    if definition.memory.is_some() != definition.max_gap.is_some() {
        return Err(Error::input("`memory` and `max_gap` go together"));
    }
    if definition.allow_empty && definition.queries.is_none() {
        return Err(Error::input("`allow_empty` goes with `queries`"));
    }
    if let (Some(max_gap), Some(every)) = (definition.max_gap, definition.every)
        && max_gap < every
    {
        return Err(Error::input("`max_gap` is below `every`, so its memory could never be trusted"));
    }
    if definition.every.is_some() && definition.observer.is_some() {
        return Err(Error::input("an observer is judged whenever its pack is, so it can't have `every`"));
    }
    if definition.enforce && definition.track {
        return Err(Error::input("it can't have both `enforce` and `track`")
            .hint("An enforced check is judged in full, to catch what gets past its triggers. `every` sets how often."));
    }
    if definition.full_every.is_some() && !definition.track {
        return Err(Error::input("`full_every` goes with `track`"));
    }
    if definition.tags.iter().any(|tag| tag.trim().is_empty()) {
        return Err(Error::input("one of its `tags` is empty"));
    }
    if let Some(within) = &definition.within {
        if definition.left.is_none() {
            return Err(Error::input("`within` goes with `left` and `right`"));
        }
        if within.as_str().starts_with('-') || exact_digits(within.as_str()).is_none() {
            return Err(Error::input("`within` must be a number such as 0.005, and not below zero"));
        }
    }
    CheckKind::of(definition)
}

fn listed_facts(definition: &CheckDefinition) -> Vec<FactUse> {
    let used = |name: &String, need| FactUse { name: name.clone(), need };
    let mut uses = Vec::new();
    uses.extend(definition.needs.iter().map(|name| used(name, Need::Required)));
    uses.extend(definition.optional.iter().map(|name| used(name, Need::Optional)));
    uses.extend(definition.additive.iter().map(|name| used(name, Need::Additive)));
    uses.extend(definition.needs_if.keys().map(|name| used(name, Need::Optional)));
    if let Some(observer) = &definition.observer {
        uses.extend(observer.witnesses.values().map(|witness| used(&witness.fact, Need::Witness)));
    }
    uses
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::json;

    fn definition(text: &str) -> CheckDefinition {
        json::parse(text).unwrap()
    }

    #[test]
    fn a_definition_is_of_exactly_one_kind() {
        let kinds = [
            (r#"{"query": "SELECT 1"}"#, Some("query")),
            (r#"{"left": "SELECT 1", "right": "SELECT 2"}"#, Some("coherence")),
            (r#"{"queries": "SELECT 1"}"#, Some("queries")),
            (r#"{"table": "t", "not_null": "a"}"#, Some("rule")),
            (r#"{"orphans": {"parent": "p", "column": "id", "from": []}}"#, Some("orphans")),
            (r#"{"observer": {"roster": "SELECT 1", "witnesses": {}}}"#, Some("observer")),
            (r#"{"attest": {"declaration": {}}}"#, Some("attestation")),
            ("{}", None),
            (r#"{"left": "SELECT 1"}"#, None),
            (r#"{"query": "SELECT 1", "right": "SELECT 2"}"#, None),
            (r#"{"query": "SELECT 1", "queries": "SELECT 2"}"#, None),
            (r#"{"query": "SELECT 1", "tolerate": 1}"#, None),
            (r#"{"query": "SELECT 1", "max_gap": "1m"}"#, None),
        ];
        for (text, expected) in kinds {
            let kind = Check::new(definition(text)).ok().and_then(|check| check.kind.name());
            assert_eq!(kind, expected, "{text}");
        }
    }

    #[test]
    fn a_stored_definition_that_is_no_check_keeps_its_labels_and_its_json() {
        let text = r#"{"id":"A","name":"Half","severity":"minor","left":"SELECT 1"}"#;
        let check = Check::from_stored(definition(text));
        assert_eq!(check.name.as_deref(), Some("Half"));
        assert_eq!(check.severity, Severity::Minor);
        assert!(matches!(check.kind, CheckKind::Unreadable(_)));
        assert_eq!(json::write(check.definition()), text);
    }
}
