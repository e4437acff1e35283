//! Runs users' SQL so that it changes nothing, and so that an empty result can be believed.

use std::collections::BTreeSet;
use std::time::Duration;

use super::compose::Statement;
use crate::db::{Author, Scope, Sink};
use crate::session::{Context, nested};
use crate::sql::functions::{self, Function};
use crate::sql::lexer;
use crate::sql::query::Query;
use crate::store::{Store, text};
use crate::{Dialect, Error, Kind, Result, Session, api, json};

const REWRITTEN: &str = include_str!("../../../sql/postgres/rewritten.sql");

pub struct Sandbox<'a> {
    pub store: &'a Store<'a>,
    pub session: &'a Session,
    pub search_path: String,
    pub timeout: Option<Duration>,
}

impl Sandbox<'_> {
    pub fn author(&self) -> Author<'_> {
        Author::User { search_path: &self.search_path }
    }

    pub fn repeated(&self) -> Author<'_> {
        Author::Repeated { search_path: &self.search_path }
    }

    /// Runs `body` read-only and within the time limit, with `context` behind the helpers.
    pub fn enter<T>(&self, context: Context, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let db = self.store.db;
        let shared = if db.postgres().is_some() { json::write(&context) } else { String::new() };
        let scope = Scope::Sandbox { timeout: self.timeout, context: &shared };
        let result = self.session.with_context(context, || {
            db.within(scope, || {
                let value = body()?;
                self.refuse_rewritten_tables()?;
                Ok(value)
            })
        });
        result.map_err(|error| match error.kind {
            Kind::ReadOnly if db.postgres().is_some() => Error::new(Kind::WriteAttempt, error.message),
            _ => error,
        })
    }

    /// Runs a statement; call it inside [`Self::enter`].
    pub fn run(&self, statement: &Statement, sink: &mut dyn Sink) -> Result<()> {
        let db = self.store.db;
        for part in &statement.parts {
            refuse_calls(part)?;
        }
        let settled = db.dialect() == Dialect::Sqlite && self.vet_functions(statement)?;
        db.run(self.author(), &statement.sql, &statement.params, sink)?;
        if settled {
            self.session.vetted.insert(&statement.sql, ());
        }
        Ok(())
    }

    pub fn has_rows(&self, statement: Statement) -> Result<bool> {
        let mut found = false;
        self.run(&statement.then(" LIMIT 1"), &mut |_: &dyn crate::db::Row| {
            found = true;
            Ok(())
        })?;
        Ok(found)
    }

    /// SQLite lets top-level SQL, which ours is, call direct-only functions such as `writefile`.
    /// Returns whether the statement need not be looked at again once it has run: a host can add a
    /// function at any time, but by then each name in it is a built-in, a helper or no function.
    fn vet_functions(&self, statement: &Statement) -> Result<bool> {
        let indirect = self.temp_view_calls(statement)?;
        if indirect.is_empty() && self.session.vetted.get(&statement.sql).is_some() {
            return Ok(false);
        }
        let mut settled = indirect.is_empty();
        for Function { name, built_in, direct_only, .. } in functions::of_sqlite(self.store.db)? {
            if indirect.contains(&name) || statement.parts.iter().any(|part| part.calls.contains(&name)) {
                if direct_only {
                    return Err(Error::new(
                        Kind::WriteAttempt,
                        format!("a check can't call the direct-only function {name}"),
                    ));
                }
                settled &= built_in || name.starts_with("canary_");
            }
        }
        Ok(settled)
    }

    /// The SQLite tables and views of `main` that a temporary one of the same name would stand in for.
    pub fn hidden_tables(&self) -> Result<Vec<String>> {
        if !self.store.is_attached("temp") {
            return Ok(Vec::new());
        }
        let sql = "SELECT lower(t.name) FROM temp.sqlite_master t WHERE t.type IN ('table', 'view')
                   AND EXISTS (SELECT 1 FROM pragma_table_info(t.name, 'main'))";
        Ok(self.store.db.rows(sql, &[])?.iter().map(|row| text(&row[0])).collect())
    }

    /// SQLite itself keeps direct-only functions out of stored views, but not out of temporary ones.
    fn temp_view_calls(&self, statement: &Statement) -> Result<BTreeSet<String>> {
        let mut calls = BTreeSet::new();
        if !self.store.is_attached("temp") {
            return Ok(calls);
        }
        let mut views =
            self.store.db.rows("SELECT lower(name), sql FROM temp.sqlite_master WHERE type = 'view'", &[])?;
        let mut names: BTreeSet<_> =
            statement.parts.iter().flat_map(|part| part.names.iter().cloned()).collect();
        while let Some(index) = views.iter().position(|view| names.contains(&text(&view[0]))) {
            let sql = text(&views.swap_remove(index)[1]);
            let tokens = lexer::code(Dialect::Sqlite, &sql)?;
            let name = |token: &lexer::Token| token.unquoted().to_ascii_lowercase();
            calls.extend(tokens.windows(2).filter(|pair| pair[1].is("(")).map(|pair| name(&pair[0])));
            names.extend(tokens.iter().map(name));
        }
        refuse_optimize(&names)?;
        Ok(calls)
    }

    /// A Postgres table that was truncated or rewritten after the snapshot looks empty to it.
    fn refuse_rewritten_tables(&self) -> Result<()> {
        let db = self.store.db;
        if db.schema_may_have_moved()
            && let Some(table) = db.rows(REWRITTEN, &[])?.first()
        {
            let message = format!(
                "{} was truncated, rewritten or replaced after the snapshot was taken",
                text(&table[0])
            );
            return Err(
                Error::new(Kind::Rewritten, message).hint("Run the check again, in a new transaction.")
            );
        }
        Ok(())
    }
}

/// The session refuses a nested call when it is reached; this refuses it even when no row reaches it.
fn refuse_calls(query: &Query) -> Result<()> {
    refuse_optimize(&query.names)?;
    let is_used = |call: &&api::Call| {
        query.calls.contains(call.name)
            || (matches!(call.body, api::Body::Table(..)) && query.relations.contains(call.name))
    };
    api::CALLS.iter().find(is_used).map_or(Ok(()), |call| Err(nested(call.name)))
}

/// The one table-valued pragma that writes.
fn refuse_optimize(names: &BTreeSet<String>) -> Result<()> {
    if names.contains("pragma_optimize") {
        return Err(Error::new(Kind::WriteAttempt, "a check can't read pragma_optimize, which writes"));
    }
    Ok(())
}
