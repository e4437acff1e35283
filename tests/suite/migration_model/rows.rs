//! On a table with random keys, types and rows, one or two writes end as they do bare.

use canary_tests::{Conn, Db, json, on_every_engine};
use fastrand::Rng;

use super::{Tally, one, seeds};

on_every_engine!(a_migration_ends_where_the_bare_script_does);

fn table(rng: &mut Rng, db: &Db) -> String {
    let key = one(rng, &["PRIMARY KEY", "UNIQUE", db.pick("COLLATE NOCASE UNIQUE", "NOT NULL UNIQUE")]);
    let number = one(
        rng,
        &[
            "INTEGER",
            "INTEGER DEFAULT 1",
            "NUMERIC",
            "REAL",
            "INTEGER CHECK (n < 3)",
            "INTEGER NOT NULL DEFAULT 2",
            db.pick("", "numeric(3, 1)"),
        ],
    );
    let text = one(rng, &["TEXT", "TEXT DEFAULT 'a'", db.pick("TEXT COLLATE NOCASE", "varchar(9)")]);
    let index = one(
        rng,
        &[
            "INDEX i ON t (n)",
            "UNIQUE INDEX i ON t (n, s)",
            "UNIQUE INDEX i ON t (lower(s))",
            "UNIQUE INDEX i ON t (s) WHERE n > 1",
        ],
    );
    format!("DROP TABLE IF EXISTS t; CREATE TABLE t (k TEXT {key}, n {number}, s {text}); CREATE {index}")
}

fn row(rng: &mut Rng) -> String {
    let (key, number) =
        (one(rng, &["'a'", "'A'", "'b'", "'1'"]), one(rng, &["1", "2", "'2'", "1.0", "3", "NULL"]));
    format!("({key}, {number}, {})", one(rng, &["'a'", "'A'", "'1'", "NULL"]))
}

fn statement(rng: &mut Rng, db: &Db) -> String {
    let filter = one(
        rng,
        &[
            "",
            "WHERE t.k = 'a'",
            "WHERE t.n > 1",
            "WHERE t.s IS NULL",
            "WHERE t.k IN (SELECT k FROM src)",
            "WHERE t.n = 1 AND t.s = 'a'",
        ],
    );
    let set = one(
        rng,
        &[
            "n = 1",
            "n = 1.0",
            "n = '2'",
            "n = t.n",
            "n = NULL",
            "n = 3",
            "s = 'A'",
            "s = 1",
            "s = lower(t.s)",
            "k = 'a'",
            "k = upper(t.k)",
            "n = 2, s = t.k",
        ],
    );
    let source = match rng.u8(..4) {
        0 => "(k, n, s) SELECT k, n, s FROM src WHERE true".into(),
        1 => format!("(k) VALUES ({})", one(rng, &["'a'", "'b'"])),
        2 => format!("VALUES {}, {}", row(rng), row(rng)),
        _ => format!("VALUES {}", row(rng)),
    };
    let or = db.pick(one(rng, &["", "OR IGNORE", "OR REPLACE"]), "");
    let upsert = one(
        rng,
        &[
            "n = excluded.n",
            "s = excluded.s, n = excluded.n",
            "s = coalesce(t.s, excluded.s)",
            "n = excluded.n WHERE excluded.n > t.n",
            "s = excluded.n || ''",
        ],
    );
    match rng.u8(..8) {
        0 => format!("DELETE FROM t {filter}"),
        1 | 2 => format!("UPDATE {or} t SET {set} {filter}"),
        3 => format!("UPDATE {or} t SET n = src.n FROM src WHERE src.k = t.k"),
        4 => format!("INSERT {or} INTO t {source} ON CONFLICT {} DO NOTHING", one(rng, &["", "(k)"])),
        5 => format!("INSERT {} INTO t {source}", db.pick(one(rng, &["OR IGNORE", "OR REPLACE"]), "")),
        _ => format!("INSERT {or} INTO t {source} ON CONFLICT (k) DO UPDATE SET {upsert}"),
    }
}

fn contents(db: &Db, conn: &mut Conn) -> String {
    conn.text(db.pick(
        "SELECT quote(k), quote(n), quote(s) FROM t ORDER BY 1, 2, 3",
        "SELECT t::text FROM t ORDER BY 1",
    ))
}

fn a_migration_ends_where_the_bare_script_does(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE src (k TEXT, n INTEGER, s TEXT); INSERT INTO src VALUES ('a', 2, 'a'), ('b', 1, NULL)",
    );
    conn.exec(db.pick("PRAGMA synchronous = OFF", "SET client_min_messages = error"));
    let mut tally = Tally::default();
    for seed in seeds(db.pick(2500, 700)) {
        let rng = &mut Rng::with_seed(seed);
        let mut setup = table(rng, db);
        conn.exec(&setup);
        for _ in 0..rng.u8(1..5) {
            let insert = format!("; INSERT INTO t VALUES {}", row(rng));
            setup += conn.try_rows(&insert).map_or("", |_| &insert);
        }
        let script = (0..rng.u8(1..3)).map(|_| statement(rng, db)).collect::<Vec<_>>().join("; ");
        let case = format!("seed {seed}: {setup}; -- then: {script}");
        let before = contents(db, &mut conn);
        conn.exec("BEGIN");
        let bare = conn.try_rows(&script).ok().map(|_| contents(db, &mut conn));
        let stable =
            bare.is_some() && conn.try_rows(&script).is_ok() && Some(contents(db, &mut conn)) == bare;
        conn.exec("ROLLBACK");
        let without_failures =
            bare.clone().unwrap_or_else(|| contents_without_failures(db, &mut conn, &script));

        let result = conn.try_apply(&script, json!({}));
        let after = contents(db, &mut conn);
        match (result, bare) {
            (Ok(status), Some(bare)) => {
                assert_eq!(after, bare, "{status}, {case}");
                tally.add(if status == "applied" { "applied" } else { "up to date" });
            }
            // A statement that would only raise may count as done. The others must have had their effect.
            (Ok(status), None) => {
                assert_eq!(after, without_failures, "{status}, {case}");
                tally.add("done, where the bare script fails");
            }
            (Err(failure), bare) => {
                assert_eq!(after, before, "{case}");
                assert!(bare.is_none() || failure.message.contains("doesn't converge"), "{failure}, {case}");
                // One statement that is stable is refused only if its own rows overwrite each other.
                let may_overwrite = [";", "), (", "OR REPLACE"].iter().any(|part| script.contains(part));
                assert!(!stable || may_overwrite, "{failure}, {case}");
                tally.add("refused");
            }
        }
    }
    let floors = [("up to date", 0.1), ("applied", 0.28), ("refused", 0.03)];
    tally.assert_floors(&format!("Rows on {:?}", db.engine), &floors);
}

/// The rows after those of the script's statements that don't fail. Nothing is kept.
fn contents_without_failures(db: &Db, conn: &mut Conn, script: &str) -> String {
    conn.exec("BEGIN");
    for statement in script.split("; ") {
        conn.exec("SAVEPOINT statement");
        if conn.try_rows(statement).is_err() {
            conn.exec("ROLLBACK TO statement");
        }
    }
    let rows = contents(db, conn);
    conn.exec("ROLLBACK");
    rows
}
