//! Writes a sliced query.

use super::{Slicing, Table};
use crate::sql::quote;

/// The alias under which a query has the key's columns, as `c0`, `c1` and so on.
pub const FOUND: &str = "canary_found";

#[derive(Clone)]
pub enum Piece {
    Text(String),
    /// A SELECT of this occurrence's slice.
    Slice(usize),
    /// This occurrence's columns, each after a comma.
    GroupedColumns(usize),
}

pub struct Template {
    pub pieces: Vec<Piece>,
    pub occurrences: Vec<Placed>,
    /// How many columns the query has.
    pub width: usize,
    pub key_places: Vec<usize>,
}

/// One place in which the query reads a table.
pub struct Placed {
    pub route: usize,
    pub needs_cutting: bool,
    pub alias: String,
    /// Those that are read.
    pub columns: Vec<usize>,
}

/// Gives the condition that a column, as SQL, has the value of this place of the slice's key.
pub type SliceWriter<'a> = &'a dyn Fn(&str, usize) -> String;

impl Slicing {
    /// What follows FROM in a query with a row for each violation: those of one slice, or else all. It ends
    /// in a WHERE clause.
    pub fn violations(&self, slice: Option<SliceWriter>) -> String {
        let Template { pieces, width, key_places, .. } = &self.template;
        let mut query = String::new();
        for piece in pieces {
            match piece {
                Piece::Text(text) => query += text,
                Piece::Slice(occurrence) => query += &self.select_slice(*occurrence, slice),
                Piece::GroupedColumns(occurrence) => query += &self.grouped_columns(*occurrence),
            }
        }
        let all: Vec<_> = (0..*width).map(|place| format!("r{place}")).collect();
        let key: Vec<_> =
            key_places.iter().enumerate().map(|(place, at)| format!("r{at} AS c{place}")).collect();
        // Rows of other keys may have been judged on a part of their slices.
        let filter = slice.map_or("1 = 1".into(), |has_value| {
            let conditions = self
                .slice_key
                .iter()
                .enumerate()
                .map(|(place, column)| has_value(&format!("{FOUND}.c{column}"), place));
            conditions.collect::<Vec<_>>().join(" AND ")
        });
        format!(
            "(WITH canary_query({}) AS (\n{}\n) SELECT {} FROM canary_query) AS {FOUND} WHERE {filter}",
            all.join(", "),
            query.trim(),
            key.join(", ")
        )
    }

    /// `c0`, `c1` and so on, as [`Self::violations`] has them.
    pub fn found_columns(&self) -> Vec<String> {
        (0..self.key.len()).map(|place| format!("{FOUND}.c{place}")).collect()
    }

    /// Some of a table's columns, as SQL for the row of this name.
    pub fn columns_of(&self, row: &str, table: &Table, columns: &[usize]) -> Vec<String> {
        table.names(columns).into_iter().map(|name| format!("{row}.{}", quote(self.dialect, name))).collect()
    }

    /// Each column keeps its name, so that the query goes on if the table's own is changed.
    fn select_slice(&self, occurrence: usize, slice: Option<SliceWriter>) -> String {
        let Placed { route, needs_cutting, columns, .. } = &self.template.occurrences[occurrence];
        let table = &self.routes[*route].table;
        let values = self.columns_of(&format!("canary_t{route}"), table, columns);
        let named = values
            .iter()
            .zip(table.names(columns))
            .map(|(value, name)| format!("{value} AS {}", quote(self.dialect, name)));
        format!(
            "SELECT {} FROM {}",
            named.collect::<Vec<_>>().join(", "),
            self.rows_of(*route, slice.filter(|_| *needs_cutting))
        )
    }

    /// What follows FROM in a query for a route's slice.
    fn rows_of(&self, index: usize, slice: Option<SliceWriter>) -> String {
        let route = &self.routes[index];
        let alias = format!("canary_t{index}");
        let table = format!("{} AS {alias}", route.table.relation.sql(self.dialect));
        let Some(has_value) = slice else { return table };
        let own = self.columns_of(&alias, &route.table, &route.columns);
        let Some(hop) = &route.via else {
            let conditions: Vec<_> =
                own.iter().enumerate().map(|(place, column)| has_value(column, place)).collect();
            return format!("{table} WHERE {}", conditions.join(" AND "));
        };
        let theirs =
            self.columns_of(&format!("canary_t{}", hop.route), &self.routes[hop.route].table, &hop.columns);
        format!(
            "{table} WHERE ({}) IN (SELECT {} FROM {})",
            own.join(", "),
            theirs.join(", "),
            self.rows_of(hop.route, slice)
        )
    }

    fn grouped_columns(&self, occurrence: usize) -> String {
        let Placed { route, alias, columns, .. } = &self.template.occurrences[occurrence];
        let table = &self.routes[*route].table;
        let mut columns = columns.clone();
        columns.retain(|column| table.columns[*column].can_be_grouped && !table.primary_key.contains(column));
        self.columns_of(&quote(self.dialect, alias), table, &columns)
            .iter()
            .map(|column| format!(", {column}"))
            .collect()
    }
}
