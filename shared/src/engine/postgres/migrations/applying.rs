//! On Postgres: an advisory lock queues the migrations, and each statement locks its own table.

use std::time::Duration;

use serde::Deserialize;

use crate::base::{Dialect, Error, Kind, Result};
use crate::engine::locks::Holder;
use crate::engine::migrations::{Applying, OPEN_CURSOR_HINT, ObjectClass, SchemaStamp, Waits, Work};
use crate::engine::postgres::Postgres;
use crate::engine::{Backend, Database};
use crate::sql::Relation;

/// "canary" in ASCII.
const ADVISORY_LOCK: i64 = 0x6361_6e61_7279;

const UNSAFE_NEW_ENUM_VALUE: &str = "55P04";
const OBJECT_IN_USE: &str = "55006";
const ACTIVE_TRANSACTION: &str = "25001";

impl Applying for Postgres {
    fn take_migration_lock(&self, db: &dyn Database) -> Result<()> {
        #[derive(Deserialize)]
        struct TransactionMode {
            is_read_only: bool,
            keeps_snapshot: bool,
        }
        let sql = "SELECT current_setting('transaction_read_only') = 'on' AS is_read_only,
                          current_setting('transaction_isolation') NOT LIKE 'read%' AS keeps_snapshot";
        let mode: TransactionMode = db.query_one(sql, &[])?;
        if mode.is_read_only {
            return Err(Error::new(Kind::ReadOnly, "the transaction is read-only"));
        }
        if mode.keeps_snapshot {
            let message = "this transaction's snapshot predates the migration lock, \
                           so it could miss a migration that has just finished";
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Apply it after BEGIN ISOLATION LEVEL READ COMMITTED."));
        }
        db.execute("SELECT pg_advisory_xact_lock($1)", &[ADVISORY_LOCK.into()])?;
        Ok(())
    }

    fn longest_safe_wait(&self, db: &dyn Database) -> Result<Option<Duration>> {
        let sql = "SELECT (extract(epoch FROM current_setting('deadlock_timeout')::interval) * 1000)::bigint";
        let patience: u64 = db.query_one(sql, &[])?;
        Ok(Some(Duration::from_millis((patience / 4).max(1))))
    }

    /// A transaction would otherwise keep the view as it first saw it.
    fn is_building_an_index(&self, db: &dyn Database) -> Result<bool> {
        db.execute("SELECT pg_stat_clear_snapshot()", &[])?;
        db.query_one(
            "SELECT EXISTS (SELECT FROM pg_stat_progress_create_index WHERE datname = current_database())",
            &[],
        )
    }

    fn waiting_build(&self, db: &dyn Database, waits: Waits) -> Result<Option<i64>> {
        let sql = "WITH locks AS MATERIALIZED (SELECT * FROM pg_locks)
            SELECT waiter.pid FROM locks AS own JOIN locks AS waiter USING (virtualxid)
            WHERE own.pid = pg_backend_pid() AND own.granted AND NOT waiter.granted
              AND ($1 OR EXISTS (SELECT FROM locks WHERE pid = waiter.pid AND granted AND locktype = 'advisory'
                                 AND (classid::bigint << 32 | objid::bigint) = $2))";
        Ok(db.query(sql, &[(waits == Waits::ForTables).into(), ADVISORY_LOCK.into()])?.pop())
    }

    fn schema_stamp(&self, db: &dyn Database) -> Result<Option<SchemaStamp>> {
        let Backend::Postgres(postgres) = db.backend() else { return Ok(None) };
        let search_path = postgres.session().search_path.as_str();
        Ok(postgres.schema_stamp().map(|stamp| SchemaStamp(vec![stamp.into(), search_path.into()])))
    }

    fn schema_counter(&self, db: &dyn Database) -> Result<Option<SchemaStamp>> {
        self.schema_stamp(db)
    }

    fn is_stamp_reliable(&self, db: &dyn Database) -> bool {
        !db.schema_may_have_moved()
    }

    fn lock_taken_by(&self, work: Work) -> &'static str {
        match work {
            Work::Rows => "ROW EXCLUSIVE",
            Work::Concurrent | Work::Comment | Work::Create(ObjectClass::Validation) => {
                "SHARE UPDATE EXCLUSIVE"
            }
            Work::Create(ObjectClass::Index { .. }) => "SHARE",
            Work::Create(ObjectClass::Trigger | ObjectClass::Constraint { is_foreign_key: true }) => {
                "SHARE ROW EXCLUSIVE"
            }
            Work::Create(ObjectClass::Label) => "EXCLUSIVE",
            Work::Create(ObjectClass::Routine | ObjectClass::RoutineAttributes | ObjectClass::Domain) => {
                "none on a table"
            }
            Work::Create(_) | Work::DropOrRename | Work::Alter => "ACCESS EXCLUSIVE",
            Work::WholeDatabase | Work::Other => "unknown",
        }
    }

    fn may_block_migration(&self, holder: &Holder, uses_table: &dyn Fn(&str) -> bool) -> bool {
        let Some(object) = &holder.object else { return false };
        match Relation::read(Dialect::Postgres, object) {
            Ok(table) => uses_table(&table.name),
            Err(_) => *object == format!("advisory lock {ADVISORY_LOCK}"),
        }
    }

    fn migration_hint(&self, error: &Error) -> Option<&'static str> {
        match error.sqlstate() {
            // The server's own hint, to commit first, can't be followed inside a script.
            UNSAFE_NEW_ENUM_VALUE => {
                Some("The script is one transaction. Add the value in a call of its own, before this one.")
            }
            _ if error.hint.is_some() => None,
            OBJECT_IN_USE => Some(OPEN_CURSOR_HINT),
            ACTIVE_TRANSACTION => Some("A function always has a transaction. Run that statement by itself."),
            _ => None,
        }
    }

    fn restoring_statement(&self, _: &dyn Database, setting: &str) -> Result<Option<String>> {
        Err(Error::new(Kind::BadSql, format!("only SQLite has PRAGMA {setting}")))
    }
}
