//! Putting a script's settings in force, never for longer than the transaction.

use crate::base::{Result, Value};
use crate::engine::{Database, Row, SqlOrigin, search_path};
use crate::sql::write::array_text;

/// A NULL stands for the session's default. A `lock_timeout` may only shorten the wait: the last
/// column puts back what it was, if it doesn't.
const CHANGE: &str = "
    SELECT name, previous, CASE WHEN name = 'lock_timeout' THEN
        CASE WHEN made::interval NOT BETWEEN '1ms' AND previous::interval THEN set_config(name, previous, true) END
    END
    FROM (SELECT name, current_setting(name, true) AS previous, set_config(name, value, true) AS made
          FROM unnest($1::text[], $2::text[]) AS wanted (name, value) OFFSET 0) AS changed";

const RESTORE: &str =
    "SELECT set_config(name, value, true) FROM unnest($1::text[], $2::text[]) AS former (name, value)";

#[derive(Default)]
pub struct SettingValues {
    names: Vec<Value>,
    values: Vec<Value>,
}

impl SettingValues {
    /// `None` is the session's default.
    pub fn add(&mut self, name: &str, value: Option<&str>) {
        self.names.push(name.into());
        self.values.push(value.into());
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// They hold until the scope that is open is rolled back.
    pub fn set(&self, db: &dyn Database) -> Result<()> {
        if self.is_empty() { Ok(()) } else { db.send(CHANGE, &self.as_arrays()) }
    }

    /// Returns what they were.
    fn exchange(&self, db: &dyn Database) -> Result<Self> {
        let mut former = Self::default();
        if !self.is_empty() {
            db.run(SqlOrigin::Canary, CHANGE, &self.as_arrays(), &mut |row: &dyn Row| {
                former.names.push(row.get(0)?);
                former.values.push(row.get(1)?);
                Ok(())
            })?;
        }
        Ok(former)
    }

    /// If `body` fails, the rollback that must follow puts them back.
    pub fn around(&self, db: &dyn Database, body: &mut dyn FnMut() -> Result<u64>) -> Result<u64> {
        let former = self.exchange(db)?;
        let changes = body()?;
        if !former.is_empty() {
            db.send(RESTORE, &former.as_arrays())?;
        }
        Ok(changes)
    }

    fn as_arrays(&self) -> [Value; 2] {
        [array_text(&self.names).into(), array_text(&self.values).into()]
    }
}

/// The path that statements run under once the script has set it to `value`, or has reset it.
pub fn search_path_for(db: &dyn Database, value: Option<&str>) -> Result<String> {
    let setting = match value {
        Some(value) => value.into(),
        None => {
            db.query_one::<String>("SELECT reset_val FROM pg_settings WHERE name = 'search_path'", &[])?
        }
    };
    search_path::set_by_script(db, setting)
}
