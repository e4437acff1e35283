//! Whether a stored view, index or trigger is the one that a CREATE would make, without making it.

use super::object::{Catalog, Object};
use crate::base::{Dialect, Result};
use crate::engine::Database;
use crate::engine::{Backend, SqlOrigin};
use crate::sql::create::{Create, Index, Trigger};
use crate::sql::cursor::Cursor;
use crate::sql::{lexer, literal};
use crate::store::{int, text};

/// A definition as words that must match, and on Postgres a query of its names and expressions,
/// which must mean the same.
#[derive(PartialEq)]
pub struct Definition {
    words: String,
    query: Option<String>,
}

impl Definition {
    pub fn of(dialect: Dialect, create: &str) -> Result<Self> {
        let tokens = lexer::code(dialect, create)?;
        let create = Create::parse(Cursor::new(dialect, create, &tokens))?;
        let (unique, mut body) = (create.is("unique"), create.body);
        if dialect == Dialect::Sqlite {
            // A view's aliases keep their letter case in its results.
            let aliases = body.tokens.windows(2).filter(|two| {
                create.kind == "view" && two[0].is("as") && !two[1].is("select") && !two[1].is("with")
            });
            let aliases: Vec<_> = aliases.map(|two| two[1].unquoted()).collect();
            return Ok(Self {
                words: format!("{} {unique} {} {aliases:?}", create.kind, body.normalized()),
                query: None,
            });
        }
        let (words, query) = match create.kind {
            "index" => index(&Index::parse(body)?, unique),
            "trigger" => trigger(&Trigger::parse(body)?, create.is("constraint"))?,
            "view" if body.eat("as") && !body.has_outside_brackets(&["check option"]) => {
                (String::new(), body.text().into())
            }
            _ => {
                return Err(super::probe::underivable(
                    "canary can't compare this kind of definition with the stored one",
                ));
            }
        };
        Ok(Self { words, query: Some(query) })
    }

    pub fn is_stored(
        &self,
        db: &dyn Database,
        origin: SqlOrigin,
        catalog: &Catalog,
        object: &Object,
    ) -> Result<bool> {
        let rows = db.rows_by(origin, &catalog.definition(object), &[])?;
        let Some(row) = rows.first().filter(|row| !row[0].is_null() && int(&row[1]) == 0) else {
            return Ok(false);
        };
        let stored = match text(&row[0]) {
            create if create.starts_with("CREATE") => Self::of(db.dialect(), &create)?,
            query => Self { words: String::new(), query: Some(query) },
        };
        let (Some(ours), Some(theirs), Backend::Postgres(db)) = (&self.query, &stored.query, db.backend())
        else {
            return Ok(*self == stored);
        };
        // What Postgres prints can print differently when it is read again. The stored text has been
        // through that once already, so ours goes through it once more.
        Ok(self.words == stored.words
            && db.deparse(origin, &db.deparse(origin, ours)?)? == db.deparse(origin, theirs)?)
    }
}

fn index(index: &Index, unique: bool) -> (String, String) {
    let Index { method, include, nulls_not_distinct, storage, .. } = index;
    let keys: Vec<_> = index
        .keys
        .iter()
        .map(|key| (&key.collation, key.class.normalized(), key.descending, key.nulls_first))
        .collect();
    let columns: Vec<_> = index.keys.iter().map(|key| format!("({}) AS k", key.expression.text())).collect();
    let predicate = index.predicate.map_or("true", |predicate| predicate.text());
    (
        format!("{unique} {method} {keys:?} {include:?} {nulls_not_distinct} {storage:?}"),
        format!(
            "SELECT {} FROM {} WHERE {predicate}",
            columns.join(", "),
            index.table.sql(Dialect::Postgres)
        ),
    )
}

fn trigger(trigger: &Trigger, constraint: bool) -> Result<(String, String)> {
    let Trigger { timing, events, columns, each_row, .. } = trigger;
    let mut action = trigger.action;
    let function = literal(Dialect::Postgres, &(action.relation()?.sql(Dialect::Postgres) + "()"));
    let arguments: Vec<_> = action
        .group()?
        .items()
        .iter()
        .map(|item| item.tokens.iter().map(|token| token.unquoted()).collect::<String>())
        .collect();
    // Postgres prints the words that may be left out.
    let optional = ["not deferrable", "initially immediate", " as"];
    let extras = optional.iter().fold(trigger.extras.normalized(), |extras, words| extras.replace(words, ""));
    let (table, condition) = (
        trigger.table.sql(Dialect::Postgres),
        trigger.condition.map_or("true", |condition| condition.text()),
    );
    Ok((
        format!("{constraint} {timing} {events:?} {columns:?} {each_row} {arguments:?} {}", extras.trim()),
        format!(
            "SELECT {function}::pg_catalog.regprocedure FROM {table} AS old, {table} AS new WHERE {condition}"
        ),
    ))
}
