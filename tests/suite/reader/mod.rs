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
    crate::shapes::setting("CANARY_TEST_ROUNDS", 500) as usize
}
