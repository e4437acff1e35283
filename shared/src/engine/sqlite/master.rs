//! On SQLite: finding an object in `sqlite_master`.
//!
//! That table has no index, so each search reads all of it. After a few searches it is read whole, once.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use crate::base::{Dialect, Error, Kind, Result, Value};
use crate::engine::sqlite::schema::MasterKind;
use crate::engine::{Database, Row, SqlOrigin};
use crate::sql::quote;

/// Reading the whole table costs about as much as this many searches.
const SEARCHES_BEFORE_READING_ALL: usize = 6;

/// What has been read of each schema's table. Make a new one when a schema changes.
#[derive(Default)]
pub struct Master {
    searches: Cell<usize>,
    read_whole: RefCell<Vec<Listing>>,
}

struct Listing {
    schema: String,
    /// Each entry is under its own name, and under that of its table.
    by_name: HashMap<String, Vec<Rc<Entry>>>,
}

/// A row of `sqlite_master`. The names are in lower case.
pub struct Entry {
    pub kind: MasterKind,
    pub name: String,
    pub table: String,
    sql: Value,
}

impl Entry {
    /// Its CREATE statement. The index behind a constraint has none.
    pub fn sql(&self) -> Result<Option<&str>> {
        match &self.sql {
            Value::Null => Ok(None),
            Value::Text(sql) => Ok(Some(sql)),
            _ => Err(Error::new(Kind::BadResult, format!("the definition of {} isn't UTF-8", self.name))),
        }
    }
}

impl Master {
    /// The objects of this name, and the indexes and triggers on a table of this name, oldest first.
    pub fn about(&self, db: &dyn Database, schema: &str, name: &str) -> Result<Vec<Rc<Entry>>> {
        self.searches.set(self.searches.get() + 1);
        if self.searches.get() <= SEARCHES_BEFORE_READING_ALL {
            let filter = "WHERE name = $1 COLLATE NOCASE OR tbl_name = $1 COLLATE NOCASE";
            return entries(db, schema, filter, &[name.into()]);
        }
        let mut listings = self.read_whole.borrow_mut();
        let place = match listings.iter().position(|listing| listing.schema == schema) {
            Some(place) => place,
            None => {
                listings.push(Listing::read(db, schema)?);
                listings.len() - 1
            }
        };
        Ok(listings[place].by_name.get(name).cloned().unwrap_or_default())
    }
}

impl Listing {
    fn read(db: &dyn Database, schema: &str) -> Result<Self> {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for entry in entries(db, schema, "", &[])? {
            if entry.table != entry.name {
                by_name.entry(entry.table.clone()).or_default().push(entry.clone());
            }
            by_name.entry(entry.name.clone()).or_default().push(entry);
        }
        Ok(Self { schema: schema.into(), by_name })
    }
}

fn entries(db: &dyn Database, schema: &str, filter: &str, params: &[Value]) -> Result<Vec<Rc<Entry>>> {
    let schema = quote(Dialect::Sqlite, schema);
    let sql = format!("SELECT type, name, tbl_name, sql FROM {schema}.sqlite_master {filter}");
    let mut entries = Vec::new();
    db.run(SqlOrigin::Canary, &sql, params, &mut |row: &dyn Row| {
        // SQLite stores any bytes for a name.
        let word =
            |column| row.get(column).map(|value| value.text().unwrap_or_default().to_ascii_lowercase());
        let Some(kind) = MasterKind::named(&word(0)?) else {
            return Err(Error::new(Kind::Corrupt, "sqlite_master has a row of an unknown type"));
        };
        entries.push(Rc::new(Entry { kind, name: word(1)?, table: word(2)?, sql: row.get(3)? }));
        Ok(())
    })?;
    Ok(entries)
}
