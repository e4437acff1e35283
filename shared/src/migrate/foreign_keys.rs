//! On SQLite, refuses to commit a foreign-key violation that a script has added. Those that were
//! there before are not the script's doing, and must not block it for ever.

use std::collections::BTreeMap;

use crate::packed::digest;
use crate::sql::quote;
use crate::store::{int, text};
use crate::{Database, Dialect, Error, Kind, Result, Value};

/// How many rows point at each missing parent, with a table that has one. A rebuild can change a
/// child's table and rowid, but not what it points at.
pub struct Violations(BTreeMap<(String, String), (u64, String)>);

impl Violations {
    pub fn find(db: &dyn Database) -> Result<Self> {
        let mut found = BTreeMap::new();
        for table in db.rows("SELECT schema, name FROM pragma_table_list WHERE type = 'table'", &[])? {
            let [schema, name] = [&table[0], &table[1]].map(|name| quote(Dialect::Sqlite, &text(name)));
            let mut add = |key| found.entry(key).or_insert((0, text(&table[1]))).0 += 1;
            let rows = match db.rows(&format!("PRAGMA {schema}.foreign_key_check({name})"), &[]) {
                Err(error) if error.message.starts_with("foreign key mismatch") => {
                    add((error.message, String::new()));
                    continue;
                }
                rows => rows?,
            };
            let keys = if rows.is_empty() {
                Vec::new()
            } else {
                db.rows(&format!("PRAGMA {schema}.foreign_key_list({name})"), &[])?
            };
            for row in rows {
                let columns = keys
                    .iter()
                    .filter(|key| int(&key[0]) == int(&row[3]))
                    .map(|key| quote(Dialect::Sqlite, &text(&key[3])));
                let sql = format!(
                    "SELECT {} FROM {schema}.{name} WHERE _rowid_ = $1",
                    columns.collect::<Vec<_>>().join(", ")
                );
                let values =
                    if row[1] == Value::Null { Vec::new() } else { db.rows(&sql, &row[1..2])?.concat() };
                add((text(&row[2]).to_ascii_lowercase(), digest(&values)));
            }
        }
        Ok(Self(found))
    }

    pub fn refuse_new(&self, db: &dyn Database) -> Result<()> {
        let after = Self::find(db)?.0;
        match after.iter().find(|(key, (count, _))| *count > self.0.get(*key).map_or(0, |before| before.0)) {
            Some(((parent, _), (_, child))) => {
                let message =
                    format!("the script would leave a new foreign-key violation, from {child} to {parent}");
                Err(Error::new(Kind::Assertion, message)
                    .hint("It was rolled back. With foreign keys off, nothing in the whole script cascades."))
            }
            None => Ok(()),
        }
    }
}
