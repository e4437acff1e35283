//! Whole scripts: real shapes, races, failures, and the engines' own rules.

use std::sync::atomic::{AtomicBool, Ordering};

use canary_tests::{
    ABSENT, Conn, Db, Engine, assert_fields, eventually, json, literal, on_every_engine, pick,
};

on_every_engine!(
    two_legacy_names_merge_and_the_newest_row_wins,
    legacy_keys_inside_json_are_rewritten,
    a_required_check_guards_the_change,
    a_required_check_is_judged_again_under_the_lock,
    sixteen_processes_start_together_and_one_applies,
    a_failure_or_a_script_that_never_converges_changes_nothing,
    a_lock_wait_is_bounded_and_names_the_holder,
    a_migration_joins_the_callers_transaction,
    what_the_engine_forbids_is_explained,
    a_probe_reports_and_leaves_no_trace,
    kept_probes_follow_the_schema,
    bad_scripts_name_their_fault;
    not_plain:
    a_killed_migration_leaves_the_data_as_it_was,
);

const TABLE: &str = "CREATE TABLE t (a INTEGER); INSERT INTO t VALUES (1)";

/// Holds the write lock, or on Postgres every row of `tables`.
fn writer(db: &Db, tables: &[(&str, &str)]) -> Conn {
    let updates: String =
        tables.iter().map(|(table, column)| format!("UPDATE {table} SET {column} = {column};")).collect();
    db.with(&format!("BEGIN; {updates}"))
}

fn two_legacy_names_merge_and_the_newest_row_wins(db: &Db) {
    let mut conn = db.connect();
    let mut script = String::new();
    let tables = ["tokens", "limits", "usage", "prefs"];
    for table in tables {
        conn.exec(&format!(
            "CREATE TABLE {table} (name TEXT, item TEXT, body TEXT, at INTEGER, PRIMARY KEY (name, item));
             INSERT INTO {table} VALUES ('old', 'x', 'lost', 1), ('older', 'x', 'won', 3), ('new', 'x', 'lost', 2),
                                        ('old', 'y', 'lost', 1), ('new', 'y', 'won', 5), ('older', 'z', 'won', 1)"
        ));
        for legacy in [":first", ":second"] {
            script += &format!(
                "INSERT INTO {table} (name, item, body, at) SELECT :name, item, body, at FROM {table} WHERE name = {legacy}
                 ON CONFLICT (name, item) DO UPDATE SET body = excluded.body, at = excluded.at WHERE excluded.at > {table}.at;"
            );
        }
        script += &format!("DELETE FROM {table} WHERE name IN (:first, :second);\r\n");
    }
    let options = json!({ "params": { "first": "old", "second": "older", "name": "new" } });
    assert_eq!(conn.try_apply(&script, options.clone()).unwrap(), "applied");
    for table in tables {
        assert_eq!(
            conn.text(&format!("SELECT name, item, body FROM {table} ORDER BY 2")),
            "new x won, new y won, new z won"
        );
    }
    let _writer = writer(db, &tables.map(|table| (table, "at")));
    assert_eq!(conn.try_apply(&script, options).unwrap(), "up_to_date");
}

fn legacy_keys_inside_json_are_rewritten(db: &Db) {
    let mut conn = db.with(&format!(
        r#"CREATE TABLE t (id INTEGER, doc {}); INSERT INTO t VALUES (1, '{{"it''s": 1}}'), (2, '{{"new": 2}}'), (3, NULL)"#,
        db.pick("TEXT", "jsonb")
    ));
    let script = db.pick(
        "\u{feff}UPDATE t SET doc = json_remove(json_set(doc, '$.new', json_extract(doc, @path)), @path) WHERE id < $below AND json_type(doc, @path) IS NOT NULL",
        "\u{feff}UPDATE t SET doc = doc - :key::text || jsonb_build_object('new', doc -> :key) WHERE id < :below AND doc ? :key",
    );
    let options = json!({ "params": { "key": "it's", "path": "$.\"it's\"", "below": 9 } });
    assert_eq!(conn.try_apply(script, options.clone()).unwrap(), "applied");
    assert_eq!(conn.text("SELECT doc FROM t WHERE id = 1").replace(' ', ""), r#"{"new":1}"#);
    let _writer = writer(db, &[("t", "id")]);
    assert_eq!(conn.try_apply(script, options).unwrap(), "up_to_date");
}

fn a_required_check_guards_the_change(db: &Db) {
    let mut conn = db.with(TABLE);
    conn.call("canary_define", &["drained", "SELECT a FROM t WHERE a = 1"]);
    let script = "ALTER TABLE t ADD COLUMN lease TEXT; CREATE INDEX t_lease ON t (lease)";
    let options = json!({ "require": ["drained"] });
    assert!(conn.try_apply(script, options.clone()).unwrap_err().message.contains("drained: fail"));
    conn.fails("SELECT lease FROM t");
    conn.exec("UPDATE t SET a = 2");
    assert_eq!(conn.try_apply(script, options.clone()).unwrap(), "applied");
    conn.exec("UPDATE t SET a = 1");
    let _writer = writer(db, &[("t", "a")]);
    assert_eq!(conn.try_apply(script, options).unwrap(), "up_to_date");
    assert!(
        conn.try_apply(script, json!({ "require": ["draned"] }))
            .unwrap_err()
            .message
            .contains("did you mean")
    );
}

fn a_required_check_is_judged_again_under_the_lock(db: &Db) {
    let mut conn = db.with(TABLE);
    conn.call("canary_define", &["drained", "SELECT a FROM t WHERE a = 2"]);
    // Another migration holds the lock, and breaks the check as it commits.
    let mut other = db.with("BEGIN");
    other.apply("UPDATE t SET a = 2");
    static SQLITE_WAS_BUSY: AtomicBool = AtomicBool::new(false);
    if db.is_sqlite() {
        let note_and_give_up = |_| {
            SQLITE_WAS_BUSY.store(true, Ordering::SeqCst);
            false
        };
        conn.raw_sqlite().busy_handler(Some(note_and_give_up)).unwrap();
    }
    std::thread::scope(|scope| {
        let call = scope.spawn(|| {
            conn.try_call(
                "migrate_if_needed",
                &["CREATE TABLE u (a INTEGER)", r#"{"apply": true, "require": ["drained"]}"#],
            )
        });
        canary_tests::eventually("the call has passed the check, and waits for the lock", || {
            assert!(!call.is_finished(), "the call did not wait");
            if db.is_sqlite() { SQLITE_WAS_BUSY.load(Ordering::SeqCst) } else { other.is_waited_for() }
        });
        other.exec("COMMIT");
        assert!(call.join().unwrap().unwrap_err().message.contains("drained: fail"));
    });
}

fn sixteen_processes_start_together_and_one_applies(first: &Db) {
    for journal in ["", "PRAGMA journal_mode = WAL;"] {
        let db = Db::new(first.engine);
        db.with(&format!("{TABLE}; {}", db.pick("PRAGMA journal_mode = DELETE", "")));
        let script = format!(
            "{} CREATE TABLE IF NOT EXISTS log (a INTEGER); ALTER TABLE t ADD COLUMN b INTEGER; UPDATE t SET b = a WHERE b IS NULL;
             INSERT INTO log SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM log); ALTER TABLE t DROP COLUMN a",
            db.pick(journal, "")
        );
        let call = format!(
            r#"SELECT migrate_if_needed({}, '{{"apply": true, "lock_timeout_ms": 60000}}')"#,
            literal(&script)
        );
        let results = db.together(16, &call);
        assert_eq!(results.iter().filter(|result| result["status"] == "applied").count(), 1, "{results:?}");
        assert_eq!(db.connect().text("SELECT * FROM log; SELECT * FROM t"), "1, 1");
    }
}

fn a_failure_or_a_script_that_never_converges_changes_nothing(db: &Db) {
    let mut conn = db.with(TABLE);
    let failing = conn.refuses("BEGIN; UPDATE t SET a = 2; COMMIT; CREATE TABLE u (a INTEGER NOT NULL);\nINSERT INTO u VALUES (NULL)");
    assert!(failing.contains("statement 3 on line 2"), "{failing}");
    for script in
        ["UPDATE t SET a = a + 1", "INSERT INTO t VALUES (5)", "-- canary:probe SELECT 0\nDELETE FROM t"]
    {
        assert!(conn.refuses(script).contains("doesn't converge"));
    }
    assert!(conn.refuses("UPDATE t SET a = typo").contains("typo"));
    assert!(conn.refuses("ALTER TABLE nowhere DROP COLUMN a").contains("nowhere"));
    assert_eq!(conn.text("SELECT * FROM t"), "1");
    conn.fails("SELECT * FROM u");
}

fn a_killed_migration_leaves_the_data_as_it_was(db: &Db) {
    let mut conn = db.with(TABLE);
    let flag = db.beside("flag");
    let stall = db.pick(
        format!("SELECT writefile('{}', ''); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1e9) SELECT max(i) FROM n", flag.display()),
        "SELECT pg_sleep(100)".into(),
    );
    let script = literal(&format!("UPDATE t SET a = 2; ALTER TABLE t ADD b TEXT; {stall}"));
    let mut victim = db
        .shell(&format!(r#"SELECT migrate_if_needed({script}, '{{"apply": true, "probe": "SELECT 1"}}')"#))
        .spawn()
        .unwrap();
    let end = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    eventually("it has changed the table", || {
        if db.is_sqlite() { flag.exists() } else { conn.text(end) == "1" }
    });
    victim.kill().unwrap();
    victim.wait().unwrap();
    assert_eq!(conn.text("SELECT * FROM t"), "1");
}

fn a_lock_wait_is_bounded_and_names_the_holder(db: &Db) {
    let mut conn = db.with(&format!("{TABLE}; {}", db.pick("PRAGMA busy_timeout = 900000", "")));
    let mut holder = writer(db, &[("t", "a")]);
    let pid = holder.process();
    for script in ["ALTER TABLE t ADD b TEXT", "UPDATE t SET a = 2"] {
        let failure = conn.try_apply(script, json!({})).unwrap_err();
        assert_eq!(failure.code, db.pick("5", "55P03"));
        assert!(
            failure.message.contains(&format!("pid {pid} ({}", db.pick("write", "RowExclusiveLock"))),
            "{failure}"
        );
    }
    holder.apply("CREATE TABLE u (a INTEGER)");
    assert!(conn.refuses("CREATE TABLE v (a INTEGER)").contains(&format!("pid {pid}")));
    assert_eq!(conn.text(db.pick("PRAGMA busy_timeout", "SHOW lock_timeout")), db.pick("900000", "0"));
}

fn a_migration_joins_the_callers_transaction(db: &Db) {
    let mut conn = db.with(TABLE);
    conn.exec("BEGIN; INSERT INTO t VALUES (2)");
    let result = conn.call(
        "migrate_if_needed",
        &["BEGIN; UPDATE t SET a = 3; COMMIT; DELETE FROM t WHERE a < 0", r#"{"apply": true}"#],
    );
    assert_fields!(result, {
        "status": "applied",
        "awaits_commit": true,
        "statements.0": { "changes": 2, "needed": true, "sql": "UPDATE t SET a = 3" },
        "statements.1.changes": 0,
    });
    if db.is_sqlite() {
        conn.refuses("UPDATE t SET a = a + 1");
        assert_eq!(conn.text("SELECT a FROM t"), "3, 3");
    }
    assert_eq!(conn.text("ROLLBACK; SELECT a FROM t"), "1");
}

fn what_the_engine_forbids_is_explained(db: &Db) {
    let mut conn = db.with(&format!("{TABLE}; CREATE TABLE u (a INTEGER)"));
    let mut read_only = db.connect_read_only();
    assert_eq!(read_only.probe("DROP TABLE u"), "needed");
    assert_eq!(read_only.apply("DROP TABLE IF EXISTS v"), "up_to_date");
    assert!(read_only.refuses("DROP TABLE u").contains("a connection that can write"));
    // A client's call is inside no statement.
    if db.engine != Engine::Plain {
        let under_cursor = r#"SELECT migrate_if_needed('DROP TABLE t', '{"apply": true}') FROM t"#;
        assert!(conn.fails(under_cursor).message.contains("cursor open"));
    }
    assert!(conn.refuses("-- canary:probe SELECT 1\nVACUUM").contains("by itself"));

    conn.exec(db.pick("BEGIN; SELECT * FROM t", "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT * FROM t"));
    db.with("UPDATE t SET a = 2");
    assert!(conn.refuses("DROP TABLE u").contains(db.pick("BEGIN IMMEDIATE", "READ COMMITTED")));
    conn.exec("ROLLBACK; SELECT * FROM u");
}

fn a_probe_reports_and_leaves_no_trace(db: &Db) {
    let mut conn = db.with(TABLE);
    let _writer = writer(db, &[("t", "a")]);
    let script = "DELETE FROM t WHERE a < 0; ALTER TABLE t ADD b TEXT; UPDATE t SET b = 'x'";
    conn.exec("BEGIN");
    let result = conn.call("migrate_if_needed", &[script]);
    assert_fields!(result, {
        "status": "needed",
        "statements.0.needed": false,
        "statements.1.needed": true,
        "statements.2.needed": true,
        "awaits_commit": ABSENT,
    });
    assert!(pick(&result, "message").contains(r#"{"apply": true}"#));
    assert_eq!(
        conn.text(db.pick("SELECT count(*) FROM sqlite_master", "SELECT pg_current_xact_id_if_assigned()")),
        db.pick("1", "NULL")
    );
    let plan =
        conn.rows(&format!("SELECT probe, needed, lock FROM canary_migration_plan({})", literal(script)));
    assert_eq!(
        [&plan[0][2], &plan[1][2]],
        db.pick(["write", "write"], ["ROW EXCLUSIVE", "ACCESS EXCLUSIVE"])
    );
    assert_eq!(conn.text(&plan[0][0]), "");
    assert_eq!(conn.text(&plan[1][0]), "1");

    let mut alone = |probe: &str| {
        pick(
            &conn
                .text(&format!(
                    "SELECT migrate_if_needed(NULL, {})",
                    literal(&json!({ "probe": probe }).to_string())
                ))
                .parse()
                .unwrap(),
            "status",
        )
    };
    for (probe, status) in [
        ("SELECT 0", "needed"),
        ("SELECT a FROM t WHERE a < 0;", "up_to_date"),
        ("select COUNT(*) AS n from t where a < 0", "up_to_date"),
        ("WITH x AS (SELECT * FROM t) SELECT count(*) FROM x", "needed"),
        ("SELECT count(*) = 0 FROM t", "up_to_date"),
        ("SELECT EXISTS (SELECT 1 FROM t WHERE a < 0)", "up_to_date"),
    ] {
        assert_eq!(alone(probe), status, "{probe}");
    }
}

fn kept_probes_follow_the_schema(db: &Db) {
    let mut conn =
        db.with("CREATE TABLE t (a INTEGER); CREATE UNIQUE INDEX u ON t (a); INSERT INTO t VALUES (1)");
    let script = "INSERT INTO t VALUES (:a) ON CONFLICT DO NOTHING";
    let with = |a: i64| json!({ "params": { "a": a } }).to_string();
    let mut status = |a| pick(&conn.call("migrate_if_needed", &[script, &with(a)]), "status");
    assert_eq!(status(1), "up_to_date");
    assert_eq!(status(1), "up_to_date");
    assert_eq!(status(2), "needed");
    assert_eq!(status(1), "up_to_date");
    db.with("DROP INDEX u");
    assert_eq!(status(1), "needed");
}

fn bad_scripts_name_their_fault(db: &Db) {
    let mut conn = db.with(TABLE);
    for (script, expected) in [
        (" -- nothing", "no statements"),
        ("BEGIN; DELETE FROM t", "no COMMIT"),
        ("CREATE TABLE IF NOT EXISTS t (a INTEGER)\nCREATE TABLE u (a INTEGER)", "semicolon"),
        ("ALTER TABLE t ADD a INTEGER\nUPDATE t SET a = 2", "semicolon"),
        ("DELETE FROM t;\nCOMMIT", "line 2"),
        ("DELETE FROM t; ROLLBACK", "statement 2"),
        ("SET ROLE other; DELETE FROM t", "before the call"),
        ("DELETE FROM t WHERE a = :a", "no value for :a"),
        ("DELETE FROM t;\n-- canary:probe SELECT 1", "above no statement"),
        ("-- canary:prob SELECT 1\nDELETE FROM t", "one line above"),
        ("-- canary:probe DELETE FROM t\nDELETE FROM t", "only a query that reads"),
        ("DELETE FROM t WHERE a = 'open", "unclosed quote"),
        (&" ".repeat((16 << 20) + 1), "16 MiB"),
    ] {
        let message = conn.refuses(script);
        assert!(message.contains(expected), "{message}");
    }
    assert!(conn.fails("SELECT migrate_if_needed(NULL)").message.contains("is NULL"));
    assert!(
        conn.fails(r#"SELECT migrate_if_needed('DELETE FROM t', '{"aply": true}')"#)
            .message
            .contains("unknown field")
    );
    assert_eq!(conn.text("SELECT * FROM t"), "1");
}

const FAMILY: &str = "PRAGMA foreign_keys = OFF; CREATE TABLE parent (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE child (parent INTEGER REFERENCES parent ON DELETE CASCADE);
    INSERT INTO parent VALUES (1, 'a'), (2, 'b'); INSERT INTO child VALUES (1), (2), (99); PRAGMA foreign_keys = ON";
const REBUILD: &str = "PRAGMA foreign_keys = OFF;
    -- canary:probe SELECT 1 FROM pragma_table_info('parent') WHERE name = 'name' AND NOT \"notnull\"
    BEGIN TRANSACTION;
    CREATE TABLE next (id INTEGER PRIMARY KEY, name TEXT NOT NULL); INSERT INTO next SELECT * FROM parent;
    DROP TABLE parent; ALTER TABLE next RENAME TO parent; PRAGMA foreign_key_check;
    COMMIT;
    PRAGMA foreign_keys = ON;";

#[test]
fn a_table_rebuild_keeps_every_child_and_adds_no_violation() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(FAMILY);
    let state = "SELECT count(*) FROM child; SELECT count(*) FROM parent; PRAGMA foreign_keys";
    assert!(
        conn.refuses(&REBUILD.replace("FROM parent;", "FROM parent WHERE id = 1;"))
            .contains("new foreign-key violation, from child to parent")
    );
    assert_eq!(conn.text(state), "3, 2, 1");
    conn.exec("BEGIN");
    assert!(conn.refuses(REBUILD).contains("outside a transaction"));
    conn.exec("COMMIT");
    // The orphan that was there before is no obstacle.
    assert_eq!(conn.apply(REBUILD), "applied");
    assert_eq!(conn.text(state), "3, 2, 1");
    let _writer = db.with("BEGIN IMMEDIATE");
    assert_eq!(conn.apply(REBUILD), "up_to_date");
    conn.exec("PRAGMA foreign_keys = OFF");
    assert!(
        conn.refuses("PRAGMA foreign_keys = ON; REPLACE INTO parent VALUES (1, 'a')")
            .contains("the foreign key from child")
    );
}

#[test]
fn an_interrupt_rolls_back_and_restores_foreign_keys() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(FAMILY);
    let handle = conn.raw_sqlite().get_interrupt_handle();
    let stop = move |_: &rusqlite::functions::Context| {
        handle.interrupt();
        Ok(1)
    };
    conn.raw_sqlite()
        .create_scalar_function("stop", 0, rusqlite::functions::FunctionFlags::SQLITE_UTF8, stop)
        .unwrap();
    let script = REBUILD
        .replace("PRAGMA foreign_key_check", "CREATE INDEX i ON child (parent); SELECT stop() FROM child");
    assert_eq!(conn.try_apply(&script, json!({})).unwrap_err().code, "9");
    assert!(conn.raw_sqlite().is_autocommit());
    assert_eq!(conn.text("PRAGMA foreign_keys"), "1");
    assert_eq!(conn.probe(REBUILD), "needed");
}

#[test]
fn sqlites_own_spellings_are_understood() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with(
        "CREATE TABLE box (id INTEGER PRIMARY KEY AUTOINCREMENT, [w w] INT UNIQUE, tag DEFAULT new, area AS (`w w` * 2));
         INSERT INTO box (\"w w\") VALUES (2); CREATE VIRTUAL TABLE doc USING fts5(body)",
    );
    for script in [
        "ALTER TABLE main.BOX ADD 'Area' INT",
        "INSERT OR IGNORE INTO box (`w w`) VALUES ('2')",
        "REPLACE INTO box (id, [w w]) VALUES (1, 2.0)",
        "UPDATE box INDEXED BY sqlite_autoindex_box_1 SET tag = \"new\" WHERE [w w] = 2",
        "DELETE FROM doc WHERE doc MATCH 'x'; CREATE VIRTUAL TABLE IF NOT EXISTS doc USING fts5(body)",
    ] {
        assert_eq!(conn.probe(script), "up_to_date", "{script}");
    }
    let result = conn.call(
        "migrate_if_needed",
        &["PRAGMA synchronous = OFF; PRAGMA journal_mode = DELETE", r#"{"apply": true}"#],
    );
    assert!(pick(&result, "statements.0.note").contains("run it yourself"));
    assert_eq!(pick(&result, "status"), "applied");
    assert_eq!(conn.text("PRAGMA journal_mode"), "delete");
}

#[test]
fn an_invalid_postgres_index_is_not_already_there() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (id serial, k int); INSERT INTO t (k) VALUES (1), (1)");
    let script = "CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS u ON t (k)";
    conn.fails(script);
    conn.exec("DELETE FROM t WHERE id = 2");
    assert_eq!(conn.probe(script), "needed");
    assert!(conn.refuses(script).contains("CONCURRENTLY can't run inside a transaction"));
    assert_eq!(conn.apply(&script.replace("CONCURRENTLY", "")), "applied");
    assert_eq!(conn.apply(script), "up_to_date");
    // A sequence's counter is not a change, and the probe doesn't advance it.
    assert_eq!(conn.apply("INSERT INTO t (k) VALUES (1) ON CONFLICT DO NOTHING"), "up_to_date");
    assert_eq!(conn.text("SELECT last_value FROM t_id_seq"), "2");
}
