//! On SQLite: whether foreign keys are enforced while a script is applied, and refusing to commit a
//! violation that it has added.

use std::collections::BTreeMap;

use super::action::Action;
use super::object::Class;
use super::script::Script;
use crate::base::key_encoding::digest;
use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::Database;
use crate::engine::Transaction;
use crate::sql::quote;
use crate::store::{flag, int, text};

/// A script is one transaction, in which the setting can't change. So it is off throughout if any part
/// would have run with it off: a cascade that is missed can be found and refused, and one too many can't.
#[derive(Default)]
pub struct Enforcement {
    /// `None` leaves the connection as it is.
    pub wanted: Option<bool>,
    /// The engine can't be relied on to keep violations out.
    pub is_unguarded: bool,
}

fn drops_a_table(action: &Action) -> bool {
    matches!(action, Action::Drop { objects, .. } if objects[0].class == Class::Table)
}

impl Enforcement {
    pub fn of(db: &dyn Database, script: &Script) -> Result<Self> {
        if db.dialect() != Dialect::Sqlite {
            return Ok(Self::default());
        }
        let current = db.rows("PRAGMA foreign_keys", &[])?.iter().any(|row| flag(&row[0]));
        let (mut asked, mut lifted, mut writes_off, mut writes_on) = (None, false, false, false);
        for action in script.commands().map(|command| &command.action) {
            let writes = matches!(action, Action::Rows | Action::Opaque(_)) || drops_a_table(action);
            match (action, asked) {
                (Action::ForeignKeys(on), _) => asked = Some(*on),
                (_, Some(false)) => lifted = true,
                (_, Some(true)) => writes_on |= writes,
                (_, None) => writes_off |= writes && !current,
            }
        }
        let wanted = if lifted || writes_off { Some(false) } else { writes_on.then_some(true) };
        let is_open = db.transaction() == Transaction::Open;
        if is_open && current && lifted {
            let message = "the script turns foreign keys off, which SQLite ignores inside a transaction: its DROP would cascade";
            return Err(Error::new(Kind::Unsupported, message)
                .hint("Commit first, and call it outside a transaction."));
        }
        let explicit = script.steps.iter().filter(|step| step.explicit.is_some());
        let rebuilds = explicit.flat_map(|step| &step.commands).any(|command| drops_a_table(&command.action));
        Ok(Self {
            wanted: wanted.filter(|on| !is_open && *on != current),
            is_unguarded: rebuilds || lifted || (writes_off && writes_on),
        })
    }
}

/// Those that were there before a script are not its doing, and must not block it for ever. This
/// counts how many rows point at each missing parent, with a table that has one. A rebuild can change a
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
                    .hint("It was rolled back. With foreign keys off, nothing in the whole script cascades, so apply what relies on that in a call of its own."))
            }
            None => Ok(()),
        }
    }
}
