//! From a changed row to the keys of its slices, at once or by way of a note.
//!
//! A note's `hop` is 0 if it has a slice's key. Otherwise that is the number of a route, and the note has the
//! values by which that route joins.

use super::{Route, Slicing};

/// How some values of a route's columns lead to the keys of their slices.
pub struct Lookup {
    /// Each column of the key.
    pub values: Vec<String>,
    /// Empty if the values are the key.
    pub tables: Vec<String>,
    pub conditions: Vec<String>,
    pub finds_one_at_most: bool,
}

impl Slicing {
    /// It applies none of the query's filters.
    pub fn lookup(&self, route: &Route, values: Vec<String>) -> Lookup {
        let mut lookup =
            Lookup { values, tables: Vec::new(), conditions: Vec::new(), finds_one_at_most: true };
        let mut route = route;
        while let Some(hop) = &route.via {
            route = &self.routes[hop.route];
            let alias = format!("canary_t{}", hop.route);
            lookup.tables.push(format!("{} AS {alias}", route.table.relation.sql(self.dialect)));
            let theirs = self.columns_of(&alias, &route.table, &hop.columns);
            lookup
                .conditions
                .extend(theirs.iter().zip(&lookup.values).map(|(theirs, own)| format!("{theirs} = {own}")));
            lookup.finds_one_at_most &= route.table.is_unique_by(&hop.columns);
            lookup.values = self.columns_of(&alias, &route.table, &route.columns);
        }
        lookup
    }

    /// The hop of the notes that a route's rows make.
    pub fn hop_of(&self, route: usize) -> usize {
        if self.routes[route].via.is_some() { route } else { 0 }
    }

    /// The routes that have a hop, the farthest first.
    pub fn hops(&self) -> impl Iterator<Item = usize> {
        (1..self.routes.len()).rev().filter(|route| self.hop_of(*route) > 0)
    }

    /// The fields in which a note of this hop has its values.
    pub fn fields(&self, hop: usize) -> Vec<String> {
        (0..self.routes[hop].columns.len()).map(|place| format!("v{hop}_{place}")).collect()
    }

    /// A query for each key that the table `kept` has, or that the table `noted` leads to, once.
    ///
    /// A hop is followed through the rows as they are now. If one on the way has changed since the note was
    /// made, that row has a note of its own for the key that it left.
    pub fn suspects(&self, kept: &str, noted: &str) -> String {
        let key = self.fields(0).join(", ");
        let mut selects =
            vec![format!("SELECT {key} FROM {kept}"), format!("SELECT {key} FROM {noted} WHERE hop = 0")];
        for hop in self.hops() {
            let fields = self.fields(hop);
            let notes = format!(
                "(SELECT DISTINCT {} FROM {noted} WHERE hop = {hop}) AS canary_note",
                fields.join(", ")
            );
            let values = fields.iter().map(|field| format!("canary_note.{field}")).collect();
            let Lookup { values, tables, conditions, .. } = self.lookup(&self.routes[hop], values);
            selects.push(format!(
                "SELECT {} FROM {notes} CROSS JOIN {} WHERE {}",
                values.join(", "),
                tables.join(" CROSS JOIN "),
                conditions.join(" AND ")
            ));
        }
        selects.join("\nUNION ")
    }
}
