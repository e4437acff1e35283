//! The cases of the growth benchmark, by what grows.

use canary_tests::invariants::{LEDGER, enforce, track};
use canary_tests::{Conn, Db, Json, json};

use super::{Case, Scene, Work};
use crate::measure::series;

/// The calls that have no size, and why.
pub const SIZELESS: &[(&str, &str)] = &[
    ("canary_schedule", "it writes one row of pg_cron's"),
    ("canary_unschedule", "it deletes one row of pg_cron's"),
    ("canary_journal_mode", "it sets one pragma"),
    ("canary_lock_holders", "it lists the host's processes or sessions, and reads no data"),
    ("canary_lock_report", "it has the rows of canary_lock_holders"),
];

/// `case!(call, variant, |conn, size| [arguments], text that the result shows)`
macro_rules! case {
    ($call:literal, $variant:literal, |$conn:pat_param, $size:pat_param| [$($argument:expr),*], $shows:expr) => {
        Case {
            call: $call,
            variant: $variant,
            work: Work::Call { arguments: |$conn, $size| vec![$($argument.to_string()),*], shows: $shows },
        }
    };
}

const PASS: &str = r#""status":"pass""#;
const FAIL: &str = r#""status":"fail""#;
const NEEDED: &str = r#""status":"needed""#;
const APPLY: &str = r#"{"apply": true}"#;
const ONCE: &str = r#"{"apply": true, "unprobed": "once"}"#;

#[rustfmt::skip]
pub const SCENES: &[Scene] = &[
    Scene { unit: "rows", usual: 20_000, build: rows, cases: &[
        case!("canary_ok", "", |_, _| ["SOUND"], "1"),
        case!("canary_assert", "", |_, _| ["SOUND"], "1"),
        case!("canary_check", "query", |_, _| ["QUERY"], FAIL),
        case!("canary_check", "waiting", |_, _| ["WAITING"], FAIL),
        case!("canary_check", "left and right", |_, _| ["SIDES"], FAIL),
        case!("canary_check", "holds", |_, _| ["HOLDS"], FAIL),
        case!("canary_check", "unique", |_, _| ["UNIQUE"], FAIL),
        case!("canary_check", "references", |_, _| ["REFERENCES"], FAIL),
        case!("canary_check", "orphans", |_, _| ["ORPHANS"], FAIL),
        case!("canary_checks", "rules", |_, _| [json!({ "only": ["HOLDS", "UNIQUE", "REFERENCES"] })], FAIL),
        case!("canary_findings", "", |_, _| ["QUERY"], "major"),
        case!("canary_accept", "", |_, _| ["QUERY", "old"], "accepted"),
        case!("canary_explain", "", |_, _| ["SIDES"], "left_rows"),
        case!("canary_run", "waiting", |_, _| [json!({ "only": ["WAITING"] })], "pending"),
        case!("canary_run", "memory", |_, _| [json!({ "only": ["MEMORY"] })], PASS),
        case!("canary_suggest", "", |_, _| [], "one_of"),
        case!("migrate_if_needed", "backfill", |_, _| ["UPDATE item SET total = 0 WHERE total < 0", APPLY], "applied"),
    ] },
    Scene { unit: "accepted keys", usual: 20_000, build: accepted_keys, cases: &[
        case!("canary_check", "", |_, _| ["QUERY"], PASS),
        case!("canary_accepted", "", |_, _| [], "old"),
        case!("canary_unaccept", "", |_, _| ["QUERY"], "unaccepted"),
    ] },
    Scene { unit: "enforced rows", usual: 20_000, build: enforced_rows, cases: &[
        case!("canary_triggers", "", |_, _| [], "active"),
        case!("canary_suspend", "", |_, _| ["a load"], "suspended"),
    ] },
    Scene { unit: "noted keys", usual: 300, build: noted_keys, cases: &[
        case!("canary_check", "tracked", |_, _| ["ledger"], "incremental"),
        case!("canary_run", "tracked", |_, _| [r#"{"only": ["ledger"]}"#], "incremental"),
    ] },
    Scene { unit: "suspended rows", usual: 20_000, build: suspended_rows, cases: &[
        case!("canary_resume", "", |_, _| [], "resumed"),
    ] },
    Scene { unit: "columns", usual: 100, build: columns, cases: &[
        case!("canary_check", "query", |_, _| ["QUERY"], FAIL),
        case!("canary_check", "left and right", |_, _| ["SIDES"], FAIL),
        case!("canary_check", "not_null", |_, _| ["NOT-NULL"], FAIL),
        case!("canary_findings", "", |_, _| ["QUERY"], "major"),
        case!("canary_prove", "", |_, _| ["QUERY"], "one row"),
        case!("canary_suggest", "", |_, _| [], "row_count"),
        case!("canary_catalog", "", |_, _| [], "wide.c1"),
        case!("canary_catalog_export", "", |_, _| [], "wide"),
        case!("canary_attest_report", "", |conn, _| [conn.export()], "equal"),
        case!("migrate_if_needed", "update", |_, size| [update_of(size)], NEEDED),
    ] },
    Scene { unit: "tables", usual: 100, build: tables, cases: &[
        case!("canary_check", "one table", |_, _| ["ONE"], PASS),
        case!("canary_check", "every table", |_, _| ["EVERY"], PASS),
        case!("canary_checks", "a rule each", |_, size| [json!({ "pack": rule_for_each_table(size) })], PASS),
        case!("canary_suggest", "", |_, _| [], "references"),
        case!("canary_catalog", "", |_, _| [], "t1.state"),
        case!("canary_catalog_export", "", |_, _| [], "t1"),
        case!("canary_attest", "all differ", |conn, _| [conn.export().to_string().replace("state", "phase")], "missing"),
        case!("canary_attest_report", "", |conn, _| [conn.export()], "equal"),
        case!("migrate_if_needed", "all there", |_, size| [each(size, create_table).concat()], "up_to_date"),
    ] },
    Scene { unit: "installed checks", usual: 200, build: checks, cases: &[
        case!("canary_install", "new", |_, size| [pack_of("other", size)], "installed"),
        case!("canary_install", "unchanged", |_, size| [pack_of("many", size)], "unchanged"),
        case!("canary_uninstall", "", |_, _| ["many"], "uninstalled"),
        case!("canary_define", "", |_, _| ["NEW", "SELECT 1"], "defined"),
        case!("canary_drop", "", |_, _| ["many1"], "dropped"),
        case!("canary_invariants", "", |_, _| [], "many1"),
        case!("canary_check", "", |_, _| ["many1"], FAIL),
        case!("canary_checks", "", |_, _| [], FAIL),
        case!("canary_checks", "each named", |_, size| [json!({ "only": ids(size) })], FAIL),
        case!("canary_checks", "tried and named", |_, size| [json!({ "only": ids(size), "pack": pack_of("many", size) })], FAIL),
        case!("canary_prove", "", |_, _| [], "one row"),
        case!("canary_run", "", |_, _| [], r#""recorded":true"#),
        case!("canary_status", "", |_, _| [], "fail"),
        case!("canary_history", "", |_, _| [], FAIL),
        case!("canary_mute", "", |_, _| ["many1", "1h", "known"], "muted"),
        case!("canary_configure", "", |_, _| [json!({ "params": { "many": { "least": 1 } } })], "configured"),
    ] },
    Scene { unit: "rows of a fact", usual: 10_000, build: fact_rows, cases: &[
        case!("canary_report", "", |_, size| ["stock", stock(size)], "reported"),
        case!("canary_check", "given", |_, size| ["SIDES", json!({ "facts": { "stock": stock(size) } })], PASS),
        case!("canary_check", "reported", |_, _| ["SIDES"], PASS),
        case!("canary_check", "joined", |_, _| ["JOINED"], PASS),
        case!("canary_run", "", |_, _| [], PASS),
    ] },
    Scene { unit: "facts, with a check each", usual: 200, build: facts, cases: &[
        case!("canary_install", "", |_, size| [pack_of_facts(size)], "unchanged"),
        case!("canary_report", "", |_, _| ["f1", "[]"], "reported"),
        case!("canary_checks", "", |_, size| [all_facts(size)], FAIL),
        case!("canary_check", "given all", |_, size| ["C1", all_facts(size)], FAIL),
        case!("canary_prove", "", |_, _| [], "one row"),
    ] },
    Scene { unit: "alerts, each of another check", usual: 200, build: alerts_of_many, cases: &[
        case!("canary_alerts", "", |_, _| [], "fired"),
        case!("canary_claim_alerts", "once", |_, _| [], "fired"),
        case!("canary_mark_delivered", "", |_, _| [1], "delivered"),
        case!("canary_defer_alert", "", |_, _| [1, "1m"], "deferred"),
        Case { call: "canary_claim_alerts", variant: "drain by ones", work: Work::Drain { limit: 1 } },
        Case { call: "canary_claim_alerts", variant: "drain by hundreds", work: Work::Drain { limit: 100 } },
        Case { call: "canary_claim_alerts", variant: "drain by the command", work: Work::Deliver },
    ] },
    Scene { unit: "alerts of one check", usual: 200, build: alerts_of_one, cases: &[
        case!("canary_history", "", |_, _| [], FAIL),
        case!("canary_run", "", |_, _| [], r#""recorded":true"#),
        Case { call: "canary_claim_alerts", variant: "drain by hundreds", work: Work::Drain { limit: 100 } },
        Case { call: "canary_claim_alerts", variant: "drain by the command", work: Work::Deliver },
    ] },
    Scene { unit: "statements", usual: 50, build: |_, _, _| {}, cases: &[
        case!("migrate_if_needed", "probe", |_, size| [script(size)], NEEDED),
        case!("migrate_if_needed", "apply", |_, size| [script(size), APPLY], "applied"),
        case!("canary_migration_plan", "", |_, size| [script(size)], "CREATE"),
        case!("canary_migration_probes", "", |_, size| [script(size)], "SELECT"),
    ] },
    Scene { unit: "statements that run once", usual: 500, build: recorded_statements, cases: &[
        case!("migrate_if_needed", "no work", |_, size| [plain_inserts(size), ONCE], "up_to_date"),
        case!("migrate_if_needed", "apply", |_, size| [plain_inserts(size * 2), ONCE], "applied"),
        case!("canary_migrations", "", |_, _| [], "text:"),
    ] },
];

/// What `make` gives for each number from 1 to `count`.
fn each<T>(count: usize, make: impl Fn(usize) -> T) -> Vec<T> {
    (1..=count).map(make).collect()
}

fn install(conn: &mut Conn, pack: Json) {
    conn.call("canary_install", &[&pack.to_string()]);
}

/// An example in which this row of `relation` violates.
fn example(relation: &str, row: Json) -> Json {
    json!([{ "name": "one row", "expect": "fail", "rows": { relation: [row] } }])
}

// Rows

fn rows(db: &Db, conn: &mut Conn, size: usize) {
    conn.exec(&format!(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, buyer_id INTEGER, state TEXT, total INTEGER, sku TEXT);
         INSERT INTO item SELECT value, value, CASE value % 2 WHEN 0 THEN 'new' ELSE 'paid' END, value % 10 - 1,
                                 'sku-' || (value / 2) FROM {};
         CREATE TABLE buyer AS SELECT id FROM item WHERE id % 10 > 0",
        series(db, size)
    ));
    let remember = json!({ "name": "seen", "columns": { "id": "integer" }, "key": ["id"], "keep": "1h",
                           "remember": "SELECT id FROM item WHERE total < 0" });
    let checks = json!([
        { "id": "SOUND", "query": "SELECT id FROM item WHERE total < -1" },
        { "id": "QUERY", "query": "SELECT id, sku FROM item WHERE total < 0" },
        { "id": "WAITING", "query": "SELECT id FROM item", "confirm_after": "1h" },
        { "id": "SIDES", "left": "SELECT sku || id AS k, total FROM item", "right": "SELECT sku || id AS k, abs(total) AS total FROM item" },
        { "id": "HOLDS", "table": "item", "holds": "total >= 0" },
        { "id": "UNIQUE", "table": "item", "unique": ["sku"] },
        { "id": "REFERENCES", "table": "item", "column": "buyer_id", "references": "buyer(id)" },
        { "id": "ORPHANS", "orphans": { "parent": "buyer", "column": "id", "from": [{ "table": "item", "column": "buyer_id" }] } },
        { "id": "MEMORY", "query": "SELECT id FROM item JOIN seen USING (id) WHERE total > 0", "memory": remember, "max_gap": "1h" },
    ]);
    install(conn, json!({ "name": "rows", "check": checks }));
    conn.call("canary_run", &[r#"{"only": ["MEMORY"]}"#]);
}

// Columns

fn accepted_keys(db: &Db, conn: &mut Conn, size: usize) {
    rows(db, conn, size);
    conn.call("canary_accept", &["QUERY", "old"]);
}

fn enforced_rows(db: &Db, conn: &mut Conn, size: usize) {
    conn.exec(&format!(
        "{}; INSERT INTO entries (id, txn, amount) SELECT value, value, 0 FROM {}",
        LEDGER.schema,
        series(db, size)
    ));
    enforce(conn, LEDGER.check()).unwrap();
}

fn noted_keys(db: &Db, conn: &mut Conn, size: usize) {
    conn.exec(&format!(
        "{}; INSERT INTO entries (id, txn, amount) SELECT value, value, 0 FROM {}",
        LEDGER.schema,
        series(db, 100_000)
    ));
    track(conn, LEDGER.check()).unwrap();
    conn.call("canary_run", &[]);
    conn.exec(&format!("UPDATE entries SET amount = NULL WHERE id <= {size}"));
}

fn suspended_rows(db: &Db, conn: &mut Conn, size: usize) {
    enforced_rows(db, conn, size);
    conn.call("canary_suspend", &["a load"]);
}

fn columns(db: &Db, conn: &mut Conn, size: usize) {
    let names = each(size, |n| format!("c{n}"));
    let definitions = each(size, |n| format!("c{n} INTEGER")).join(", ");
    let values = each(size - 1, |_| "value").join(", ");
    conn.exec(&format!(
        "CREATE TABLE wide (id INTEGER PRIMARY KEY, {definitions});
         INSERT INTO wide SELECT value, {values}, NULL FROM {}",
        series(db, 100)
    ));
    let row: Json = names.iter().map(|name| (name, 1)).collect();
    let checks = json!([
        { "id": "QUERY", "query": format!("SELECT id, {} FROM wide", names.join(", ")), "example": example("wide", row) },
        { "id": "SIDES", "left": "SELECT * FROM wide", "right": "SELECT * FROM wide WHERE id > 1" },
        { "id": "NOT-NULL", "table": "wide", "not_null": names },
    ]);
    install(conn, json!({ "name": "columns", "check": checks }));
}

fn update_of(columns: usize) -> String {
    format!("UPDATE wide SET {} WHERE id = 1", each(columns, |n| format!("c{n} = 0")).join(", "))
}

// Tables

/// It refers to the table before it, by name alone.
fn create_table(n: usize) -> String {
    format!(
        "CREATE TABLE t{n} (id INTEGER PRIMARY KEY, t{}_id INTEGER, other_ref INTEGER, state TEXT, total INTEGER);",
        n - 1
    )
}

fn tables(db: &Db, conn: &mut Conn, size: usize) {
    let fill = |n| {
        format!(
            "INSERT INTO t{n} VALUES (1, 1, 1, 'a', 1), (2, 1, 1, 'a', 1), (3, 2, 1, 'b', 1), (4, 2, 1, 'b', 1);"
        )
    };
    for some in each(size, |n| create_table(n) + &fill(n)).chunks(100) {
        conn.exec(&format!("BEGIN; {} COMMIT", some.concat()));
    }
    let every = format!("SELECT 'SELECT id FROM t' || value || ' WHERE total < 0' FROM {}", series(db, size));
    let checks =
        json!([{ "id": "ONE", "table": "t1", "holds": "total >= 0" }, { "id": "EVERY", "queries": every }]);
    install(conn, json!({ "name": "tables", "check": checks }));
}

fn rule_for_each_table(tables: usize) -> String {
    let rule = |n| json!({ "id": format!("R{n}"), "table": format!("t{n}"), "holds": "total >= 0" });
    json!({ "name": "each", "check": each(tables, rule) }).to_string()
}

// Checks

fn checks(_: &Db, conn: &mut Conn, size: usize) {
    conn.exec("CREATE TABLE item AS SELECT 1 AS id, -1 AS total");
    install(conn, pack_of("many", size).parse().unwrap());
    conn.call("canary_run", &[]);
}

/// Half of its checks are queries, and half are rules. Each fails.
fn pack_of(name: &str, checks: usize) -> String {
    let check = |n: usize| {
        let mut check = if n.is_multiple_of(2) {
            json!({ "query": format!("SELECT id FROM item WHERE total < :least + {n}") })
        } else {
            json!({ "table": "item", "holds": format!("total >= {n}") })
        };
        check["id"] = format!("{name}{n}").into();
        check["example"] = example("item", json!({ "id": 1, "total": -1 }));
        check
    };
    json!({ "name": name, "params": { "least": 0 }, "check": each(checks, check) }).to_string()
}

fn ids(checks: usize) -> Vec<String> {
    each(checks, |n| format!("many{n}"))
}

// Facts

fn fact_rows(db: &Db, conn: &mut Conn, size: usize) {
    conn.exec(&format!(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, sku TEXT); INSERT INTO item SELECT value, 'sku-' || value FROM {}",
        series(db, size)
    ));
    let joined = "SELECT item.id FROM item LEFT JOIN stock ON stock.sku = item.sku WHERE stock.id IS NULL";
    let checks = json!([
        { "id": "SIDES", "needs": ["stock"], "left": "SELECT id, sku FROM item", "right": "SELECT id, sku FROM stock" },
        { "id": "JOINED", "needs": ["stock"], "query": joined },
    ]);
    let facts = json!({ "stock": { "columns": { "id": "integer", "sku": "text" }, "max_age": "1d" } });
    install(conn, json!({ "name": "stock", "facts": facts, "check": checks }));
    conn.call("canary_report", &["stock", &stock(size).to_string()]);
}

fn stock(rows: usize) -> Json {
    each(rows, |n| json!({ "id": n, "sku": format!("sku-{n}") })).into()
}

fn facts(_: &Db, conn: &mut Conn, size: usize) {
    install(conn, pack_of_facts(size));
}

fn pack_of_facts(count: usize) -> Json {
    let facts: Json =
        (1..=count).map(|n| (format!("f{n}"), json!({ "columns": { "id": "integer" } }))).collect();
    let check = |n| {
        let fact = format!("f{n}");
        let example = example(&fact, json!({ "id": 1 }));
        json!({ "id": format!("C{n}"), "needs": [fact], "query": format!("SELECT id FROM {fact}"), "example": example })
    };
    json!({ "name": "facts", "facts": facts, "check": each(count, check) })
}

fn all_facts(count: usize) -> Json {
    json!({ "facts": (1..=count).map(|n| (format!("f{n}"), json!([{ "id": n }]))).collect::<Json>() })
}

// Alerts. The command's cycle judges only the check QUIET.

const QUIET: [&str; 2] = ["QUIET", "SELECT 1 WHERE 1 = 0"];

fn alerts_of_many(_: &Db, conn: &mut Conn, size: usize) {
    let check = |n| json!({ "id": format!("C{n}"), "query": "SELECT 1" });
    install(conn, json!({ "name": "many", "check": each(size, check) }));
    conn.call("canary_define", &QUIET);
    conn.call("canary_run", &[]);
}

fn alerts_of_one(_: &Db, conn: &mut Conn, size: usize) {
    conn.exec("CREATE TABLE flag AS SELECT 0 AS up");
    conn.call("canary_configure", &[&json!({ "history_limit": size }).to_string()]);
    conn.call("canary_define", &["FLAPS", "SELECT up FROM flag WHERE up = 1"]);
    for _ in 0..size {
        conn.exec("UPDATE flag SET up = 1 - up; SELECT canary_run() IS NULL");
    }
    conn.call("canary_define", &QUIET);
}

// Statements

fn script(statements: usize) -> String {
    let five = |n| {
        format!(
            "CREATE TABLE m{n} (id INTEGER PRIMARY KEY, name TEXT); ALTER TABLE m{n} ADD COLUMN total INTEGER;
             CREATE INDEX m{n}_name ON m{n} (name); INSERT INTO m{n} (id, name) VALUES (1, 'a') ON CONFLICT DO NOTHING;
             UPDATE m{n} SET total = 0 WHERE total IS NULL;"
        )
    };
    each(statements / 5, five).concat()
}

fn plain_inserts(statements: usize) -> String {
    each(statements, |n| format!("INSERT INTO seed VALUES ({n});")).concat()
}

fn recorded_statements(_: &Db, conn: &mut Conn, size: usize) {
    conn.exec("CREATE TABLE seed (id INTEGER)");
    conn.call("migrate_if_needed", &[&plain_inserts(size), ONCE]);
}
