//! `enforce = true`. The writers here have never loaded canary.

mod exact;
mod install;
mod life;
mod lookalikes;
mod postgres_traps;
mod races;
mod schema_changes;
mod sqlite_traps;

use canary_tests::invariants::{BALANCED, LEDGER, UNBALANCED, writer};
use canary_tests::{Conn, Db, Engine, Failure};

const LOST: &str = "error enforcement_lost";

/// An enforced ledger, a connection that has canary, and a writer that doesn't.
fn ledger(engine: Engine) -> (Db, Conn, Conn) {
    let db = Db::new(engine);
    let conn = LEDGER.set_up(&db);
    let writer = writer(&db);
    (db, conn, writer)
}

/// Whether it is the error of a COMMIT that enforcement refused.
fn is_refusal(failure: &Failure) -> bool {
    failure.code == "23514" || failure.code == "787"
}

#[track_caller]
fn assert_refused(writer: &mut Conn, sql: &str) {
    let failure = writer.fails(sql);
    assert!(is_refusal(&failure), "{failure:?} from: {sql}");
}

/// The names of all objects that enforcement has made.
pub fn traces(db: &Db) -> String {
    db.connect_bare().text(db.pick(
        "SELECT name FROM sqlite_master WHERE name GLOB '_canary_*_*_*' OR name IN ('_canary_never', '_canary_probe', '_canary_batch', '_canary_refused')",
        "SELECT name FROM (SELECT relname FROM pg_class UNION SELECT proname FROM pg_proc UNION SELECT typname FROM pg_type
                           UNION SELECT tgname FROM pg_trigger) AS own (name) WHERE name ~ '_canary_.+_[0-9a-f]{8}_'",
    ))
}
