//! On SQLite: canary's own tables are made by the first call that stores something. They are in the
//! file that is attached as `canary`, or else in the main one.

use super::Sqlite;
use crate::base::{Error, Kind, Result};
use crate::engine::relations::Location;
use crate::engine::state::{OutboxQueues, Scheduler, StateTables};
use crate::engine::{Database, SqlOrigin};

/// `@name` stands for the table of that name.
const TABLES: &str = include_str!("../../../../sql/sqlite/state.sql");

/// Older releases keep these up to date without knowing of them, so they are no part of the format.
const OUTBOX_INDEXES: [&str; 2] = [
    "CREATE INDEX IF NOT EXISTS @leases ON _canary_alerts (claimed_until)
     WHERE delivered_at IS NULL AND claimed_until IS NOT NULL",
    "CREATE INDEX IF NOT EXISTS @queues ON _canary_alerts (check_id, id) WHERE delivered_at IS NULL",
];

/// It is always in the main file, so that a statement and its record commit together.
const MIGRATIONS: &str = "main._canary_migrations";
const MIGRATIONS_TABLE: &str = include_str!("../../../../sql/sqlite/migrations.sql");

const ACCEPTANCES_TABLE: &str = include_str!("../../../../sql/sqlite/acceptances.sql");

fn has_file_of_its_own(location: &Location) -> bool {
    location.is_attached("canary")
}

impl StateTables for Sqlite {
    fn state_prefix(&self, _: &dyn Database, location: &Location) -> String {
        if has_file_of_its_own(location) { "canary._canary_".into() } else { "main._canary_".into() }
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
            db.execute(&statement.replace('@', &self.state_prefix(db, location)), &[])?;
        }
        Ok(())
    }

    fn create_acceptances_table(&self, db: &dyn Database, location: &Location) -> Result<()> {
        db.send(&ACCEPTANCES_TABLE.replace('@', &self.state_prefix(db, location)), &[])
    }

    fn migrations_table(&self, db: &dyn Database) -> Result<Option<String>> {
        Ok(db
            .has_rows(SqlOrigin::Canary, "PRAGMA main.table_info(_canary_migrations)", &[])?
            .then(|| MIGRATIONS.into()))
    }

    fn make_migrations_table(&self, db: &dyn Database) -> Result<String> {
        db.execute(MIGRATIONS_TABLE, &[])?;
        Ok(MIGRATIONS.into())
    }

    fn outbox_queues(&self, db: &dyn Database, location: &Location) -> Result<Option<OutboxQueues>> {
        let schema = if has_file_of_its_own(location) { "canary" } else { "main" };
        let sql = format!("PRAGMA {schema}.index_info(_canary_queues)");
        Ok(db.has_rows(SqlOrigin::Canary, &sql, &[])?.then_some(OutboxQueues::OF_TABLE))
    }

    fn index_outbox(&self, db: &dyn Database, location: &Location) -> Result<()> {
        for statement in OUTBOX_INDEXES {
            match db.execute(&statement.replace('@', &self.state_prefix(db, location)), &[]) {
                // The host's authorizer forbids it. Alerts are delivered all the same.
                Err(error) if error.kind == Kind::Denied => break,
                result => result?,
            };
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

    fn scheduler(&self, _: &dyn Database) -> Result<&'static dyn Scheduler> {
        Err(Error::new(Kind::Unsupported, "SQLite has no scheduler")
            .hint("Use the command `canary watch`, or run SELECT canary_run() from cron."))
    }
}
