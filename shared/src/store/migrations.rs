//! The record of the statements that run once. It only grows: of the rows with one name, the one
//! with the highest revision stands. It takes no part in the store's head, or in its lock.

use std::collections::BTreeMap;

use super::Connection;
use crate::base::time::Instant;
use crate::base::{Error, Kind, Result, Value};
use crate::engine::{Row, SqlOrigin, search_path};
use crate::sql::literal;

const COLUMNS: &str = "name, revision, sha256, applied_at, kin, is_superseded";
const ROWS_PER_INSERT: usize = 500;

/// By their names.
pub type RecordedStatements = BTreeMap<String, RecordedStatement>;

#[derive(Clone)]
pub struct RecordedStatement {
    pub revision: i64,
    pub sha256: String,
    pub applied_at: Instant,
    /// What tells a later version of its script from another script.
    pub kin: String,
    /// A later version of its script, which lacks it, has been applied.
    pub is_superseded: bool,
}

impl Connection<'_> {
    /// On Postgres the caller's `search_path` decides which other roles' records count.
    pub fn recorded_statements(&self) -> Result<RecordedStatements> {
        let mut recorded = RecordedStatements::new();
        let Some(table) = self.db.engine().migrations_table(self.db)? else { return Ok(recorded) };
        let origin = SqlOrigin::User { search_path: &search_path::for_script(self.db)? };
        self.db.run(origin, &format!("SELECT {COLUMNS} FROM {table}"), &[], &mut |row: &dyn Row| {
            let (name, statement) = decode(row.values()?)?;
            if recorded.get(&name).is_none_or(|other| other.revision < statement.revision) {
                recorded.insert(name, statement);
            }
            Ok(())
        })?;
        Ok(recorded)
    }

    /// Call it under the migration lock.
    pub fn record_statements(&self, statements: &[(String, RecordedStatement)]) -> Result<()> {
        if statements.is_empty() {
            return Ok(());
        }
        let table = self.db.engine().make_migrations_table(self.db)?;
        let origin = SqlOrigin::User { search_path: &search_path::for_script(self.db)? };
        let text = |text: &str| literal(self.db.dialect(), text);
        let row = |(name, own): &(String, RecordedStatement)| {
            let RecordedStatement { revision, sha256, applied_at, kin, is_superseded } = own;
            let time = applied_at.micros();
            let flag = u8::from(*is_superseded);
            format!("({}, {revision}, {}, {time}, {}, {flag})", text(name), text(sha256), text(kin))
        };
        for batch in statements.chunks(ROWS_PER_INSERT) {
            let rows: Vec<_> = batch.iter().map(row).collect();
            let sql = format!("INSERT INTO {table} ({COLUMNS}) VALUES {}", rows.join(", "));
            self.db.execute_by(origin, &sql, &[])?;
        }
        Ok(())
    }
}

/// A row that can't be read is an error, since without it its statement would run again.
fn decode(values: Vec<Value>) -> Result<(String, RecordedStatement)> {
    use Value::{Int, Text};
    let damaged = || Error::new(Kind::Corrupt, "a row of canary's record of migrations is damaged");
    let Ok([Text(name), Int(revision), Text(sha256), Int(time), Text(kin), Int(flag)]) =
        <[_; 6]>::try_from(values)
    else {
        return Err(damaged());
    };
    let applied_at = Instant::from_micros(time).ok_or_else(damaged)?;
    Ok((name, RecordedStatement { revision, sha256, applied_at, kin, is_superseded: flag != 0 }))
}
