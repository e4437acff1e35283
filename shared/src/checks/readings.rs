//! Finds each of a check's facts: in the call, in a relation, in a report, or in the pack's default.

use std::cell::RefCell;

use super::LiveInputs;
use crate::base::Rows;
use crate::base::json::Map;
use crate::base::{Error, Result};
use crate::engine::Sandbox;
use crate::engine::relations::Located;
use crate::engine::session::Context;
use crate::model::facts::{Body, FactInput, Provenance, Reading, Source, State};
use crate::model::pack::{Fact, Type};
use crate::sql::lexer;
use crate::store::{Entry, Store};

/// Facts already converted in this call, since many checks share one.
#[derive(Default)]
pub struct Typed(RefCell<Vec<(String, Map<Type>, Rows)>>);

impl Typed {
    fn rows(&self, name: &str, fact: &Fact, given: &FactInput) -> Result<Rows> {
        let mut known = self.0.borrow_mut();
        if let Some((.., rows)) =
            known.iter().find(|(known, columns, _)| known == name && *columns == fact.columns)
        {
            return Ok(rows.clone());
        }
        let rows = given.typed(name, &fact.columns).map_err(|error| {
            error.with_kind(crate::base::Kind::BadFact).about(crate::base::Subject::Fact(name.into()))
        })?;
        known.push((name.into(), fact.columns.clone(), rows.clone()));
        Ok(rows)
    }
}

impl LiveInputs<'_> {
    /// Refuses the call's facts if one has a wrong type, or a name that no pack declares: a misspelt
    /// fact would otherwise give way to a default, and pass.
    pub fn accept_options(&self, entries: &[Entry]) -> Result<()> {
        let declared: Vec<_> = entries.iter().map(|entry| &entry.shared.params).collect();
        crate::model::pack::params::refuse_unknown(self.options.params.keys(), &declared)
            .map_err(|error| error.at("options"))?;
        for (name, given) in self.options.facts.iter() {
            let mut declared =
                entries.iter().filter_map(|entry| entry.check.fact(&entry.shared, name)).peekable();
            if declared.peek().is_none() {
                // It may be for an observer that guards one of them.
                for fact in declarations(self.store, name).map_err(|error| error.at("options"))? {
                    self.typed.rows(name, &fact, given)?;
                }
            }
            declared.try_for_each(|fact| self.typed.rows(name, fact, given).map(drop))?;
        }
        Ok(())
    }

    pub(super) fn readings<'e>(&self, entry: &'e Entry, sandbox: &Sandbox) -> Result<Vec<Reading<'e>>> {
        let read = |(name, need)| {
            let undeclared =
                || Error::input(format!("the fact {name:?} is no longer declared by the check's pack"));
            let fact = entry.check.fact(&entry.shared, name).ok_or_else(undeclared)?;
            let (provenance, body) = self.find(name, fact, sandbox)?;
            Ok(Reading { name, fact, need, provenance, body })
        };
        entry.check.uses().map(read).collect()
    }

    fn find(&self, name: &str, fact: &Fact, sandbox: &Sandbox) -> Result<(Provenance, Body)> {
        if let Some(stage) = self.stage {
            let given = stage.given(name, &fact.columns)?;
            return given.map_or_else(
                || Ok(fallback(fact)),
                |json| self.outside(name, fact, &FactInput::read(&json)?, Source::Call),
            );
        }
        if let Some(given) = self.options.facts.get(name) {
            return self.outside(name, fact, given, Source::Call);
        }
        if let Some(relation) = &fact.relation {
            let relation = lexer::relation(self.store.db.dialect(), relation)?;
            if let Some(Located { relation, .. }) =
                sandbox.enter(Context::at(self.now), || sandbox.locate(&relation))?
            {
                return Ok((Provenance::up(Source::Relation), Body::Relation(relation)));
            }
        }
        if fact.store != Some(false)
            && let Some(report) = self.store.report(name)?
        {
            let rows = match &report.rows {
                Ok(json) => FactInput::read(json)?.rows,
                Err(error) => Err(error.clone()),
            };
            return self.outside(
                name,
                fact,
                &FactInput { rows, observed_at: Some(report.observed_at), header: None, strict: false },
                Source::Report,
            );
        }
        Ok(fallback(fact))
    }

    fn outside(
        &self,
        name: &str,
        fact: &Fact,
        given: &FactInput,
        from: Source,
    ) -> Result<(Provenance, Body)> {
        let provenance = given.provenance(from, fact, self.now);
        let rows =
            if provenance.state == State::Up { self.typed.rows(name, fact, given)? } else { Rows::default() };
        Ok((provenance, Body::Rows(rows)))
    }
}

fn fallback(fact: &Fact) -> (Provenance, Body) {
    match fact.default {
        Some(_) => (Provenance::up(Source::Default), Body::Default),
        None => (Provenance::NOT_READ, Body::Rows(Rows::default())),
    }
}

pub const UNDECLARED: &str = "no installed or bundled pack declares the fact";

/// The distinct declarations of a fact by installed checks, or else by bundled ones. Never none.
pub fn declarations(store: &Store, name: &str) -> Result<Vec<Fact>> {
    let mut known = Vec::new();
    for entries in [store.entries()?, Entry::bundled().collect()] {
        let mut found: Vec<_> =
            entries.iter().filter_map(|entry| entry.check.fact(&entry.shared, name)).collect();
        found.sort_by_key(|fact| std::ptr::from_ref(*fact));
        found.dedup_by_key(|fact| std::ptr::from_ref(*fact));
        if !found.is_empty() {
            return Ok(found.into_iter().cloned().collect());
        }
        known.extend(entries);
    }
    let names = known.iter().flat_map(|entry| entry.shared.facts.keys().chain(entry.check.facts.keys()));
    let shown = crate::base::value::cut(name);
    let unknown = Error::new(crate::base::Kind::UndeclaredFact, format!("{UNDECLARED} {shown:?}"))
        .about(crate::base::Subject::Fact(shown));
    Err(unknown.suggest(name, names.map(String::as_str)))
}
