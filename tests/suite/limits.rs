//! Each limit holds at its bound and refuses just past it, in a process whose memory and processor time are capped.
//! On SQLite so is its stack. Without the extension the caps are the backend's, and not the core's.

use std::process::{Command, Stdio};

use canary_tests::{Db, Ran, json, literal, on_every_engine, output};

on_every_engine!(
    deep_nesting_overflows_no_stack,
    each_limit_holds_at_its_bound_and_refuses_just_past_it,
    evidence_is_cut_and_says_so
);

const CAPS: [&str; 2] = ["--data=1200000000", "--cpu=120"];

/// Runs SQL in a capped process. A stack overflow or a failed allocation would end it with a signal.
fn capped(db: &Db, stack: usize, sql: &str) -> Result<(), String> {
    if !db.is_sqlite() {
        let mut conn = db.connect();
        output(
            canary_tests::Cluster::command_in(&db.cluster().dir, "prlimit")
                .args(CAPS)
                .args(["--pid", &conn.process()]),
        );
        let result = conn.try_rows(sql).map(drop).map_err(|failure| failure.message);
        conn.exec("SELECT 1");
        return result;
    }
    db.write("input.sql", format!("{sql};"));
    let shell = db.shell(".read input.sql");
    let mut command = Command::new("prlimit");
    command.args(CAPS).arg(format!("--stack={stack}")).arg(shell.get_program()).args(shell.get_args());
    let ran = Ran::of(command.current_dir(db.beside("")).stdout(Stdio::null()));
    assert!(ran.code >= 0, "it crashed on {sql:.200}: {:.300}", ran.err);
    if ran.code == 0 { Ok(()) } else { Err(ran.err) }
}

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

fn call(function: &str, args: &[&str]) -> String {
    format!("{} IS NULL", canary_tests::call(function, args))
}

fn each_limit_holds_at_its_bound_and_refuses_just_past_it(db: &Db) {
    let probe = |limit: usize, name: &str, sql: &dyn Fn(usize) -> String| {
        capped(db, 8 << 20, &sql(limit)).unwrap();
        let message = capped(db, 8 << 20, &sql(limit + 1)).unwrap_err();
        assert!(message.contains(&format!("limit of {name}")), "{message:.300}");
    };
    // The engine makes the padding, which is much quicker than sending it.
    let padded = |text: &str, size: usize| {
        let pad = size - text.len();
        format!(
            "{} || {}",
            literal(text),
            db.pick(format!("printf('%{pad}s', '')"), format!("repeat(' ', {pad})"))
        )
    };
    let pack = |checks: usize| {
        let checks: Vec<_> =
            (0..checks).map(|id| json!({ "id": id.to_string(), "query": "SELECT 1" })).collect();
        json!({ "name": "p", "check": checks }).to_string()
    };
    let declaration = db.with("CREATE TABLE t (a INTEGER)").export().to_string();
    probe(16 << 20, "16 MiB", &|size| format!("SELECT canary_install({})", padded(&pack(1), size)));
    probe(16 << 20, "16 MiB", &|size| {
        format!("SELECT migrate_if_needed({})", padded("DELETE FROM t;", size))
    });
    probe(64 << 20, "64 MiB", &|size| format!("SELECT canary_check('0', {})", padded("{}", size)));
    probe(64 << 20, "64 MiB", &|size| format!("SELECT canary_report('slots', {})", padded("[]", size)));
    probe(64 << 20, "64 MiB", &|size| format!("SELECT canary_attest_report({})", padded(&declaration, size)));
    probe(128, "128 levels", &|depth| {
        call(
            "canary_check",
            &[
                "B-01",
                &format!(r#"{{"facts": {{"queued_counts": [{{"x": {}}}]}}}}"#, nested("[", "]", depth - 4)),
            ],
        )
    });
    probe(1000, "1,000 levels", &|depth| {
        call("canary_define", &["0", &format!("SELECT {}", nested("(", ")", depth))])
    });
    probe(10_000, "10,000 checks", &|checks| call("canary_install", &[&pack(checks)]));
    assert!(db.connect().fails("SELECT canary_define('more', 'SELECT 1')").message.contains("10,000 checks"));
    assert_eq!(db.connect().text("SELECT count(*) FROM canary_invariants"), "10000");
}

fn evidence_is_cut_and_says_so(db: &Db) {
    let mut conn = db.connect();
    for (length, expected) in [(1024, "x".repeat(1024)), (1025, "x".repeat(1024) + "...[cut]")] {
        conn.try_out(&format!("SELECT 1 AS k, '{}' AS v", "x".repeat(length)));
        assert_eq!(conn.check("T")["sample"][0]["evidence"]["v"], expected);
    }
}

/// SQLite's stack is that of a thread under musl. Unoptimized code needs far more, and isn't shipped.
fn deep_nesting_overflows_no_stack(db: &Db) {
    let is_optimized = canary_tests::sqlite_library().metadata().unwrap().len() < 12 << 20;
    let stack = if is_optimized { 128 << 10 } else { 2 << 20 };
    let column = |default: &str| {
        json!({ "schema_version": 1, "artifacts": { "tables": [{ "name": "t", "columns": [{ "name": "a", "type": "integer", "default": default }] }] } }).to_string()
    };
    for depth in [20, 40, 90, 120, 999, 100_000] {
        let mut calls = Vec::new();
        for deep in [nested("[", "]", depth), nested(r#"{"a":"#, "}", depth)] {
            calls.extend([
                call("canary_check", &["B-01", &format!(r#"{{"now": {deep}}}"#)]),
                call("canary_report", &["slots", &format!(r#"[{{"x": {deep}}}]"#)]),
                call("canary_attest_report", &[&column("1").replace(r#""name":"t""#, &format!(r#""name":"t","lifecycle":{deep}"#))]),
                call("migrate_if_needed", &["UPDATE t SET a = :a", &format!(r#"{{"params": {{"a": {deep}}}}}"#)]),
                call("canary_define", &["T", "SELECT 1", &format!(r#"{{"example": [{{"name": "e", "expect": "fail", "rows": {{"t": [{{"a": {deep}}}]}}}}]}}"#)])
                    + "; SELECT * FROM canary_invariants; SELECT * FROM canary_prove()",
                call("canary_define", &["T", &format!("SELECT '{deep}' AS j"), r#"{"json": "j"}"#]) + "; SELECT canary_run()",
                call("canary_json_valid", &[&deep]),
                call("canary_json_remove", &[&deep, &format!("${}", ".a".repeat(depth))]),
                call("canary_json_remove", &[&deep, &format!("${}", "[*]".repeat(depth))]),
                format!("CREATE TABLE IF NOT EXISTS n{depth} (a INTEGER /* canary: {{\"lifecycle\": {deep}}} */); SELECT canary_catalog_export()"),
            ]);
        }
        let toml =
            [nested("[", "]", depth), nested("{a=", "}", depth), format!("1\n{}b = 1", "a.".repeat(depth))];
        calls.extend(toml.map(|deep| {
            call("canary_install", &[&format!("name = 'p'\nexample_data.t.defaults.a = {deep}")])
        }));
        calls.extend(
            [nested("(", ")", depth), nested("(?:a|", ")*", depth)]
                .map(|deep| call("canary_match", &["a", &deep])),
        );
        for (open, close) in [
            ("(", ")"),
            ("NOT ", ""),
            ("- ", ""),
            ("abs(", ")"),
            ("1 + ", ""),
            ("1 OR ", ""),
            ("CASE WHEN ", " THEN 1 END"),
            ("", "::int"),
        ] {
            calls.push(call("canary_attest_report", &[&column(&nested(open, close, depth))]));
            // What SQLite itself needs for deep SQL is not ours to bound, so the table is missing.
            calls.push(call(
                "canary_migration_probes",
                &[&format!("CREATE TABLE m (a); UPDATE m SET a = 1 WHERE {}", nested(open, close, depth))],
            ));
        }
        let db = Db::new(db.engine);
        db.with("CREATE TABLE t (a INTEGER DEFAULT 1)");
        for sql in calls {
            assert!(
                !capped(&db, stack, &sql).is_err_and(|message| message.contains("internal error")),
                "{sql:.200}"
            );
        }
    }
}
