//! A check that waits behind a migration on Postgres never reads the new schema over the old rows.

use canary_tests::{Conn, Db, Engine, Json, assert_fields, json};

const NEGATIVE: &str = "SELECT v FROM t WHERE v < 0";
const TABLE: &str = "CREATE TABLE t (id int, v int); INSERT INTO t VALUES (1, :v)";
const COLUMN_SWAP: &str =
    "ALTER TABLE t ADD w int; UPDATE t SET w = v; ALTER TABLE t DROP v; ALTER TABLE t RENAME w TO v";

/// After `migration`, `query` has a row exactly if `:v` is negative. Names are sought in `a`, then in `b`.
struct Change {
    setup: &'static str,
    migration: &'static str,
    query: &'static str,
}

const fn change(setup: &'static str, migration: &'static str) -> Change {
    Change { setup, migration, query: NEGATIVE }
}

const COLUMNS: &[Change] = &[
    change(TABLE, COLUMN_SWAP),
    change(
        "CREATE TABLE t (v int, w int); INSERT INTO t VALUES (:v, -(:v))",
        "ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v; UPDATE t SET v = x",
    ),
    Change {
        setup: TABLE,
        migration: "ALTER TABLE t ADD n int; UPDATE t SET n = v; ALTER TABLE t ALTER n SET NOT NULL",
        query: "SELECT id FROM t WHERE n IS NULL OR n < 0",
    },
    change(TABLE, "ALTER TABLE t ALTER v TYPE bigint"),
    Change {
        setup: "CREATE TYPE pair AS (v int); CREATE TABLE t (p pair); INSERT INTO t VALUES (ROW(:v))",
        migration: "LOCK t; ALTER TYPE pair ADD ATTRIBUTE w int; UPDATE t SET p.w = (p).v",
        query: "SELECT 1 FROM t WHERE coalesce((p).w, -(:v)) < 0",
    },
];

const TABLES: &[Change] = &[
    change(TABLE, "TRUNCATE t; INSERT INTO t VALUES (1, :v)"),
    change(TABLE, "DROP TABLE t; CREATE TABLE t AS SELECT :v AS v"),
    change(
        "CREATE TABLE t AS SELECT :v AS v; CREATE TABLE next AS SELECT -(:v) AS v",
        "UPDATE next SET v = :v; ALTER TABLE t RENAME TO old; ALTER TABLE next RENAME TO t",
    ),
    change(
        "CREATE TABLE t AS SELECT :v AS v; CREATE TABLE b.t AS SELECT -(:v) AS v",
        "UPDATE b.t SET v = :v; DROP TABLE a.t",
    ),
    Change {
        setup: "CREATE TABLE t AS SELECT :v AS v; CREATE TABLE b.t AS SELECT -(:v) AS v",
        migration: "LOCK t; UPDATE b.t SET v = :v; ALTER SCHEMA a RENAME TO c; ALTER SCHEMA b RENAME TO a;
                    ALTER SCHEMA c RENAME TO b",
        query: "SELECT v FROM a.t WHERE v < 0",
    },
];

const DESCENDANTS: &[Change] = &[
    change(
        "CREATE TABLE t (v int) PARTITION BY LIST (v); CREATE TABLE old PARTITION OF t DEFAULT;
         INSERT INTO t VALUES (:v); CREATE TABLE next AS SELECT -(:v) AS v",
        "UPDATE next SET v = :v; ALTER TABLE t DETACH PARTITION old; ALTER TABLE t ATTACH PARTITION next DEFAULT",
    ),
    change(
        "CREATE TABLE t (v int); CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (:v)",
        "LOCK t; INSERT INTO t TABLE child; ALTER TABLE child NO INHERIT t",
    ),
    change(
        "CREATE TABLE t (v int); INSERT INTO t VALUES (:v); CREATE TABLE child AS SELECT -(:v) AS v",
        "LOCK t; DELETE FROM child; ALTER TABLE child INHERIT t",
    ),
];

const VIEWS: &[Change] = &[
    change(
        "CREATE TABLE old AS SELECT :v AS v; CREATE TABLE next AS SELECT -(:v) AS v;
         CREATE VIEW near AS TABLE old; CREATE VIEW t AS TABLE near",
        "UPDATE next SET v = :v; CREATE OR REPLACE VIEW near AS TABLE next",
    ),
    change("CREATE MATERIALIZED VIEW t AS SELECT :v AS v", "REFRESH MATERIALIZED VIEW t"),
    Change {
        setup: "CREATE TABLE t (id int, v int); INSERT INTO t VALUES (1, :v);
                CREATE FUNCTION negatives() RETURNS SETOF int STABLE LANGUAGE plpgsql
                AS 'BEGIN RETURN QUERY SELECT v FROM t WHERE v < 0; END'",
        migration: COLUMN_SWAP,
        query: "SELECT negatives()",
    },
];

const MEANINGS: &[Change] = &[
    Change {
        setup: "CREATE TABLE t AS SELECT :v AS v; CREATE FUNCTION is_bad(v int) RETURNS bool RETURN v < 0",
        migration: "LOCK t; UPDATE t SET v = -v; CREATE OR REPLACE FUNCTION is_bad(v int) RETURNS bool RETURN v > 0",
        query: "SELECT v FROM t WHERE is_bad(v)",
    },
    Change {
        setup: "CREATE TYPE sign AS ENUM ('-1', '1'); CREATE TABLE t AS SELECT (:v)::text::sign AS v",
        migration:
            "LOCK t; ALTER TYPE sign RENAME VALUE '1' TO 'x'; ALTER TYPE sign RENAME VALUE '-1' TO '1';
                    ALTER TYPE sign RENAME VALUE 'x' TO '-1'; UPDATE t SET v = (:v)::text::sign",
        query: "SELECT v FROM t WHERE v::text = '-1'",
    },
    Change {
        setup: "CREATE TABLE t AS SELECT :v AS v FROM generate_series(1, 2)",
        migration: "LOCK t; DELETE FROM t; INSERT INTO t VALUES (:v); CREATE UNIQUE INDEX ON t (v)",
        query: "SELECT t.v FROM t LEFT JOIN t AS same USING (v) WHERE t.v < 0",
    },
];

/// The verdict of `C`, called after `begin`, while `migration` holds a lock that it needs.
fn overtaken(db: &Db, conn: &mut Conn, begin: &str, migration: &str) -> Json {
    conn.exec(begin);
    let verdict = db.racing(&format!("SET LOCAL search_path = a, b; {migration}"), || conn.check("C"));
    conn.exec(if begin.is_empty() { "" } else { "COMMIT" });
    verdict
}

/// Empties the schemas `a` and `b`, runs `setup`, and makes `query` the check `C`.
fn start_afresh(conn: &mut Conn, setup: &str, query: &str) {
    conn.exec("DROP SCHEMA IF EXISTS a, b CASCADE; CREATE SCHEMA a; CREATE SCHEMA b; SET search_path = a, b, public");
    conn.exec(setup);
    conn.call("canary_define", &["C", query]);
}

fn assert_one_instant(changes: &[Change]) {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    for change in changes {
        for (value, status) in [("1", "pass"), ("-1", "fail")] {
            let [setup, migration, query] =
                [change.setup, change.migration, change.query].map(|sql| sql.replace(":v", value));
            for begin in
                ["", "BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ", "BEGIN ISOLATION LEVEL SERIALIZABLE"]
            {
                start_afresh(&mut conn, &setup, &query);
                let verdict = overtaken(&db, &mut conn, begin, &migration);
                let case = format!("{begin}; {migration}: {verdict}");
                let bare = conn.rows(&query).len();
                assert_eq!(bare, usize::from(status == "fail"), "{case}");
                if begin.contains("ISOLATION") {
                    assert_eq!(verdict["reason"], "table_rewritten", "{case}");
                    assert!(verdict["message"].to_string().contains("Try again"), "{case}");
                } else {
                    assert_eq!(verdict["status"], status, "{case}");
                    assert_eq!(verdict["violations"], bare, "{case}");
                }
            }
        }
    }
}

#[test]
fn a_column_is_replaced() {
    assert_one_instant(COLUMNS);
}

#[test]
fn a_table_is_replaced() {
    assert_one_instant(TABLES);
}

#[test]
fn a_partition_or_a_child_comes_or_goes() {
    assert_one_instant(DESCENDANTS);
}

#[test]
fn what_is_behind_a_view_or_a_function_changes() {
    assert_one_instant(VIEWS);
}

#[test]
fn a_function_a_label_or_a_key_changes_what_rows_mean() {
    assert_one_instant(MEANINGS);
}

#[test]
fn a_change_in_a_savepoint_counts_and_one_that_is_undone_does_not() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    for (ending, status) in [("RELEASE s", "error"), ("ROLLBACK TO s", "fail")] {
        start_afresh(&mut conn, &TABLE.replace(":v", "-1"), NEGATIVE);
        let migration = format!("LOCK t; SAVEPOINT s; {COLUMN_SWAP}; {ending}");
        let verdict = overtaken(&db, &mut conn, "BEGIN ISOLATION LEVEL REPEATABLE READ", &migration);
        assert_eq!(verdict["status"], status, "{verdict}");
    }
}

#[test]
fn maintenance_and_changes_to_other_tables_spoil_nothing() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    let others = "CREATE TABLE other (id int, v int); CREATE SCHEMA tenant; CREATE TABLE tenant.t (v int)";
    start_afresh(&mut conn, &format!("{}; {others}", TABLE.replace(":v", "-1")), NEGATIVE);
    for harmless in [
        "ANALYZE t",
        "CREATE INDEX ON t (v)",
        "COMMENT ON TABLE t IS 'new'",
        "ALTER TABLE other DROP v",
        "DROP SCHEMA tenant CASCADE",
        "CREATE FUNCTION unused() RETURNS int RETURN 1",
    ] {
        let verdict = overtaken(
            &db,
            &mut conn,
            "BEGIN ISOLATION LEVEL REPEATABLE READ",
            &format!("LOCK t; {harmless}"),
        );
        assert_eq!(verdict["status"], "fail", "{harmless}: {verdict}");
    }
    conn.exec(&format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {COLUMN_SWAP}"));
    assert_eq!(conn.outcome("C"), "fail null");
}

#[test]
fn a_concurrent_refresh_is_a_write_like_any_other() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    start_afresh(
        &mut conn,
        "CREATE MATERIALIZED VIEW t AS SELECT -1 AS v; CREATE UNIQUE INDEX ON t (v)",
        NEGATIVE,
    );
    conn.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    db.with("REFRESH MATERIALIZED VIEW CONCURRENTLY a.t");
    assert_eq!(conn.outcome("C"), "fail null");
}

#[test]
fn a_check_that_raised_on_the_old_rows_is_judged_again() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    start_afresh(&mut conn, &TABLE.replace(":v", "-1"), "SELECT id FROM t WHERE 1 / coalesce(v, 0) < 0");
    assert_fields!(overtaken(&db, &mut conn, "", COLUMN_SWAP), { "status": "fail", "violations": 1 });
}

#[test]
fn every_kind_of_check_and_of_call_is_judged_again() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(&format!("{}; CREATE TABLE parent AS SELECT 1 AS id", TABLE.replace(":v", "-1")));
    let pack = json!({ "name": "p", "check": [
        { "id": "holds", "table": "t", "holds": "v IS NULL" },
        { "id": "not-null", "table": "t", "not_null": "v" },
        { "id": "orphans", "orphans": { "parent": "parent", "column": "id", "from": [{ "table": "t", "column": "v" }] } },
        { "id": "sides", "left": "SELECT id, v FROM t", "right": "SELECT 1 AS id, -1 AS v" },
    ] });
    conn.call("canary_install", &[&pack.to_string()]);
    let truth = "holds fail, not-null pass, orphans fail, sides pass";
    for (sql, expected) in [
        ("SELECT id, status FROM canary_checks()", truth),
        ("SELECT key FROM canary_findings('orphans')", "[-1]"),
        ("SELECT canary_run() -> 'recorded'", "true"),
    ] {
        assert_eq!(db.racing(COLUMN_SWAP, || conn.text(sql)), expected);
    }
    assert_eq!(conn.text("SELECT id, status FROM canary_status"), truth);
}

#[test]
fn facts_that_the_calling_statement_read_are_never_held_against_a_newer_snapshot() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(&format!("{}; CREATE TABLE copy AS SELECT id FROM t", TABLE.replace(":v", "-1")));
    let fields = json!({ "needs": "ids", "facts": { "ids": { "columns": { "id": "integer" } } } });
    conn.call("canary_define", &["C", "SELECT id FROM t EXCEPT SELECT id FROM ids", &fields.to_string()]);
    let migration = format!("{COLUMN_SWAP}; UPDATE t SET id = id + 1; UPDATE copy SET id = id + 1");
    let mut reason = |options: &str| {
        let sql = format!("SELECT v ->> 'status', v ->> 'reason' FROM canary_check('C', {options}) v");
        db.racing(&migration, || conn.text(&sql))
    };
    let read = "(SELECT jsonb_build_object('facts', jsonb_build_object('ids', jsonb_agg(copy))) FROM copy)";
    assert_eq!(reason(read), "error table_rewritten");
    assert_eq!(reason(r#"'{"facts": {"ids": [{"id": 3}]}}'"#), "pass NULL");
}
