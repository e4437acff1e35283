//! On SQLite: the stored views that a query reads. A check's own text is rewritten so that a misspelt
//! "name" is an error, but in a view SQLite takes it for a string.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Deserialize;

use super::relations::columns;
use crate::base::{Dialect, Result, Value};
use crate::engine::Sandbox;
use crate::engine::sandbox::Misreading;
use crate::sql::quoted_strings::quoted_strings;
use crate::sql::{Relation, UserQuery, grammar, quote};

/// What has been read of the views. It lasts for one snapshot.
#[derive(Default)]
pub struct StoredViews {
    /// By schema and then by name, both in lower case: the CREATE VIEW.
    definitions: RefCell<BTreeMap<String, Rc<BTreeMap<String, String>>>>,
    examined: RefCell<BTreeMap<Relation, Rc<ExaminedView>>>,
}

struct ExaminedView {
    misreadings: Vec<Misreading>,
    /// Each with its schema.
    reads: Vec<Relation>,
}

impl StoredViews {
    /// Those of the view that a check means by this name, if it is one, and of the views under it.
    pub fn misreadings(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Vec<Misreading>> {
        let mut found = Vec::new();
        let mut seen = BTreeSet::new();
        let mut pending = Vec::from_iter(self.with_schema(sandbox, relation)?);
        while let Some(relation) = pending.pop() {
            if seen.insert(relation.clone())
                && let Some(view) = self.examined(sandbox, &relation)?
            {
                found.extend(view.misreadings.iter().cloned());
                pending.extend(view.reads.iter().cloned());
            }
        }
        Ok(found)
    }

    fn with_schema(&self, sandbox: &Sandbox, relation: &Relation) -> Result<Option<Relation>> {
        match &relation.schema {
            Some(schema) if sandbox.location.is_attached(schema) => Ok(Some(relation.clone())),
            None if sandbox.location.attached.len() == 1 => Ok(Some(in_schema("main", relation))),
            _ => Ok(sandbox.locate(relation)?.map(|found| found.relation)),
        }
    }

    fn definitions(&self, sandbox: &Sandbox, schema: &str) -> Result<Rc<BTreeMap<String, String>>> {
        #[derive(Deserialize)]
        struct Listed {
            /// SQLite stores any bytes for these.
            name: Value,
            sql: Value,
        }
        if let Some(known) = self.definitions.borrow().get(schema) {
            return Ok(known.clone());
        }
        let list = format!(
            "SELECT name, sql FROM {}.sqlite_master WHERE type = 'view'",
            quote(Dialect::Sqlite, schema)
        );
        let mut views = BTreeMap::new();
        for Listed { name, sql } in sandbox.db.query(&list, &[])? {
            views.insert(name.lossy_text().to_ascii_lowercase(), sql.lossy_text().into_owned());
        }
        let views = Rc::new(views);
        self.definitions.borrow_mut().insert(schema.into(), views.clone());
        Ok(views)
    }

    /// `None` if it is no view.
    fn examined(&self, sandbox: &Sandbox, view: &Relation) -> Result<Option<Rc<ExaminedView>>> {
        if let Some(known) = self.examined.borrow().get(view) {
            return Ok(Some(known.clone()));
        }
        let schema = view.schema.as_deref().unwrap_or("main");
        let definitions = self.definitions(sandbox, schema)?;
        let Some(sql) = definitions.get(&view.name) else { return Ok(None) };

        let query = UserQuery::of_view(Dialect::Sqlite, sql)?;
        let mut sources = BTreeMap::new();
        for named in query.relations() {
            if let Some(source) = meant_by_view(sandbox, schema, &named)? {
                sources.insert(named, source);
            }
        }
        let misreadings = misreadings_in(sandbox, &view.name, sql, &sources)?;
        let examined = Rc::new(ExaminedView { misreadings, reads: sources.into_values().collect() });
        self.examined.borrow_mut().insert(view.clone(), examined.clone());
        Ok(Some(examined))
    }
}

fn in_schema(schema: &str, relation: &Relation) -> Relation {
    Relation { schema: Some(schema.into()), name: relation.name.clone() }
}

/// A view of a file reads only that file. A temporary one reads any, the temporary one first.
fn meant_by_view(sandbox: &Sandbox, views_schema: &str, named: &Relation) -> Result<Option<Relation>> {
    let is_beside = views_schema != "temp"
        || (named.schema.is_none() && !columns(sandbox.db, "temp", &named.name)?.is_empty());
    if is_beside {
        return Ok(Some(in_schema(views_schema, named)));
    }
    Ok(sandbox.locate(named)?.map(|found| found.relation))
}

/// `sources` gives what each relation that the view names is.
fn misreadings_in(
    sandbox: &Sandbox,
    view: &str,
    sql: &str,
    sources: &BTreeMap<Relation, Relation>,
) -> Result<Vec<Misreading>> {
    if !sql.contains('"') {
        return Ok(Vec::new());
    }
    let Ok(parsed) = grammar::view(Dialect::Sqlite, sql) else {
        let message =
            format!("canary can't tell whether each double-quoted name in the view {view} is a column");
        return Ok(vec![Misreading { message, is_certain: false }]);
    };
    let mut known = BTreeMap::new();
    for (named, source) in sources {
        let listed = columns(sandbox.db, source.schema.as_deref().unwrap_or("main"), &source.name)?;
        if !listed.is_empty() {
            known.insert(named, Vec::from_iter(listed.into_iter().map(|column| column.name)));
        }
    }
    let mut misreadings = Vec::new();
    for found in quoted_strings(sql, &parsed.query, &|relation| known.get(relation).cloned()) {
        let message =
            format!("the view {view} reads {} as a string, since no column has that name", found.text);
        misreadings.push(Misreading { message, is_certain: found.is_a_typo });
    }
    Ok(misreadings)
}
