//! What can be refused before a pack is stored. Tables and columns are not looked up: a pack may be
//! installed before its schema exists, and is `blind` until then.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::compose::unlisted_fact;
use super::kinds;
use crate::base::limits::{CHECKS, COLUMNS, NAME};
use crate::base::{Dialect, Error, Kind, Result, json};
use crate::model::pack::{
    Check, CheckDefinition, Fact, Memory, Need, Pack, PackDefinition, PackScope, Sql, fold, params, places,
    read_pack,
};
use crate::sql::admission::{Parameters, plain_names, refuse_unless_one_query};
use crate::sql::{POSTGRES_NAME_BYTES, Relation, UserQuery};

/// The pack of this text or bundled name as this engine gets it, which is without the other engine's
/// checks. An error names its line.
pub fn valid_pack(text: &str, dialect: Dialect) -> Result<Pack> {
    let definition = read_pack(text)?;
    let placed = |Fault { path, error }, what: &str| match places::line_at(text, &path) {
        Some(line) => error.at(format_args!("{what}, on line {line}")),
        None => error.at(what),
    };
    label(&definition.name).map_err(|error| placed(Fault::at("name", error), "the pack's name"))?;
    let scope = definition.scope();
    let PackDefinition { name, checks, .. } = definition;
    let checks = Validator { scope: &scope, dialect }
        .pack(checks)
        .map_err(|fault| placed(fault, &format!("pack {name:?}")))?;
    Ok(Pack { name, scope: Arc::new(scope), checks })
}

/// An error, with the path in the pack of what it is about.
struct Fault {
    path: String,
    error: Error,
}

impl Fault {
    /// The error may name a key inside what is at `path`.
    fn at(path: &str, mut error: Error) -> Self {
        let Some(key) = error.key() else { return Self { path: path.into(), error } };
        let path = format!("{path}.{key}");
        error.subject = None;
        Self { error: error.in_key(&path), path }
    }

    fn in_check(index: usize, error: Error) -> Self {
        Self::at(&format!("check[{index}]"), error)
    }
}

/// For an error about the whole pack.
impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { path: String::new(), error }
    }
}

/// Refuses what is wrong with a definition whichever pack it is in. [`Validator::check`] does the rest.
pub fn make_check(definition: CheckDefinition, dialect: Dialect) -> Result<Check> {
    label(&definition.id).map_err(|error| error.at("the id"))?;
    let place = format!("check {:?}", definition.id);
    let make = || {
        refuse_nul(&json::write(&definition))?;
        if !definition.is_for(dialect) {
            return Err(Error::input(format!("`only` says that it is not for {}", dialect.name())));
        }
        Check::new(definition)
    };
    make().map_err(|error| error.at(place))
}

/// Validates the parts of one pack, for one engine.
pub struct Validator<'a> {
    pub scope: &'a PackScope,
    pub dialect: Dialect,
}

impl Validator<'_> {
    pub fn check(&self, check: &Check) -> Result<()> {
        self.parts_of(check).map_err(|error| error.at(format_args!("check {:?}", check.id)))
    }

    /// Refuses what isn't one query. Returns the text, with the pack's parameters in place.
    pub fn query(&self, place: &str, sql: &Sql) -> Result<String> {
        let read = || {
            let text = params::substitute(self.dialect, sql.on(self.dialect)?, &self.scope.params)?;
            refuse_unless_one_query(self.dialect, &text)?;
            Ok(text)
        };
        read().map_err(|error: Error| error.at(place))
    }

    /// Refuses a query that reads an unlisted fact by its bare name, right after FROM or JOIN. Reading
    /// one in any other way is an error only when the check is judged, since every pack that an
    /// earlier release accepted must still install.
    pub fn refuse_plain_read_of_unlisted_fact(&self, check: &Check, text: &str) -> Result<()> {
        if check.declared_facts(self.scope).all(|name| check.lists_fact(name)) {
            return Ok(());
        }
        let plain = plain_names(self.dialect, text)?;
        let named = plain.iter().flat_map(|name| check.facts_spelled_like(self.scope, name));
        for name in named.filter(|name| !check.lists_fact(name)) {
            let query = UserQuery::parse(self.dialect, text, Parameters::Refused, None)?;
            if query.possible_relations.contains(&name.to_ascii_lowercase()) {
                return Err(unlisted_fact(name));
            }
        }
        Ok(())
    }

    fn pack(&self, definitions: Vec<CheckDefinition>) -> std::result::Result<Vec<Arc<Check>>, Fault> {
        let is_wanted = |definition: &CheckDefinition| definition.is_for(self.dialect);
        let indexes: Vec<_> =
            (0..definitions.len()).filter(|&index| is_wanted(&definitions[index])).collect();
        CHECKS.check(indexes.len(), "it")?;
        if indexes.is_empty() {
            return Err(Error::input("it has no checks").hint("Start each one with [[check]].").into());
        }
        refuse_nul(&json::write(self.scope))?;
        let mut checks = Vec::with_capacity(indexes.len());
        for (&index, definition) in indexes.iter().zip(definitions.into_iter().filter(is_wanted)) {
            let fault = |error| Fault::in_check(index, error);
            label(&definition.id)
                .map_err(|error| fault(error.at(format_args!("check[{index}].id")).in_key("id")))?;
            checks.push(Arc::new(make_check(definition, self.dialect).map_err(fault)?));
        }
        self.facts_and_views(&checks)?;
        let mut ids = BTreeSet::new();
        for (&index, check) in indexes.iter().zip(&checks) {
            self.check(check).map_err(|error| Fault::in_check(index, error))?;
            if !ids.insert(fold(&check.id)) {
                let message = format!("duplicate id {:?} at check[{index}]", check.id);
                return Err(Fault::in_check(index, Error::new(Kind::Duplicate, message).in_key("id")));
            }
        }
        Ok(checks)
    }

    fn facts_and_views(&self, checks: &[Arc<Check>]) -> std::result::Result<(), Fault> {
        for (name, fact) in self.scope.facts.iter() {
            // A fact that only the other engine's checks read may have no SQL for this one.
            let is_for_other_engine = fact.default.as_ref().is_some_and(|sql| sql.on(self.dialect).is_err())
                && !checks.iter().any(|check| check.lists_fact(name));
            if !is_for_other_engine {
                self.named_fact(name, fact).map_err(|error| Fault::at(&format!("facts.{name}"), error))?;
            }
        }
        for (name, sql) in self.scope.views.iter() {
            self.view(name, sql).map_err(|error| Fault::at(&format!("views.{name}"), error))?;
        }
        Ok(())
    }

    fn view(&self, name: &str, sql: &Sql) -> Result<()> {
        relation_name(name)?;
        self.query(&format!("view {name}"), sql)?;
        if self.scope.facts.contains_key(name) {
            return Err(Error::new(Kind::Duplicate, format!("{name} is both a fact and a view")));
        }
        Ok(())
    }

    fn parts_of(&self, check: &Check) -> Result<()> {
        for (name, fact) in check.own_facts().iter() {
            self.named_fact(name, fact).map_err(|error| error.in_key(&format!("facts.{name}")))?;
        }
        let mut listed = BTreeSet::new();
        for used in check.uses() {
            let name = used.name.as_str();
            let key = match used.need {
                Need::Required => "needs",
                Need::Optional if check.needs_if().contains_key(name) => "needs_if",
                Need::Optional => "optional",
                Need::Additive => "additive",
                Need::Witness => "observer.witnesses",
            };
            if check.fact(self.scope, name).is_none() {
                let undeclared = Error::input(format!("the fact {name:?} is not declared")).in_key(key);
                return Err(undeclared.suggest(name, check.declared_facts(self.scope)));
            }
            if !listed.insert(name) {
                return Err(
                    Error::new(Kind::Duplicate, format!("the fact {name:?} is listed twice")).in_key(key)
                );
            }
        }
        for (key, conditions) in [("needs_if", check.needs_if()), ("blind_if", check.blind_if())] {
            for (name, sql) in conditions.iter() {
                self.query(name, sql).map_err(|error| error.in_key(&format!("{key}.{name}")))?;
            }
        }
        if let Some(memory) = check.memory() {
            self.memory(check, memory).map_err(|error| error.at("memory").in_key("memory"))?;
        }
        kinds::of(check)?.validate(check, self)
    }

    fn memory(&self, check: &Check, memory: &Memory) -> Result<()> {
        relation_name(&memory.name)?;
        self.fact(&memory.as_fact())?;
        if check.fact(self.scope, &memory.name).is_some() || self.scope.views.contains_key(&memory.name) {
            return Err(Error::new(Kind::Duplicate, format!("{} is also a fact or a view", memory.name)));
        }
        for name in [Memory::FIRST_SEEN, Memory::LAST_SEEN] {
            if memory.columns.contains_key(name) {
                return Err(Error::input(format!("every memory has the column {name} already")));
            }
        }
        if memory.key.is_empty() || !memory.key.iter().all(|name| memory.columns.contains_key(name)) {
            return Err(Error::input("`key` must name one or more of its columns"));
        }
        self.query("remember", &memory.remember)?;
        if let Some(forget) = &memory.forget {
            self.query("forget", forget)?;
        }
        Ok(())
    }

    fn named_fact(&self, name: &str, fact: &Fact) -> Result<()> {
        relation_name(name)?;
        self.fact(fact).map_err(|error| error.at(format_args!("fact {name:?}")))
    }

    fn fact(&self, fact: &Fact) -> Result<()> {
        COLUMNS.check(fact.columns.len(), "it")?;
        if fact.columns.is_empty() {
            return Err(Error::input("it has no columns"));
        }
        for column in fact.columns.keys() {
            relation_name(column)?;
        }
        if let Some(relation) = &fact.relation {
            Relation::read(self.dialect, relation).map_err(|error| error.at("relation"))?;
        }
        if let Some(default) = &fact.default {
            self.query("default", default)?;
        }
        Ok(())
    }
}

/// Postgres has no NUL in text, and a pack must mean the same on both engines.
fn refuse_nul(json: &str) -> Result<()> {
    // JSON escapes a NUL. An escaped backslash before the same letters is none.
    if json.replace("\\\\", "").contains("\\u0000") {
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

fn relation_name(name: &str) -> Result<()> {
    label(name).map_err(|error| error.at("a name"))?;
    // Postgres silently shortens longer names, which could make two of them one.
    if name.len() > POSTGRES_NAME_BYTES {
        let message = format!("the name {name:?} is past the limit of {POSTGRES_NAME_BYTES} bytes");
        return Err(Error::new(Kind::Limit, message));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installs(query: &str) -> bool {
        let pack =
            format!("name = 'p'\nfacts.stock.columns.n = 'integer'\n[[check]]\nid = 'a'\nquery = '{query}'");
        valid_pack(&pack, Dialect::Postgres).is_ok()
    }

    #[test]
    fn only_a_plain_read_of_an_unlisted_fact_keeps_a_pack_out() {
        assert!(!installs("SELECT 1 FROM stock"));
        assert!(!installs("SELECT 1 FROM t JOIN /* it */ Stock ON true"));
        assert!(installs("SELECT 1 FROM t, stock"));
        assert!(installs("SELECT 1 FROM stock.items"));
        assert!(installs("SELECT extract(year FROM stock) FROM t"));
    }

    #[test]
    fn an_escaped_backslash_is_no_nul() {
        assert!(refuse_nul(&json::write(&"a\0")).is_err());
        assert!(refuse_nul(&json::write(&r"a\u0000")).is_ok());
    }
}
