//! On SQLite: the write lock is the migration's lock, and each file counts its schema's changes.

use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::base::{Dialect, Error, Result, Value};
use crate::engine::locks::Holder;
use crate::engine::migrations::{Applying, OPEN_CURSOR_HINT, SchemaStamp, Waits, Work};
use crate::engine::sqlite::Sqlite;
use crate::engine::sqlite::relations::attached_files;
use crate::engine::{Database, Row, SqlOrigin};
use crate::sql::quote;

const SQLITE_LOCKED: i32 = 6;

impl Applying for Sqlite {
    /// The write scope has taken it already.
    fn take_migration_lock(&self, _: &dyn Database) -> Result<()> {
        Ok(())
    }

    fn longest_safe_wait(&self, _: &dyn Database) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// A build holds the write lock, and waits for no reader.
    fn is_building_an_index(&self, _: &dyn Database) -> Result<bool> {
        Ok(false)
    }

    fn waiting_build(&self, _: &dyn Database, _: Waits) -> Result<Option<i64>> {
        Ok(None)
    }

    /// It is a digest of the definitions themselves, so it can be compared with another connection's.
    /// A counter could also stand at the same number for another schema, after a rollback or a restore.
    fn schema_stamp(&self, db: &dyn Database) -> Result<Option<SchemaStamp>> {
        let mut stamp: Vec<Value> = vec![db.query_one("PRAGMA foreign_keys", &[])?];
        for file in attached_files(db)? {
            let schema = quote(Dialect::Sqlite, &file.schema);
            let sql = format!("SELECT CAST(sql AS BLOB) FROM {schema}.sqlite_master");
            let mut digest = Sha256::new();
            db.run(SqlOrigin::Canary, &sql, &[], &mut |row: &dyn Row| {
                if let Value::Blob(definition) = row.get(0)? {
                    digest.update(definition);
                    digest.update([0]);
                }
                Ok(())
            })?;
            stamp.extend([Value::Blob(digest.finalize().to_vec()), file.schema.into(), file.path.into()]);
        }
        Ok(Some(SchemaStamp(stamp)))
    }

    fn schema_counter(&self, db: &dyn Database) -> Result<Option<SchemaStamp>> {
        let mut counters = Vec::new();
        for file in attached_files(db)? {
            let version = format!("PRAGMA {}.schema_version", quote(Dialect::Sqlite, &file.schema));
            counters.push(db.query_one(&version, &[])?);
        }
        Ok(Some(SchemaStamp(counters)))
    }

    fn is_stamp_reliable(&self, _: &dyn Database) -> bool {
        true
    }

    fn lock_taken_by(&self, work: Work) -> &'static str {
        match work {
            Work::WholeDatabase => "exclusive",
            _ => "write",
        }
    }

    /// Locks are on whole files.
    fn may_block_migration(&self, _: &Holder, _: &dyn Fn(&str) -> bool) -> bool {
        true
    }

    fn migration_hint(&self, error: &Error) -> Option<&'static str> {
        let is_locked = error.sqlite_code() & 0xff == SQLITE_LOCKED;
        (is_locked && error.hint.is_none()).then_some(OPEN_CURSOR_HINT)
    }

    fn restoring_statement(&self, db: &dyn Database, setting: &str) -> Result<Option<String>> {
        // Turning this one off would forget the violations that it has deferred. COMMIT resets it.
        if setting == "defer_foreign_keys" {
            return Ok(None);
        }
        let value: i64 = db.query_one(&format!("PRAGMA {setting}"), &[])?;
        // RESET also reads the schema again, so that the connection sees what was written into it.
        if setting == "writable_schema" && value == 0 {
            return Ok(Some("PRAGMA writable_schema = RESET".into()));
        }
        Ok(Some(format!("PRAGMA {setting} = {value}")))
    }
}
