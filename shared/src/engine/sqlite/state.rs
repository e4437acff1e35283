//! On SQLite: canary's own tables are made by the first call that stores something. They are in the
//! file that is attached as `canary`, or else in the main one.

use super::Sqlite;
use crate::base::{Error, Kind, Result};
use crate::engine::relations::Location;
use crate::engine::state::{Scheduler, StateTables};
use crate::engine::{Database, SqlOrigin};

/// `@name` stands for the table of that name.
const TABLES: &str = include_str!("../../../../sql/sqlite/state.sql");

fn has_file_of_its_own(location: &Location) -> bool {
    location.is_attached("canary")
}

impl StateTables for Sqlite {
    fn state_prefix(&self, location: &Location) -> &'static str {
        if has_file_of_its_own(location) { "canary._canary_" } else { "main._canary_" }
    }

    fn has_state_tables(&self, db: &dyn Database, location: &Location) -> Result<bool> {
        let sql = if has_file_of_its_own(location) {
            "PRAGMA canary.table_info(_canary_state)"
        } else {
            "PRAGMA main.table_info(_canary_state)"
        };
        db.has_rows(SqlOrigin::Canary, sql, &[])
    }

    fn create_state_tables(&self, db: &dyn Database, location: &Location) -> Result<()> {
        for statement in TABLES.split_terminator(";\n") {
            db.execute(&statement.replace('@', self.state_prefix(location)), &[])?;
        }
        Ok(())
    }

    /// A stale snapshot says only that something in the file has changed, which may be any table.
    fn is_superseded(&self, _: &Error) -> bool {
        false
    }

    fn is_standby(&self, _: &dyn Database) -> Result<bool> {
        Ok(false)
    }

    /// No connection can listen to another, so deliverers poll the outbox.
    fn announce_alert(&self, _: &dyn Database, _: &str) -> Result<()> {
        Ok(())
    }

    fn scheduler(&self) -> Result<&'static dyn Scheduler> {
        Err(Error::new(Kind::Unsupported, "SQLite has no scheduler")
            .hint("Use the command `canary watch`, or run SELECT canary_run() from cron."))
    }
}
