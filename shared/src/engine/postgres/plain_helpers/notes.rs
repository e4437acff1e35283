//! Reads back what the thorough forms have noted. The notes come with the rows, since a connection that
//! asks ahead may run a second statement apart from the first.

use std::collections::BTreeSet;

use super::forms::Computed;
use super::held::HeldRows;
use crate::base::time::OddTimes;
use crate::base::{Error, Result, Value};
use crate::engine::{Database, Row, Sink};

/// They come before the query's own.
const NOTE_COLUMNS: usize = 4;

/// The count has run the whole query by the time that the settings are read. There is always a row, but
/// it has the query's own values only if the query has asked for nothing.
pub fn with_notes(query: &str) -> String {
    format!(
        "WITH canary_found AS MATERIALIZED (\n{query}\n)
         SELECT * FROM (SELECT pg_catalog.count(*) AS count,
                               pg_catalog.current_setting('canary.odd_times')::pg_catalog.int4 AS odd_times,
                               pg_catalog.current_setting('canary.patterns') AS patterns,
                               pg_catalog.current_setting('canary.paths') AS paths
                        FROM canary_found OFFSET 0) AS notes
         LEFT JOIN canary_found ON pg_catalog.concat(notes.patterns, notes.paths) OPERATOR(pg_catalog.=) ''"
    )
}

/// The result of [`with_notes`].
pub struct NotedRows {
    pub rows: HeldRows,
    pub odd_times: OddTimes,
    /// The patterns and paths that had no translation. If there are any, the rows are worthless.
    pub asked: Computed,
}

impl NotedRows {
    pub fn new(db: &dyn Database) -> Self {
        Self { rows: HeldRows::new(db), odd_times: OddTimes::NONE, asked: Computed::default() }
    }
}

impl Sink for NotedRows {
    fn columns(&mut self, mut names: Vec<String>) -> Result<()> {
        self.rows.columns(names.split_off(NOTE_COLUMNS))
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        let mut values = row.values()?;
        let own = values.split_off(NOTE_COLUMNS);
        let [Value::Int(count), Value::Int(odd_times), Value::Text(patterns), Value::Text(paths)] =
            &values[..]
        else {
            return Err(Error::internal("the helpers' notes have the wrong types"));
        };
        self.odd_times = OddTimes(*odd_times as u8);
        self.asked = Computed { patterns: listed(patterns)?, paths: listed(paths)? };
        if *count == 0 { Ok(()) } else { self.rows.row(&own) }
    }
}

/// A note has strings in JSON, each with a comma after it.
fn listed(note: &str) -> Result<BTreeSet<String>> {
    serde_json::from_str(&format!("[{}]", note.trim_end_matches(','))).map_err(Error::internal)
}
