//! An INSERT's list of VALUES, as its probe gives it to the engine. A long one is asked about in
//! batches, since parsing takes an engine a hundred times the memory of the text. That changes no
//! answer: a probe asks about each row by itself.

use crate::base::{Dialect, Result};
use crate::engine::migrations::TargetColumn;
use crate::engine::{self, Language};
use crate::sql::listed_rows;

/// Stands for the list in a probe's SQL, which can have no NUL of its own.
pub const PLACEHOLDER: &str = "\0";

/// A batch ends with the row that brings its SQL to this size.
const BATCH_BYTES: usize = 128 << 10;

pub struct Seed {
    pub dialect: Dialect,
    /// The column for each value of a row.
    pub columns: Vec<TargetColumn>,
    pub rows: Vec<SeedRow>,
    /// Each row gets one more value: its place in the list.
    pub is_numbered: bool,
}

/// A row that the statement's tree has.
pub struct SeedRow {
    pub values: Vec<SeedValue>,
    /// The text up to the next such row. Each value in it is a constant, or is written as this row's is.
    pub following: String,
}

pub struct SeedValue {
    pub written: String,
    /// As the probe has it.
    pub sql: String,
}

impl Seed {
    pub fn is_long(&self) -> bool {
        let size_of_row = |row: &SeedRow| {
            row.following.len() + row.values.iter().map(|value| value.written.len()).sum::<usize>()
        };
        self.rows.iter().map(size_of_row).sum::<usize>() > BATCH_BYTES / 8
    }

    /// The SQL with the whole list in it.
    pub fn fill(&self, sql: &str) -> Result<String> {
        let mut filled = String::new();
        self.any_batch_of(usize::MAX, &mut |list| {
            filled = sql.replace(PLACEHOLDER, list);
            Ok(true)
        })?;
        Ok(filled)
    }

    /// Whether `finds` says so of the SQL with some batch in it.
    pub fn any_batch(&self, sql: &str, finds: &dyn Fn(&str) -> Result<bool>) -> Result<bool> {
        self.any_batch_of(BATCH_BYTES, &mut |list| finds(&sql.replace(PLACEHOLDER, list)))
    }

    fn any_batch_of(&self, size: usize, finds: &mut dyn FnMut(&str) -> Result<bool>) -> Result<bool> {
        let engine = engine::of(self.dialect);
        let mut list = String::new();
        let mut is_found = false;
        let mut place = 0;
        for model in &self.rows {
            let mut add = |row: &[&str]| {
                if !is_found {
                    self.write_row(engine, row, model, place, &mut list);
                    place += 1;
                    if list.len() >= size {
                        is_found = finds(&std::mem::take(&mut list))?;
                    }
                }
                Ok(())
            };
            add(&model.values.iter().map(|value| value.written.as_str()).collect::<Vec<_>>())?;
            listed_rows::for_each(self.dialect, &model.following, &mut add)?;
        }
        Ok(is_found || (!list.is_empty() && finds(&list)?))
    }

    fn write_row(
        &self,
        engine: &dyn Language,
        row: &[&str],
        model: &SeedRow,
        place: usize,
        list: &mut String,
    ) {
        list.push_str(if list.is_empty() { "VALUES (" } else { ", (" });
        for (position, (written, known)) in row.iter().zip(&model.values).enumerate() {
            if position > 0 {
                list.push_str(", ");
            }
            match self.columns.get(position) {
                _ if *written == known.written => list.push_str(&known.sql),
                Some(column) => list.push_str(&engine.typed_for(column, written)),
                None => list.push_str(written),
            }
        }
        if self.is_numbered {
            list.push_str(", ");
            list.push_str(&place.to_string());
        }
        list.push(')');
    }
}
