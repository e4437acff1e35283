//! `track = true`. Each tracked check has an untracked twin, and must always agree with it.

mod exact;
mod life;
mod postgres_traps;
mod schema_changes;
mod sqlite_traps;
mod trust;

use canary_tests::invariants::{BALANCED, LEDGER, UNBALANCED, assert_same_as_twin, judge_twins, track};
use canary_tests::{Conn, Db, Json, pick};

/// A ledger that is tracked, and that a cycle has judged.
fn tracked_ledger(db: &Db) -> Conn {
    let mut conn = db.with(&format!("{}; {BALANCED}", LEDGER.schema));
    track(&mut conn, LEDGER.check()).unwrap();
    cycle(&mut conn, "ledger");
    conn
}

#[track_caller]
fn judge(conn: &mut Conn, id: &str) -> Json {
    assert_same_as_twin(&judge_twins(conn, id).unwrap(), id)
}

#[track_caller]
fn cycle(conn: &mut Conn, id: &str) -> Json {
    let cycle = conn.call("canary_run", &[]);
    assert_eq!(cycle["recorded"], true, "{cycle}");
    assert_same_as_twin(cycle["checks"].as_array().unwrap(), id)
}

/// The status, and then how many keys were rechecked or why it was judged in full.
fn how(verdict: &Json) -> String {
    pick(verdict, if verdict["evaluation"] == "full" { "status why_full" } else { "status rechecked" })
}

/// The name of one of the objects of the only tracked check.
fn object(db: &Db, part: &str) -> String {
    let names = db.pick("SELECT name FROM sqlite_master", "SELECT relname FROM pg_class");
    let noted = db
        .connect_bare()
        .text(&format!("WITH own (name) AS ({names}) SELECT name FROM own WHERE name LIKE '%canary%noted'"));
    noted.replace("noted", part)
}

fn count(db: &Db, part: &str) -> usize {
    let filter = if part == "noted" { "hop IS NOT NULL" } else { "1 = 1" };
    db.connect_bare()
        .text(&format!("SELECT count(*) FROM {} WHERE {filter}", object(db, part)))
        .parse()
        .unwrap()
}

/// Inserts an entry of nothing into each of so many new transactions.
fn many_entries(first: usize, count: usize) -> String {
    format!(
        "WITH RECURSIVE n (i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {})
         INSERT INTO entries (id, txn, amount) SELECT i, i, 0 FROM n",
        first + count - 1
    )
}
