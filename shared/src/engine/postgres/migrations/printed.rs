//! On Postgres: what the comparisons of definitions share. The server prints both sides, and so says
//! whether their names, types and expressions mean the same.

use serde::Deserialize;

use crate::base::{Dialect, Error, Result};
use crate::engine::{Backend, Sandbox, SqlOrigin};
use crate::sql::ast::Storage;
use crate::sql::literal;

/// The database, as one probe asks it.
#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub origin: SqlOrigin<'a>,
}

/// A part of a stored object, as the server prints it.
#[derive(Deserialize)]
pub struct Printed {
    /// What the query says about the part, such as its name or its type.
    pub about: String,
    pub text: Option<String>,
}

impl Server<'_> {
    pub fn finds(self, sql: &str) -> Result<bool> {
        self.sandbox.db.has_rows(self.origin, sql, &[])
    }

    pub fn printed(self, sql: &str) -> Result<Vec<Printed>> {
        self.sandbox.db.query_by(self.origin, sql, &[])
    }

    pub fn is_same_query(self, wanted: &str, stored: &str) -> Result<bool> {
        self.is_same_but_for_names(wanted, stored, 0, &|printed| Ok(printed.into()))
    }

    /// The names of the first `renamed` columns don't count, and `without_them` takes those from a printed query.
    pub fn is_same_but_for_names(
        self,
        wanted: &str,
        stored: &str,
        renamed: usize,
        without_them: &dyn Fn(&str) -> Result<String>,
    ) -> Result<bool> {
        if wanted == stored {
            return Ok(true);
        }
        let Backend::Postgres(server) = self.sandbox.db.backend() else {
            return Err(Error::internal("this is no Postgres connection"));
        };
        let Some(printed) = server.deparse(self.origin, wanted)? else {
            return super::planned::is_same_query(self, wanted, stored, renamed);
        };
        let compared = |sql: &str| without_them(&server.deparse(self.origin, sql)?.unwrap_or_default());
        let stored = compared(stored)?;
        // What Postgres prints can print differently when it is read again, and the stored text has been through that.
        Ok(without_them(&printed)? == stored || compared(&printed)? == stored)
    }

    /// For conditions on the rows of `source`. In a WHERE, the planner would make more of them into one.
    pub fn is_same_condition(self, source: &str, wanted: &str, stored: &str) -> Result<bool> {
        let query = |condition| format!("SELECT ({condition}) AND true AS holds FROM {source}");
        self.is_same_query(&query(wanted), &query(stored))
    }

    /// For defaults, which are stored once they have been given their type.
    pub fn is_same_value(self, of_type: &str, wanted: &str, stored: &str) -> Result<bool> {
        let query = |value| format!("SELECT CAST(({value}) AS {of_type}) AS v");
        self.is_same_query(&query(wanted), &query(stored))
    }
}

pub fn text(text: &str) -> String {
    literal(Dialect::Postgres, text)
}

pub fn text_array(texts: &[String]) -> String {
    let texts: Vec<_> = texts.iter().map(|own| text(own)).collect();
    format!("ARRAY[{}]::pg_catalog.text[]", texts.join(", "))
}

/// A condition that two arrays have the same elements, in any order.
pub fn same_elements(a: &str, b: &str) -> String {
    format!("({a} @> {b} AND {a} <@ {b})")
}

/// A condition that the row `c` of `pg_class` is kept as a statement with these clauses would keep it.
pub fn is_kept_as(storage: &Storage) -> String {
    let options = "(c.reloptions || ARRAY(SELECT 'toast.' || pg_catalog.unnest(toast.reloptions) \
                   FROM pg_catalog.pg_class toast WHERE toast.oid = c.reltoastrelid))";
    let or_setting = |named: &Option<String>, setting: &str| match named {
        Some(name) => text(name),
        None => format!("pg_catalog.current_setting('{setting}')"),
    };
    let method = or_setting(&storage.method, "default_table_access_method");
    let tablespace = or_setting(&storage.tablespace, "default_tablespace");
    // The database's own tablespace is stored as 0.
    format!(
        "{} AND (c.relkind <> 'm' OR c.relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = {method})) \
         AND (c.relkind = 'v' OR c.reltablespace = 0 AND {tablespace} = '' OR EXISTS (\
         SELECT FROM pg_catalog.pg_tablespace s, pg_catalog.pg_database d \
         WHERE s.spcname = {tablespace} AND d.datname = pg_catalog.current_database() \
         AND s.oid = COALESCE(NULLIF(c.reltablespace, 0), d.dattablespace)))",
        same_elements(options, &text_array(&storage.options))
    )
}
