//! The result of an attempt, held back until it is known to be the last.

use crate::base::Result;
use crate::base::packed::{put_values, take_values};
use crate::base::spool::Spool;
use crate::engine::{Database, Row, Sink};

pub struct HeldRows {
    columns: Vec<String>,
    rows: Spool,
    record: Vec<u8>,
}

impl HeldRows {
    pub fn new(db: &dyn Database) -> Self {
        Self { columns: Vec::new(), rows: Spool::new(db.temporary_file()), record: Vec::new() }
    }

    pub fn pass_on(self, sink: &mut dyn Sink) -> Result<()> {
        sink.columns(self.columns)?;
        let mut reader = self.rows.read(0..self.rows.end());
        while let Some(mut record) = reader.next_record()? {
            sink.row(&take_values(&mut record))?;
        }
        Ok(())
    }
}

impl Sink for HeldRows {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.columns = names;
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self.record.clear();
        put_values(&row.values()?, &mut self.record);
        self.rows.push(&self.record)
    }
}
