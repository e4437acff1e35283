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
pub const KEPT_VIOLATIONS: Limit = Limit { max: 256 * MIB, name: "256 MiB" };
pub const KEPT_BY_A_CALL: Limit = Limit { max: 512 * MIB, name: "512 MiB" };
pub const UNSPILLED: Limit = Limit { max: 1024 * MIB, name: "1 GiB" };
pub const EXPONENTS: Limit = Limit { max: 8 * MIB, name: "8 MiB" };
pub const VALUES: Limit = Limit { max: 1_000_000, name: "1,000,000 values" };
pub const DECLARED_VALUES: Limit = Limit { max: 4_000_000, name: "4,000,000 values" };
pub const ENTRY_VALUES: Limit = Limit { max: 100_000, name: "100,000 values" };
pub const SHORT_ARTIFACTS: Limit = Limit { max: 20_000, name: "20,000 artifacts and one for each 200 bytes" };
pub const STATEMENTS: Limit = Limit { max: 100_000, name: "100,000 statements" };
pub const SETTINGS: Limit = Limit { max: 64, name: "64 settings" };
pub const SQL_TOKENS: Limit = Limit { max: 500_000, name: "500,000 tokens outside lists of constants" };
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

/// Refuses work for which the process could not get this much memory, where that is capped. A failed
/// allocation would end the process, and on Postgres every session with it. Nothing is touched.
pub fn need_room(bytes: usize, what: &str) -> Result<()> {
    const TOO_LITTLE_TO_ASK: usize = 8 * MIB;
    if bytes > TOO_LITTLE_TO_ASK {
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(bytes).map_err(|_| no_room(what))?;
        std::hint::black_box(&mut room);
    }
    Ok(())
}

pub fn no_room(what: &str) -> Error {
    Error::new(Kind::Limit, format!("{what} is past the limit of the memory that this process can get"))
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
