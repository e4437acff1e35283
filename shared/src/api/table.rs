//! What a call gives its adapter: rows that can be read one at a time, and from the start again.

use std::rc::Rc;

use crate::base::packed::{put_values, take_values};
use crate::base::spool::Spool;
use crate::base::{Error, Result, Value};
use crate::engine::Database;

/// It needs no `Database`. On Postgres it must be used up before the function returns.
pub struct Table(Source);

enum Source {
    Listed(Rc<Vec<Vec<Value>>>),
    Streamed(Box<dyn Fn() -> TableRows>),
}

pub type TableRows = Box<dyn Iterator<Item = Result<Vec<Value>>>>;

/// Takes each row of a table that is being made.
pub(super) type AddRow<'a> = &'a mut dyn FnMut(Vec<Value>) -> Result<()>;

impl Table {
    pub(super) fn streamed(start: impl Fn() -> TableRows + 'static) -> Self {
        Self(Source::Streamed(Box::new(start)))
    }

    /// For rows that may be too many to hold.
    pub(super) fn spooled(db: &dyn Database, fill: &dyn Fn(AddRow) -> Result<()>) -> Result<Self> {
        let spool = Spool::new(db.temporary_file());
        let mut record = Vec::new();
        fill(&mut |row| {
            record.clear();
            put_values(&row, &mut record);
            spool.push(&record)
        })?;
        Ok(Self::streamed(move || {
            let mut reader = spool.read(0..spool.end());
            Box::new(std::iter::from_fn(move || {
                let record = reader.next_record().transpose()?;
                Some(record.map(|mut record| take_values(&mut record)))
            }))
        }))
    }

    pub fn rows(&self) -> TableRows {
        match &self.0 {
            Source::Listed(rows) => {
                let rows = rows.clone();
                Box::new((0..rows.len()).map(move |index| Ok(rows[index].clone())))
            }
            Source::Streamed(start) => start(),
        }
    }

    /// A scalar's result, which is one row of one value.
    pub fn into_scalar(self) -> Result<Value> {
        let value = match self.0 {
            Source::Listed(rows) => Rc::unwrap_or_clone(rows).pop().and_then(|mut row| row.pop()),
            Source::Streamed(_) => None,
        };
        value.ok_or_else(|| Error::internal("the call is no scalar"))
    }
}

impl From<Vec<Vec<Value>>> for Table {
    fn from(rows: Vec<Vec<Value>>) -> Self {
        Self(Source::Listed(Rc::new(rows)))
    }
}
