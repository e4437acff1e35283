//! What can be refused before a pack is stored. Tables and columns are not looked up: a pack may be
//! installed before its schema exists, and is `blind` until then.

use std::collections::BTreeSet;

use super::{Check, Fact, Form, Memory, Observer, Pack, PackScope, Sql, fold};
use crate::base::json::Map;
use crate::base::limits::{CHECKS, COLUMNS, NAME};
use crate::base::{Dialect, Error, Kind, Result};
use crate::sql::lexer::{self, Token};
use crate::sql::query::{one_query, same_text};

impl Pack {
    pub(super) fn validate(&self, dialect: Dialect) -> Result<()> {
        label(&self.name).map_err(|error| error.at("the pack's name"))?;
        self.contents(dialect).map_err(|error| error.at(format_args!("pack {:?}", self.name)))
    }

    fn contents(&self, dialect: Dialect) -> Result<()> {
        CHECKS.check(self.checks.len(), "it")?;
        if self.checks.is_empty() {
            return Err(Error::input("it has no checks").hint("Start each one with [[check]]."));
        }
        let shared = self.shared();
        storable(&shared)?;
        // A fact that only the other engine's checks read may have no SQL for this one.
        let mut ours = self.facts.clone();
        ours.retain(|name, fact| {
            fact.default.as_ref().is_none_or(|sql| sql.on(dialect).is_ok())
                || self.checks.iter().any(|check| check.uses().any(|(used, _)| used == name))
        });
        facts(&ours, &shared, dialect)?;
        for (name, sql) in self.views.iter() {
            relation_name(name)?;
            query(&format!("view {name}"), sql, &shared, dialect)?;
            if self.facts.contains_key(name) {
                return Err(Error::new(Kind::Duplicate, format!("{name} is both a fact and a view")));
            }
        }
        let mut ids = BTreeSet::new();
        for (index, check) in self.checks.iter().enumerate() {
            label(&check.id).map_err(|error| error.at(format_args!("check[{index}].id")))?;
            check.validate(&shared, dialect)?;
            if !ids.insert(fold(&check.id)) {
                return Err(Error::new(
                    Kind::Duplicate,
                    format!("duplicate id {:?} at check[{index}]", check.id),
                ));
            }
        }
        Ok(())
    }
}

impl Check {
    pub fn validate(&self, shared: &PackScope, dialect: Dialect) -> Result<()> {
        label(&self.id).map_err(|error| error.at("the id"))?;
        self.contents(shared, dialect).map_err(|error| error.at(format_args!("check {:?}", self.id)))
    }

    fn contents(&self, shared: &PackScope, dialect: Dialect) -> Result<()> {
        storable(self)?;
        if !self.is_for(dialect) {
            return Err(Error::input(format!("`only` says that it is not for {}", dialect.name())));
        }
        facts(&self.facts, shared, dialect)?;
        let mut used = BTreeSet::new();
        for (name, _) in self.uses() {
            if self.fact(shared, name).is_none() {
                let declared = shared.facts.keys().chain(self.facts.keys()).map(String::as_str);
                return Err(
                    Error::input(format!("the fact {name:?} is not declared")).suggest(name, declared)
                );
            }
            if !used.insert(name) {
                return Err(Error::new(Kind::Duplicate, format!("the fact {name:?} is listed twice")));
            }
        }
        for sql in [&self.query, &self.left, &self.right].into_iter().flatten() {
            self.refuse_unlisted_facts(
                &one_query(dialect, &query("the SQL", sql, shared, dialect)?)?,
                shared,
            )?;
        }
        for (name, sql) in self.needs_if.iter().chain(self.blind_if.iter()) {
            query(name, sql, shared, dialect)?;
        }
        if self.attest.is_some() && !self.examples.is_empty() {
            return Err(Error::input(
                "an attestation can't have examples: no rows can stand in for the catalog",
            ));
        }
        match (&self.memory, self.max_gap) {
            (Some(memory), Some(_)) => {
                self.validate_memory(memory, shared, dialect).map_err(|error| error.at("memory"))?
            }
            (None, None) => {}
            _ => return Err(Error::input("`memory` and `max_gap` go together")),
        }
        match self.form()? {
            Form::Attestation(attestation) => {
                crate::catalog::attest::Declaration::read(&attestation.text(), dialect).map(drop)
            }
            Form::Orphans(orphans) if orphans.from.is_empty() => {
                Err(Error::input("orphans: `from` is empty"))
            }
            Form::Orphans(orphans) => (0..orphans.from.len()).try_for_each(|number| {
                let sql = orphans
                    .select(dialect, number)
                    .map_err(|error| error.at(format_args!("orphans.from[{number}]")))?;
                query(&format!("orphans.from[{number}]"), &Sql::portable(&sql), shared, dialect).map(drop)
            }),
            Form::Observer(observer) => self.validate_observer(observer, shared, dialect),
            Form::Queries(sql) => query("queries", sql, shared, dialect).map(drop),
            Form::Rule(rule) => {
                let sql = rule.trial(dialect, &self.key)?;
                self.refuse_unlisted_facts(
                    &one_query(dialect, &query("the rule", &sql, shared, dialect)?)?,
                    shared,
                )
            }
            Form::Query(sql) => query("query", sql, shared, dialect).map(drop),
            Form::Coherence { left, right } => {
                let (left, right) =
                    (query("left", left, shared, dialect)?, query("right", right, shared, dialect)?);
                if same_text(&one_query(dialect, &left)?, &one_query(dialect, &right)?) {
                    return Err(Error::input(
                        "`left` and `right` are the same query, a tautology that can never fail",
                    )
                    .hint("Read each side from an independent source."));
                }
                Ok(())
            }
        }
    }

    /// The query would read a table of that name instead, and never the fact.
    fn refuse_unlisted_facts(&self, tokens: &[Token], shared: &PackScope) -> Result<()> {
        let mut unlisted = shared
            .facts
            .keys()
            .chain(self.facts.keys())
            .filter(|name| self.uses().all(|(used, _)| used != *name));
        let is_read = |name: &&String| {
            let read =
                tokens.windows(2).any(|two| (two[0].is("from") || two[0].is("join")) && two[1].is(name));
            read && !tokens.windows(3).any(|three| three[0].is(name) && three[1].is("as") && three[2].is("("))
        };
        unlisted.find(is_read).map_or(Ok(()), |name| {
            Err(Error::input(format!("it reads the fact {name:?}, but `needs` doesn't list it")))
        })
    }

    fn validate_observer(&self, observer: &Observer, shared: &PackScope, dialect: Dialect) -> Result<()> {
        if self.memory.is_some() || self.uses().count() != observer.witnesses.len() {
            return Err(Error::input("an observer reads only its witnesses, and no other fact or memory"));
        }
        if observer.witnesses.is_empty() {
            return Err(Error::input("an observer needs a witness, or an empty roster would always pass"));
        }
        for (name, witness) in observer.witnesses.iter() {
            if !self
                .fact(shared, &witness.fact)
                .is_some_and(|fact| fact.columns.contains_key(&witness.column))
            {
                return Err(Error::input(format!(
                    "witness {name:?}: {} has no column {:?}",
                    witness.fact, witness.column
                )));
            }
        }
        query("roster", &observer.roster, shared, dialect).map(drop)
    }

    fn validate_memory(&self, memory: &Memory, shared: &PackScope, dialect: Dialect) -> Result<()> {
        relation_name(&memory.name)?;
        fact(&memory.as_fact(), shared, dialect)?;
        if self.fact(shared, &memory.name).is_some() || shared.views.contains_key(&memory.name) {
            return Err(Error::new(Kind::Duplicate, format!("{} is also a fact or a view", memory.name)));
        }
        if let Some(name) = Memory::TIMES.iter().find(|name| memory.columns.contains_key(**name)) {
            return Err(Error::input(format!("every memory has the column {name} already")));
        }
        if memory.key.is_empty() || !memory.key.iter().all(|name| memory.columns.contains_key(name)) {
            return Err(Error::input("`key` must name one or more of its columns"));
        }
        query("remember", &memory.remember, shared, dialect)?;
        memory.forget.as_ref().map_or(Ok(()), |sql| query("forget", sql, shared, dialect).map(drop))
    }
}

/// The text, with the pack's parameters in place.
fn query(place: &str, sql: &Sql, shared: &PackScope, dialect: Dialect) -> Result<String> {
    let text = sql.on(dialect).and_then(|sql| super::params::substitute(dialect, sql, &shared.params));
    text.and_then(|text| one_query(dialect, &text).map(drop).map(|()| text)).map_err(|error| error.at(place))
}

/// Postgres has no NUL in text, and a pack must mean the same on both engines.
fn storable(definition: &impl serde::Serialize) -> Result<()> {
    if crate::base::json::write(definition).replace("\\\\", "").contains("\\u0000") {
        return Err(Error::input("it contains a NUL character"));
    }
    Ok(())
}

fn label(text: &str) -> Result<()> {
    NAME.check(text.len(), "it")?;
    if text.is_empty() {
        return Err(Error::input("it is missing or empty"));
    }
    if text.trim() != text || text.contains(char::is_control) {
        return Err(Error::input(format!("{text:?} has a control character, or a space at one end")));
    }
    Ok(())
}

/// Postgres silently shortens longer names, which could make two of them one.
fn relation_name(name: &str) -> Result<()> {
    label(name).map_err(|error| error.at("a name"))?;
    if name.len() > 63 {
        return Err(Error::new(Kind::Limit, format!("the name {name:?} is past the limit of 63 bytes")));
    }
    Ok(())
}

fn facts(facts: &Map<Fact>, shared: &PackScope, dialect: Dialect) -> Result<()> {
    facts.iter().try_for_each(|(name, declared)| {
        relation_name(name)?;
        fact(declared, shared, dialect).map_err(|error| error.at(format_args!("fact {name:?}")))
    })
}

fn fact(fact: &Fact, shared: &PackScope, dialect: Dialect) -> Result<()> {
    COLUMNS.check(fact.columns.len(), "it")?;
    if fact.columns.is_empty() {
        return Err(Error::input("it has no columns"));
    }
    fact.columns.keys().try_for_each(|name| relation_name(name))?;
    if let Some(relation) = &fact.relation {
        lexer::relation(dialect, relation).map_err(|error| error.at("relation"))?;
    }
    fact.default.as_ref().map_or(Ok(()), |sql| query("default", sql, shared, dialect).map(drop))
}
