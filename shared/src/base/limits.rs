//! Bounds on input and memory. We run inside someone else's server, so past a bound the answer is a
//! quick error that names it.

use crate::base::{Error, Kind, Result};

const MIB: usize = 1 << 20;

pub struct Limit {
    pub max: usize,
    name: &'static str,
}

pub const PACK: Limit = Limit { max: 16 * MIB, name: "16 MiB" };
pub const OPTIONS: Limit = Limit { max: 64 * MIB, name: "64 MiB" };
pub const MEMORY: Limit = Limit { max: 64 * MIB, name: "64 MiB" };
pub const CHECKS: Limit = Limit { max: 10_000, name: "10,000 checks" };
pub const JSON_DEPTH: Limit = Limit { max: 128, name: "128 levels of JSON nesting" };
pub const SQL_DEPTH: Limit = Limit { max: 1000, name: "1,000 levels of SQL nesting" };
pub const COLUMNS: Limit = Limit { max: 64, name: "64 columns" };
pub const SAMPLE: Limit = Limit { max: 10_000, name: "10,000 sampled violations" };
pub const FINDINGS: Limit = Limit { max: 1024 * MIB, name: "1 GiB" };
pub const NAME: Limit = Limit { max: 200, name: "200 bytes" };

/// The grammar builds no taller tree, which leaves room for the deepest expression that SQLite takes.
/// SQL that needs one is not understood, and so still runs in full.
pub const GRAMMAR_DEPTH: usize = 2500;

/// Evidence values are cut at this many bytes.
pub const EVIDENCE_BYTES: usize = 1024;

impl Limit {
    pub fn check(&self, amount: usize, what: &str) -> Result<()> {
        if amount > self.max {
            return Err(Error::new(Kind::Limit, format!("{what} is past the limit of {}", self.name)));
        }
        Ok(())
    }
}

/// Runs one level of a recursion, on a new stack if little of the present one is left. As with
/// [`deeply`], it must not use the database.
pub fn recurse<T>(level: impl FnOnce() -> T) -> T {
    const NEEDED: usize = if cfg!(debug_assertions) { 128 << 10 } else { 32 << 10 };
    stacker::maybe_grow(NEEDED, MIB, level)
}

/// Runs a recursion whose depth is bounded, but by more than a small host thread's stack can hold; then
/// it gets a stack of its own. It must not use the database, whose callbacks expect the host's.
pub fn deeply<T>(work: impl FnOnce() -> T) -> T {
    const NEEDED: usize = if cfg!(debug_assertions) { 2 * MIB } else { MIB / 2 };
    stacker::maybe_grow(NEEDED, 2 * NEEDED, work)
}
