//! Holds canary's SQL reader to the engines: it must find what they find, and group as they group.

mod generated;
mod oracle;
mod precedence;
mod repository;

use canary_core::Dialect;
use canary_tests::Db;

fn dialect(db: &Db) -> Dialect {
    db.pick(Dialect::Sqlite, Dialect::Postgres)
}

/// How many cases a seeded test tries.
fn rounds() -> usize {
    canary_tests::setting("CANARY_TEST_ROUNDS").unwrap_or(500) as usize
}
