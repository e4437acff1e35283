//! Builds the statement that is really run: the check's query, under a WITH clause that gives it the
//! facts and the pack's views that it names. Nothing is created in the database.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::substitutes::TableSubstitutes;
use crate::base::Rows;
use crate::base::json::Map;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::SandboxedQuery;
use crate::engine::{Database, Session};
use crate::model::facts::{Body, Reading};
use crate::model::pack::{Params, Sql, Type, params};
use crate::sql::query::Query;
use crate::sql::quote;
use crate::store::Entry;

pub struct Composer<'a> {
    pub db: &'a dyn Database,
    pub session: &'a Session,
    pub entry: &'a Entry,
    pub readings: &'a [Reading<'a>],
    pub overlay: &'a TableSubstitutes<'a>,
    pub params: &'a Params,
}

#[derive(Default)]
struct Draft {
    statement: SandboxedQuery,
    clauses: Vec<String>,
    seen: BTreeSet<String>,
}

const MOST_NESTED_VIEWS: usize = 32;

impl Composer<'_> {
    /// The rows that SQLite reads back by index; see [`Self::bind`].
    pub fn bound(&self) -> Vec<Rows> {
        let rows = |reading: &Reading| {
            if let Body::Rows(rows) | Body::Remembered(rows) = &reading.body {
                rows.clone()
            } else {
                Rows::default()
            }
        };
        self.readings.iter().map(rows).collect()
    }

    pub fn compose(&self, sql: &Sql) -> Result<SandboxedQuery> {
        let mut draft = Draft::default();
        let query = self.include(sql, &mut draft, 0)?;
        let with = if draft.clauses.is_empty() {
            String::new()
        } else {
            format!("WITH {}\n", draft.clauses.join(",\n"))
        };
        // As a subquery it can only be a query: each engine's grammar refuses a write there.
        draft.statement.sql = format!("{with}SELECT * FROM (\n{}\n) AS canary_rows", query.text);
        self.overlay.note_absent(&draft.statement);
        Ok(draft.statement)
    }

    /// Reads a query, and first adds a clause for everything of the pack's that it names.
    fn include(&self, sql: &Sql, draft: &mut Draft, depth: usize) -> Result<Rc<Query>> {
        if depth > MOST_NESTED_VIEWS {
            return Err(Error::new(
                Kind::Limit,
                format!("views are past the limit of {MOST_NESTED_VIEWS} levels"),
            ));
        }
        let dialect = self.db.dialect();
        let text = sql.on(dialect)?;
        let schema = self.db.postgres().map_or("", |session| &session.extension_schema);
        let key = format!(
            "{schema}\0{}\0{text}",
            if text.contains(':') { crate::base::json::write(self.params) } else { String::new() }
        );
        let query = self
            .session
            .cache::<Query>()
            .get_or_make(&key, || Query::read(self.db, &params::substitute(dialect, text, self.params)?))?;
        if self.overlay.stage.is_some() && query.reads_qualified {
            return Err(Error::input(
                "it names a table with its schema, which an example can't stand in for",
            ));
        }
        let wanted = |name: &str, draft: &mut Draft| {
            query.relations.contains(&name.to_ascii_lowercase())
                && draft.seen.insert(name.to_ascii_lowercase())
        };
        for (index, reading) in self.readings.iter().enumerate() {
            if wanted(reading.name, draft) {
                self.add_fact(index, reading, draft, depth)?;
            }
        }
        for (name, sql) in self.entry.shared.views.iter() {
            if wanted(name, draft) {
                let view = self.include(sql, draft, depth + 1)?;
                draft.clauses.push(format!("{} AS (\n{}\n)", self.name(name), view.text));
            }
        }
        for name in &query.relations {
            if draft.seen.insert(name.clone()) {
                draft.clauses.extend(self.overlay.clause(name, &mut draft.statement.params)?);
            }
        }
        draft.statement.parts.push(query.clone());
        Ok(query)
    }

    /// A pack's names are the same in any letter case, as they are on SQLite.
    fn name(&self, name: &str) -> String {
        quote(self.db.dialect(), &name.to_ascii_lowercase())
    }

    fn add_fact(&self, index: usize, reading: &Reading, draft: &mut Draft, depth: usize) -> Result<()> {
        let dialect = self.db.dialect();
        let columns =
            reading.fact.columns.keys().map(|column| self.name(column)).collect::<Vec<_>>().join(", ");
        let body = match (&reading.body, &reading.fact.default) {
            (Body::Relation(relation), _) => format!("(SELECT {columns} FROM {})", relation.sql(dialect)),
            (Body::Default, Some(sql)) => {
                format!(
                    "(SELECT {columns} FROM (\n{}\n) AS canary_default)",
                    self.include(sql, draft, depth + 1)?.text
                )
            }
            (Body::Default, None) => return Err(Error::internal("a fact has no default")),
            (Body::Rows(rows) | Body::Remembered(rows), _) => {
                draft.statement.outside |= reading.is_outside();
                self.bind(index, &reading.fact.columns, rows, &mut draft.statement.params)
            }
        };
        draft.clauses.push(format!("{}({columns}) AS {body}", self.name(reading.name)));
        Ok(())
    }

    /// Values never become SQL text. SQLite reads them from a virtual table, materialized so that it
    /// can build an index; Postgres from an array per column, whose length its planner can see.
    fn bind(&self, index: usize, columns: &Map<Type>, rows: &Rows, params: &mut Vec<Value>) -> String {
        let columns = columns.values().enumerate();
        if self.db.dialect() == Dialect::Sqlite {
            let list: Vec<_> = columns.map(|(column, kind)| sqlite_column(column, *kind)).collect();
            return format!("MATERIALIZED (SELECT {} FROM canary_bound_rows({index}))", list.join(", "));
        }
        let arrays = columns.map(|(column, kind)| {
            params.push(array_literal(rows.iter().map(|row| &row[column])).into());
            format!("pg_catalog.unnest(${}::pg_catalog.{}[])", params.len(), postgres_type(*kind))
        });
        format!("(SELECT * FROM ROWS FROM ({}))", arrays.collect::<Vec<_>>().join(", "))
    }
}

/// The cast gives the column the affinity that a table's would have.
fn sqlite_column(column: usize, kind: Type) -> String {
    match kind {
        Type::Text => format!("CAST(c{column} AS TEXT)"),
        Type::Integer | Type::Boolean => format!("CAST(c{column} AS INTEGER)"),
        Type::Real => format!("CAST(c{column} AS REAL)"),
        // A cast would round digits that SQLite's numbers can't hold.
        Type::Numeric => format!("c{column}"),
    }
}

/// SQLite takes these names too.
pub fn postgres_type(kind: Type) -> &'static str {
    match kind {
        Type::Text => "text",
        Type::Integer => "int8",
        Type::Real => "float8",
        Type::Numeric => "numeric",
        Type::Boolean => "bool",
    }
}

fn array_literal<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    let element = |value: &Value| match value.text() {
        Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        None => "NULL".into(),
    };
    format!("{{{}}}", values.map(element).collect::<Vec<_>>().join(","))
}
