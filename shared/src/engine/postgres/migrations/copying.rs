//! Loading the data of a COPY by INSERTs that end as the COPY would, since a function has no STDIN.

use serde::Deserialize;

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::postgres::relations::{self, Column, Defaults};
use crate::engine::{Database, SqlOrigin};
use crate::sql::Relation;
use crate::sql::copy_text::TextRows;
use crate::sql::write::quote_all;

const TARGET: &str = include_str!("../../../../../sql/postgres/copy-target.sql");

/// The server needs some hundred times a batch's size to parse it.
const BATCH_BYTES: usize = 64 << 10;

const STAGE: &str = "pg_temp.canary_copy";

#[derive(Deserialize)]
struct Target {
    /// Why an INSERT would not do what COPY does.
    obstacle: Option<String>,
    /// COPY ignores rules. These are the actions of an ALTER TABLE that put them out of an INSERT's way,
    disabling_rules: Option<String>,
    /// and those that put them back as they were.
    enabling_rules: Option<String>,
    /// Its triggers or foreign keys could tell several statements from one.
    needs_one_statement: bool,
}

struct Loader<'a> {
    db: &'a dyn Database,
    origin: SqlOrigin<'a>,
    columns: Vec<&'a Column>,
    /// An INSERT into the table, up to its source.
    insert: String,
}

/// `listed` is empty for all columns. Returns the number of rows that went in.
pub fn load(
    db: &dyn Database,
    origin: SqlOrigin,
    table: &Relation,
    listed: &[String],
    rows: &mut TextRows,
) -> Result<u64> {
    let Some(oid) = relations::oid(db, origin, table)? else {
        return Err(Error::from_postgres("42P01", format!("relation {:?} does not exist", table.name)));
    };
    let name = table.sql(Dialect::Postgres);
    let target: Target = db.query_one(TARGET, &[oid.into()])?;
    if let Some(obstacle) = target.obstacle {
        let message = format!("canary loads a COPY by INSERT, which is not the same here: {name} {obstacle}");
        return Err(Error::new(Kind::Unsupported, message).hint("Load it with psql, or write it as INSERT."));
    }
    let all_columns = relations::columns(db, oid, Defaults::LeftOut)?;
    let columns = chosen(&all_columns, listed)?;
    let names = quote_all(Dialect::Postgres, columns.iter().map(|column| &column.name));
    let insert = if columns.is_empty() {
        format!("INSERT INTO {name}")
    } else {
        format!("INSERT INTO {name} ({names}) OVERRIDING SYSTEM VALUE")
    };
    let loader = Loader { db, origin, columns, insert };
    let alter = |actions: &Option<String>| match actions {
        Some(actions) => loader.execute(&format!("ALTER TABLE {name} {actions}")).map(drop),
        None => Ok(()),
    };
    alter(&target.disabling_rules)?;
    let loaded = loader.load(rows, target.needs_one_statement)?;
    alter(&target.enabling_rules)?;
    Ok(loaded)
}

fn chosen<'a>(all: &'a [Column], listed: &[String]) -> Result<Vec<&'a Column>> {
    if listed.is_empty() {
        return Ok(all.iter().filter(|column| !column.is_generated).collect());
    }
    let mut columns = Vec::new();
    for name in listed {
        match all.iter().find(|column| column.name == *name) {
            Some(column) => columns.push(column),
            None => return Err(Error::from_postgres("42703", format!("column {name:?} does not exist"))),
        }
    }
    Ok(columns)
}

impl Loader<'_> {
    fn load(&self, rows: &mut TextRows, needs_one_statement: bool) -> Result<u64> {
        if self.columns.is_empty() || rows.is_at_end() {
            return self.load_without_values(rows);
        }
        let first = self.next_batch(rows)?;
        if needs_one_statement && !rows.is_at_end() {
            return self.load_by_stage(&first, rows);
        }
        let mut loaded = self.execute(&format!("{} {first}", self.insert))?;
        while !rows.is_at_end() {
            loaded += self.execute(&format!("{} {}", self.insert, self.next_batch(rows)?))?;
        }
        Ok(loaded)
    }

    /// Even with no row, the statement's triggers fire, and the role needs its privilege.
    fn load_without_values(&self, rows: &mut TextRows) -> Result<u64> {
        let mut count = 0;
        while !rows.is_at_end() {
            rows.write_next(0, &mut String::new())?;
            count += 1;
        }
        let nulls = vec!["NULL"; self.columns.len()].join(", ");
        self.execute(&format!("{} SELECT {nulls} FROM pg_catalog.generate_series(1, {count})", self.insert))
    }

    /// The batches gather in a temporary table, which numbers them, and go in by one INSERT.
    fn load_by_stage(&self, first: &str, rows: &mut TextRows) -> Result<u64> {
        let mut names = Vec::new();
        let mut definitions = Vec::new();
        for (place, column) in self.columns.iter().enumerate() {
            names.push(format!("c{place}"));
            definitions.push(format!("c{place} {}", column.declared_type));
        }
        let names = names.join(", ");
        let definitions = definitions.join(", ");
        let place = "place pg_catalog.int8 GENERATED ALWAYS AS IDENTITY";
        self.execute(&format!("CREATE TABLE {STAGE} ({place}, {definitions}) USING heap"))?;
        let stage = format!("INSERT INTO {STAGE} ({names})");
        self.execute(&format!("{stage} {first}"))?;
        while !rows.is_at_end() {
            self.execute(&format!("{stage} {}", self.next_batch(rows)?))?;
        }
        let loaded = self.execute(&format!("{} SELECT {names} FROM {STAGE} ORDER BY place", self.insert))?;
        self.execute(&format!("DROP TABLE {STAGE}"))?;
        Ok(loaded)
    }

    fn next_batch(&self, rows: &mut TextRows) -> Result<String> {
        let mut values = String::from("VALUES ");
        loop {
            values.push('(');
            rows.write_next(self.columns.len(), &mut values)?;
            values.push(')');
            if rows.is_at_end() || values.len() > BATCH_BYTES {
                return Ok(values);
            }
            values.push(',');
        }
    }

    fn execute(&self, sql: &str) -> Result<u64> {
        self.db.execute_by(self.origin, sql, &[])
    }
}
