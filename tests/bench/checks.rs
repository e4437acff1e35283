//! What a check costs beyond its own SQL.

use std::process::Command;

use canary_tests::{Db, json, literal, sqlite_library};

use crate::measure::{bound, extra_memory, median, milliseconds, race, ratio, series};

pub fn load(db: &Db) {
    if !db.is_sqlite() {
        return println!("  (SQLite only)");
    }
    let shell = |command: &str| {
        milliseconds(|| {
            assert!(Command::new("sqlite3").args([":memory:", command]).status().unwrap().success())
        })
    };
    let load = format!(".load {}", sqlite_library().display());
    let (with, without): (Vec<_>, Vec<_>) = (0..201).map(|_| (shell(&load), shell(".timeout 0"))).unzip();
    bound("first load in a process", median(with) - median(without), 1.0, "ms");
    bound(
        "opening a further connection, with the load",
        median((0..201).map(|_| milliseconds(|| drop(db.connect()))).collect()),
        1.0,
        "ms",
    );
}

fn items(db: &Db) -> canary_tests::Conn {
    let mut conn = db.with(&format!(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, total INTEGER);
         INSERT INTO item SELECT value, 'item ' || value, value % 1000 FROM {}",
        series(db, 1_000_000)
    ));
    conn.exec(db.pick("ANALYZE", "VACUUM ANALYZE item"));
    conn
}

pub fn overhead(db: &Db) {
    let mut conn = items(db);
    for (what, sql) in [
        ("one row by key", "SELECT id FROM item WHERE id = 7 AND total < 0"),
        ("a scan of a million rows", "SELECT id FROM item WHERE total < 0 OR name LIKE '%x%'"),
    ] {
        conn.call("canary_define", &["T", sql]);
        assert_eq!(conn.outcome("T"), "pass null");
        let [ours, bare] = race(&mut conn, ["SELECT canary_check('T')", sql]);
        ratio(what, ours, bare, 1.05, db.pick(0.1, 0.3));
    }
}

pub fn violations(db: &Db) {
    let mut conn = items(db);
    let sql = "SELECT name, id, total FROM item";
    conn.call("canary_define", &["T", sql]);
    // The table goes into the cache first, so that it is not counted.
    conn.exec(db.pick("", "SET max_parallel_workers_per_gather = 0"));
    conn.exec("SELECT sum(total) FROM item");
    bound(
        "a million violations, extra memory",
        extra_memory(&mut conn, "SELECT canary_check('T')"),
        50.0,
        "MB",
    );
    assert_eq!(conn.check("T")["violations"], 1_000_000);
    let [ours, bare] = race(&mut conn, ["SELECT canary_check('T')", sql]);
    ratio("a million violations, against a client fetching them", ours, bare, 1.05, db.pick(0.1, 0.3));
}

pub fn rules(db: &Db) {
    let mut conn = db.with(&format!(
        "CREATE TABLE sale (id INTEGER PRIMARY KEY, buyer INTEGER, state TEXT, currency TEXT, total INTEGER, tax INTEGER, quantity INTEGER, sku TEXT);
         INSERT INTO sale SELECT value, value % 5000 + 1, CASE value % 3 WHEN 0 THEN 'new' ELSE 'paid' END, 'EUR',
                                 value % 1000 + 10, value % 10, value % 7 + 1, 'sku-' || (value % 900) FROM {}",
        series(db, 1_000_000)
    ));
    conn.exec(db.pick("ANALYZE", "VACUUM ANALYZE sale"));
    let mut rules = vec![
        (json!({ "column": "state", "one_of": ["new", "paid"] }), "state IN ('new', 'paid')".to_owned()),
        (json!({ "column": "currency", "one_of": ["EUR", "USD"] }), "currency IN ('EUR', 'USD')".into()),
    ];
    let columns = ["buyer", "state", "currency", "total", "tax", "quantity", "sku"];
    rules.extend(columns.map(|column| (json!({ "not_null": column }), format!("{column} IS NOT NULL"))));
    let conditions = "total >= 0; tax >= 0; tax <= total; quantity > 0; quantity < 100; buyer > 0; total < 1000000; \
                      length(sku) > 3; sku <> ''; length(currency) = 3; state <> 'paid' OR total > 0";
    rules.extend(conditions.split("; ").map(|holds| (json!({ "holds": holds }), format!("({holds})"))));
    let mut conditions = Vec::new();
    let mut separate = String::new();
    for (number, (mut fields, condition)) in rules.into_iter().enumerate() {
        fields["table"] = "sale".into();
        conn.exec(&format!("SELECT canary_define('R{number}', NULL, {})", literal(&fields.to_string())));
        separate += &format!("SELECT count(*) FROM sale WHERE ({condition}) IS NOT TRUE;");
        conditions.push(condition);
    }
    let ours = "SELECT count(*) FROM canary_checks() WHERE status = 'pass'";
    // The quickest query that finds out whether any row breaks any rule. It doesn't even count the rows.
    let fused = format!("SELECT count(*) FROM sale WHERE ({}) IS NOT TRUE", conditions.join(" AND "));
    assert_eq!(conn.text(ours), "20");
    assert_eq!(conn.text(&fused), "0");
    let times = race(&mut conn, [ours, &fused, &separate]);
    ratio("twenty rules, against one hand-fused query", times[0], times[1], 1.15, 0.0);
    println!("  twenty separate queries take {:.0} ms", times[2]);
    if !db.is_sqlite() {
        conn.exec("SET max_parallel_workers_per_gather = 0; SET jit = off");
        let [ours, fused] = race(&mut conn, [ours, &fused]);
        ratio("the same, with no workers and no JIT", ours, fused, 1.15, 0.0);
    }
}

pub fn coherence(db: &Db) {
    let scattered = "'key-' || (value * 7919 % 1000003)";
    for (what, kind, key) in
        [("integer keys in order", "INTEGER", "value"), ("text keys in no order", "TEXT", scattered)]
    {
        let mut conn = db.connect();
        for side in ["ledger", "cache"] {
            conn.exec(&format!(
                "DROP TABLE IF EXISTS {side}; CREATE TABLE {side} (k {kind} PRIMARY KEY, v INTEGER);
                 INSERT INTO {side} SELECT {key}, value FROM {}",
                series(db, 1_000_000)
            ));
        }
        conn.exec("UPDATE cache SET v = -1 WHERE v = 77");
        conn.exec(db.pick("ANALYZE; PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM ANALYZE ledger, cache"));
        conn.exec(r#"SELECT canary_define('T', NULL, '{"left": "SELECT k, v FROM ledger", "right": "SELECT k, v FROM cache"}')"#);
        // The quickest on each engine that finds a key on either side alone, and a value that differs.
        let join = db.pick(
            "SELECT l.v FROM ledger l LEFT JOIN cache c USING (k) WHERE c.k IS NULL OR l.v IS NOT c.v
             UNION ALL SELECT c.v FROM cache c LEFT JOIN ledger l USING (k) WHERE l.k IS NULL",
            "SELECT l.v FROM ledger l FULL JOIN cache c USING (k) WHERE l.k IS NULL OR c.k IS NULL OR l.v IS DISTINCT FROM c.v",
        );
        assert_eq!(conn.text(join), "77");
        bound(
            &format!("{what}, extra memory"),
            extra_memory(&mut conn, "SELECT canary_check('T')"),
            100.0,
            "MB",
        );
        assert_eq!(conn.check("T")["violations"], 1);
        let [ours, by_hand] = race(&mut conn, ["SELECT canary_check('T')", join]);
        ratio(&format!("{what}, against the join"), ours, by_hand, 1.5, 0.0);
        if db.is_sqlite() {
            println!(
                "  only fetching both sides through SQLite's C interface takes {:.0} ms",
                fetching(conn.raw_sqlite())
            );
        }
    }
}

/// What any comparison outside SQLite's own engine must spend.
fn fetching(conn: &rusqlite::Connection) -> f64 {
    let mut statement = conn.prepare("SELECT k, v FROM ledger UNION ALL SELECT k, v FROM cache").unwrap();
    let mut once = || {
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().unwrap() {
            std::hint::black_box((row.get_ref_unwrap(0), row.get_ref_unwrap(1)));
        }
    };
    median((0..7).map(|_| milliseconds(&mut once)).collect())
}

/// The keys come in order from one table, and in no order from the other.
pub fn accepted(db: &Db) {
    let mut conn = db.with(db.pick("", "SET client_min_messages = error"));
    for (table, key) in [("ordered", "value"), ("scattered", "value * 7919 % 100003")] {
        conn.exec(&format!(
            "CREATE TABLE {table} AS SELECT {key} AS id, value AS n FROM {}",
            series(db, 100_000)
        ));
        for id in ["bare", "known"] {
            conn.call("canary_define", &[id, &format!("SELECT id, n FROM {table} WHERE n > 0")]);
        }
        assert_eq!(conn.call("canary_accept", &["known", "old"])["keys"], 100_000);
        let [known, bare] = race(&mut conn, ["SELECT canary_check('known')", "SELECT canary_check('bare')"]);
        ratio(&format!("100,000 accepted keys, {table}"), known, bare, 1.5, 0.0);
    }
}
