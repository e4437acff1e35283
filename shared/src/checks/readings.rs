//! Finds each of a check's facts: in the call, in a relation, or in the pack's default.

use std::cell::RefCell;

use super::Judge;
use super::sandbox::Sandbox;
use crate::facts::{Body, Given, Provenance, Reading, Source, State};
use crate::json::Map;
use crate::pack::{Fact, Type};
use crate::session::{Context, Rows};
use crate::sql::{Relation, lexer, quote};
use crate::store::Entry;
use crate::{Dialect, Error, Result};

/// Facts already converted in this call, since many checks share one.
#[derive(Default)]
pub struct Typed(RefCell<Vec<(String, Map<Type>, Rows)>>);

impl Typed {
    fn rows(&self, name: &str, fact: &Fact, given: &Given) -> Result<Rows> {
        let mut known = self.0.borrow_mut();
        if let Some((.., rows)) =
            known.iter().find(|(known, columns, _)| known == name && *columns == fact.columns)
        {
            return Ok(rows.clone());
        }
        let rows = given.typed(name, &fact.columns)?;
        known.push((name.into(), fact.columns.clone(), rows.clone()));
        Ok(rows)
    }
}

impl Judge<'_> {
    /// Refuses the call's facts if one has a wrong type, or a name that no pack declares: a misspelt
    /// fact would otherwise give way to a default, and pass.
    pub fn accept_facts(&self, entries: &[Entry]) -> Result<()> {
        for (name, given) in self.options.facts.iter() {
            let mut declared =
                entries.iter().filter_map(|entry| entry.check.fact(&entry.shared, name)).peekable();
            if declared.peek().is_none() {
                declarations(self.store.entries()?.into_iter().chain(Entry::bundled()), name)
                    .map_err(|error| error.at("options"))?;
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
        if let Some(given) = self.options.facts.get(name) {
            return self.outside(name, fact, given, Source::Call);
        }
        if let Some(relation) = &fact.relation {
            let relation = lexer::relation(self.store.db.dialect(), relation)?;
            if sandbox.enter(Context::at(self.now), || exists(sandbox, &relation))? {
                return Ok((Provenance::up(Source::Relation), Body::Relation(relation)));
            }
        }
        Ok(match fact.default {
            Some(_) => (Provenance::up(Source::Default), Body::Default),
            None => (Provenance::NOT_READ, Body::Rows(Rows::default())),
        })
    }

    fn outside(&self, name: &str, fact: &Fact, given: &Given, from: Source) -> Result<(Provenance, Body)> {
        let provenance = given.provenance(from, fact, self.now);
        let rows =
            if provenance.state == State::Up { self.typed.rows(name, fact, given)? } else { Rows::default() };
        Ok((provenance, Body::Rows(rows)))
    }
}

/// Every declaration of a fact among `entries`; an error if there is none.
pub fn declarations(entries: impl Iterator<Item = Entry>, name: &str) -> Result<Vec<Fact>> {
    let entries: Vec<_> = entries.collect();
    let found: Vec<_> =
        entries.iter().filter_map(|entry| entry.check.fact(&entry.shared, name)).cloned().collect();
    if found.is_empty() {
        let known =
            entries.iter().flat_map(|entry| entry.shared.facts.keys().chain(entry.check.facts.keys()));
        let unknown = Error::input(format!("no installed or bundled pack declares the fact {name:?}"));
        return Err(unknown.suggest(name, known.map(String::as_str)));
    }
    Ok(found)
}

/// A view over a missing table raises here, so a broken accessor never gives way to the default.
fn exists(sandbox: &Sandbox, relation: &Relation) -> Result<bool> {
    let db = sandbox.store.db;
    let dialect = db.dialect();
    let rows = match dialect {
        Dialect::Sqlite => db.rows(
            &format!("PRAGMA {}table_info({})", relation.prefix(dialect), quote(dialect, &relation.name)),
            &[],
        )?,
        Dialect::Postgres => {
            let sql = "SELECT WHERE pg_catalog.to_regclass($1) IS NOT NULL";
            db.rows_by(sandbox.author(), sql, &[relation.sql(dialect).into()])?
        }
    };
    Ok(!rows.is_empty())
}
