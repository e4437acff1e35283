//! What differs between the engines in reading and clearing what a tracked check's triggers have noted.
//!
//! Each such check has three tables. `noted` has the notes of the writes that no cycle has seen, `kept` the keys
//! that the last cycle found violated, and `state` one row, which says when those two can be trusted.

use serde::Deserialize;

use super::triggers::Guard;
use super::{Database, Row, Sandbox};
use crate::base::{Result, Value};
use crate::sql::slices::Slicing;

/// The most notes that one check holds while no cycle clears them.
pub const MOST_NOTES: usize = 100_000;

/// The columns of `state` that both engines have.
pub const STATE_COLUMNS: &str = "generation bigint NOT NULL DEFAULT 0, fingerprint text, doubt text, full_at bigint, budget bigint NOT NULL DEFAULT 0";

/// The row of `state`, and how things stand now.
#[derive(Deserialize)]
pub struct TrackingState {
    /// Each clearing adds one.
    pub generation: i64,
    /// That of the check and the schema, as the last cycle had them. `None` before the first.
    pub fingerprint: Option<String>,
    /// Why the last cycle left the next evaluation to be full, if it did.
    pub doubt: Option<String>,
    /// When a cycle last judged in full, in microseconds.
    pub full_at: Option<i64>,
    /// The most keys that are worth rechecking.
    pub budget: usize,
    pub notes: usize,
    /// No writer has come near the notes since the last clearing, not even one that rolled back.
    pub is_untouched: bool,
    /// Each write since the last cycle has its notes.
    pub is_complete: bool,
    /// It changes with the definition of anything that the check reads, or of its triggers, and with any
    /// setting of the session that may decide what it finds.
    pub schema_stamp: String,
}

/// A slice's key, in a form that only its engine reads.
pub type SliceKey = Vec<Value>;

/// What a snapshot has, likewise.
#[derive(Deserialize)]
pub struct SeenNotes {
    pub notes: Value,
    /// On Postgres: the snapshot itself.
    pub snapshot: Value,
}

/// It is given the place of a slice among the keys, and a row of that slice.
pub type SliceSink<'a> = &'a mut dyn FnMut(usize, &dyn Row) -> Result<()>;

/// Call those that take a sandbox inside it. In their SQL, the row `canary_key` has a key, in the fields of hop 0.
pub trait Notes {
    /// One of the guard's tables, as SQL.
    fn tracking_table(&self, db: &dyn Database, guard: &Guard, part: &str) -> String;

    /// It is an error if, just now, the notes might not speak for all that a query can see.
    fn tracking_state(&self, sandbox: &Sandbox, guard: &Guard) -> Result<TrackingState>;

    fn seen_notes(&self, sandbox: &Sandbox, guard: &Guard) -> Result<SeenNotes>;

    /// Until the sandbox is left, queries go by their indexes, whatever the statistics say.
    fn prefer_indexes(&self, db: &dyn Database) -> Result<()>;

    /// SQL for the number of violations in the key's slice.
    fn count_in_slice(&self, slicing: &Slicing) -> String;

    /// A select list for the key, which [`Self::read_key`] reads.
    fn select_key(&self, db: &dyn Database, guard: &Guard) -> String;

    /// `None` if the engine would not get the same key back.
    fn read_key(&self, selected: &[Value]) -> Option<SliceKey>;

    /// Runs a query that is sliced like the guard's for each key in turn.
    fn run_in_slices(
        &self,
        sandbox: &Sandbox,
        guard: &Guard,
        sliced: &Slicing,
        keys: &[SliceKey],
        sink: SliceSink,
    ) -> Result<()>;

    /// Adds keys to `kept`. Call it inside a write.
    fn keep(&self, db: &dyn Database, guard: &Guard, keys: &[SliceKey]) -> Result<()>;

    /// Deletes those notes and no others, after an evaluation of the snapshot that saw them. Call it inside a write.
    fn clear_notes(&self, db: &dyn Database, guard: &Guard, seen: &SeenNotes, was_full: bool) -> Result<()>;
}
