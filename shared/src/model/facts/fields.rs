//! Which field of a JSON row is which declared column. Names match in any letter case.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::base::json::Map;
use crate::engine::check_sql::ColumnType;

/// Matches the rows of one fact to its columns, and remembers which columns it has met.
pub struct FieldMatcher<'a> {
    columns: &'a Map<ColumnType>,
    /// By the name in lower case.
    positions: BTreeMap<String, usize>,
    is_met: Vec<bool>,
}

/// Why a row can't be taken for one of the fact's.
pub enum Misfit<'a> {
    /// It has fields, and none is declared: it would be read as NULLs that nobody meant.
    Foreign,
    /// It has this column in two spellings, of which neither is the declared one.
    Twice(&'a str),
}

impl<'a> FieldMatcher<'a> {
    pub fn new(columns: &'a Map<ColumnType>) -> Self {
        let mut positions = BTreeMap::new();
        for (position, column) in columns.keys().enumerate() {
            positions.insert(column.to_ascii_lowercase(), position);
        }
        Self { columns, positions, is_met: vec![false; columns.len()] }
    }

    /// The field of each column. A field that is spelt as declared wins over other spellings.
    pub fn arrange<'j>(
        &mut self,
        fields: &Map<&'j RawValue>,
    ) -> Result<Vec<Option<&'j RawValue>>, Misfit<'a>> {
        let exact: Vec<_> = self.columns.keys().map(|column| fields.get(column).copied()).collect();
        let mut arranged = exact.clone();
        for (field, json) in fields.iter().filter(|(field, _)| !self.columns.contains_key(*field)) {
            let Some(&position) = self.positions.get(&field.to_ascii_lowercase()) else { continue };
            if exact[position].is_none() && arranged[position].replace(json).is_some() {
                return Err(Misfit::Twice(self.columns.keys().nth(position).map_or("", String::as_str)));
            }
        }
        if !fields.is_empty() && arranged.iter().all(Option::is_none) {
            return Err(Misfit::Foreign);
        }
        for (is_met, field) in self.is_met.iter_mut().zip(&arranged) {
            *is_met |= field.is_some();
        }
        Ok(arranged)
    }

    /// The columns that no row has had so far.
    pub fn absent_columns(&self) -> Vec<String> {
        let absent = self.columns.keys().zip(&self.is_met).filter(|(_, is_met)| !**is_met);
        absent.map(|(column, _)| column.clone()).collect()
    }
}

/// The declared columns, for a message.
pub fn listed(columns: &Map<ColumnType>) -> String {
    let names: Vec<_> = columns.keys().map(String::as_str).collect();
    names.join(", ")
}
