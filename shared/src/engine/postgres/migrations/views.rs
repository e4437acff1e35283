//! On Postgres: whether a view, plain or materialized, is stored as a CREATE would make it.

use super::objects::select_object;
use super::printed::{Server, is_kept_as, text_array};
use crate::base::{Dialect, Result};
use crate::engine::migrations::{Definition, Lookup, SchemaObject};
use crate::engine::{Sandbox, SqlOrigin};
use crate::sql::ast::{ObjectKind, QueryBody, Span, View};
use crate::sql::{Rewriter, grammar, words};

pub struct WantedView {
    query: String,
    /// The names that it gives its first columns, in place of those in the query.
    columns: Vec<String>,
    /// On the row `c` of `pg_class`.
    condition: String,
    /// `None` if a later statement decides.
    is_populated: Option<bool>,
}

impl WantedView {
    pub fn of(sql: &str, kind: ObjectKind, view: &View) -> Self {
        let columns: Vec<_> = view.columns.iter().map(|column| column.folded.clone()).collect();
        let mut query = view.query.span.text(sql).to_owned();
        // This is how Postgres prints VALUES whose columns have other names.
        if !columns.is_empty() && matches!(view.query.body, QueryBody::Values(_)) {
            query = format!("SELECT * FROM ({query}) \"*VALUES*\"");
        }
        let kind = if kind == ObjectKind::View { 'v' } else { 'm' };
        let mut condition = format!("c.relkind = '{kind}' AND {}", is_kept_as(&view.storage));
        if !columns.is_empty() {
            condition += &format!(
                " AND ARRAY(SELECT attname::pg_catalog.text FROM pg_catalog.pg_attribute \
                 WHERE attrelid = c.oid AND attnum BETWEEN 1 AND {} ORDER BY attnum) = {}",
                columns.len(),
                text_array(&columns)
            );
        }
        Self { query, columns, condition, is_populated: Some(view.is_populated) }
    }

    /// The words of a printed query, without the names that the list of columns replaces.
    fn without_listed_names(&self, printed: &str) -> Result<String> {
        let Ok(query) = grammar::query(Dialect::Postgres, printed) else { return Ok(printed.into()) };
        let mut rewriter = Rewriter::new(printed);
        let mut bodies = vec![&query.body];
        while let Some(body) = bodies.pop() {
            match body {
                QueryBody::Parenthesized(inner) => bodies.push(&inner.body),
                QueryBody::SetOperation { operands, .. } => bodies.extend(operands),
                QueryBody::Select(select) => {
                    for item in select.items.iter().take(self.columns.len()) {
                        if let Some(alias) = &item.alias {
                            rewriter.replace(Span { start: item.expr.span.end, end: alias.span.end }, "");
                        }
                    }
                }
                QueryBody::Values(_) | QueryBody::Table(_) => {}
            }
        }
        words::normalized(Dialect::Postgres, &rewriter.finish()?)
    }
}

impl Definition for WantedView {
    fn is_stored(&self, sandbox: &Sandbox, origin: SqlOrigin, object: &SchemaObject) -> Result<bool> {
        let server = Server { sandbox, origin };
        let sql = format!(
            "SELECT '' AS about, pg_catalog.pg_get_viewdef(c.oid) AS text FROM ({}) c \
             WHERE {} AND c.relispopulated = {}",
            select_object("*", object, Lookup::AsCreated),
            self.condition,
            self.is_populated.map_or("c.relispopulated".into(), |is_populated| is_populated.to_string())
        );
        let Some(stored) = server.printed(&sql)?.pop().and_then(|printed| printed.text) else {
            return Ok(false);
        };
        if self.columns.is_empty() {
            return server.is_same_query(&self.query, &stored);
        }
        let without_them = |printed: &str| self.without_listed_names(printed);
        server.is_same_but_for_names(&self.query, &stored, self.columns.len(), &without_them)
    }

    fn leave_to(&mut self, later: &str) {
        let words = words::names(Dialect::Postgres, later).unwrap_or_default();
        if words.first().is_some_and(|verb| verb == "refresh") {
            self.is_populated = None;
        }
    }
}
