//! The relations that an example may name. Rows for a misspelt one would be ignored, and the example
//! could then pass for no reason.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use crate::base::{Dialect, Result};
use crate::checks::kinds;
use crate::model::pack::{Example, PackScope, Sql, entry_for, names_relation, params};
use crate::sql::UserQuery;
use crate::sql::admission::Parameters;
use crate::store::Entry;

pub struct KnownNames<'a> {
    entry: &'a Entry,
    dialect: Dialect,
    /// The check's tables, facts and memory.
    read: BTreeSet<String>,
    /// See [`Self::find_related`].
    related: OnceCell<BTreeSet<String>>,
}

impl<'a> KnownNames<'a> {
    /// `None` if only running the check can tell what it reads.
    pub fn of(entry: &'a Entry, dialect: Dialect) -> Option<Self> {
        let check = &entry.check;
        let mut read = relations_in(queries_of(entry, dialect)?, entry.scope(), dialect);
        read.extend(check.uses().iter().map(|used| used.name.to_ascii_lowercase()));
        read.extend(check.memory().map(|memory| memory.name.to_ascii_lowercase()));
        Some(Self { entry, dialect, read, related: OnceCell::new() })
    }

    /// What is wrong with the first name in the example that is none of these.
    pub fn stray_in(&self, example: &Example) -> Option<String> {
        let mut names = Vec::new();
        for earlier in &example.earlier {
            names.extend(earlier.rows.keys().chain(earlier.unavailable.iter()));
        }
        names.extend(example.rows.keys().chain(example.unavailable.iter()).chain(example.not_read.iter()));
        let stray = names.into_iter().find(|name| !self.includes(name))?;
        if entry_for(&self.entry.scope().views, &stray.to_ascii_lowercase()).is_some() {
            return Some(format!(
                "{stray:?} is a view of the pack's: give rows for the tables that it reads"
            ));
        }
        Some(format!("the check doesn't read {stray:?}"))
    }

    fn includes(&self, written: &str) -> bool {
        let is_among =
            |relations: &BTreeSet<String>| relations.iter().any(|name| names_relation(written, name));
        if is_among(&self.read) {
            return true;
        }
        let is_in_wrong_case = self.read.iter().any(|name| name.eq_ignore_ascii_case(written));
        !is_in_wrong_case && is_among(self.related.get_or_init(|| self.find_related()))
    }

    /// The tables that the check reads on the other engine, since an example serves both. Also those
    /// of the pack's other views, since an example may show that one of them makes no difference.
    fn find_related(&self) -> BTreeSet<String> {
        let check = &self.entry.check;
        let scope = self.entry.scope();
        let mut related = relations_in(scope.views.values().cloned().collect(), scope, self.dialect);
        let other = self.dialect.pick(Dialect::Postgres, Dialect::Sqlite);
        if check.definition().is_for(other) {
            related.extend(relations_in(queries_of(self.entry, other).unwrap_or_default(), scope, other));
        }
        related.retain(|name| !check.declared_facts(scope).any(|fact| names_relation(fact, name)));
        related
    }
}

/// Every query that judging the check may run, but for the pack's views.
fn queries_of(entry: &Entry, dialect: Dialect) -> Option<Vec<Sql>> {
    let check = &*entry.check;
    let mut queries = kinds::of(check).ok()?.queries(check, dialect)?;
    queries.extend(check.needs_if().values().chain(check.blind_if().values()).cloned());
    for used in check.uses() {
        queries.extend(check.fact(entry.scope(), &used.name)?.default.clone());
    }
    if let Some(memory) = check.memory() {
        queries.push(memory.remember.clone());
        queries.extend(memory.forget.clone());
    }
    Some(queries)
}

/// What the queries may read, directly or through the pack's views.
fn relations_in(mut unread: Vec<Sql>, scope: &PackScope, dialect: Dialect) -> BTreeSet<String> {
    let mut relations = BTreeSet::new();
    let mut followed_views = BTreeSet::new();
    while let Some(sql) = unread.pop() {
        // What can't be read as a query can't be run either.
        let Ok(query) = read(&sql, scope, dialect) else { continue };
        for name in query.possible_relations {
            let Some(view) = entry_for(&scope.views, &name) else {
                relations.insert(name);
                continue;
            };
            if followed_views.insert(name) {
                unread.push(view.clone());
            }
        }
        // A table with a schema is refused when the proof runs, with a better cause.
        let uses = query.reads.into_iter().flat_map(|reads| reads.relations);
        relations.extend(uses.filter(|used| used.relation.schema.is_some()).map(|used| used.relation.name));
    }
    relations
}

fn read(sql: &Sql, scope: &PackScope, dialect: Dialect) -> Result<UserQuery> {
    let text = params::substitute(dialect, sql.on(dialect)?, &scope.params)?;
    UserQuery::parse(dialect, &text, Parameters::Refused, None)
}
