//! The bundled fleet pack. Its thresholds and quiet cases are its own examples; these run them, and
//! show what takes real tables or several cycles.

use canary_tests::{Conn, Db, Engine, Json, assert_fields, json, on_every_engine, pick, root};

use crate::cycles::{START, brief, run_with};

on_every_engine!(
    every_bundled_check_is_proven_and_has_a_runbook,
    the_manual_lists_the_checks_and_parameters,
    without_facts_or_memory_the_rest_are_judged,
    an_older_install_is_judged_and_the_verdict_says_so,
    mixed_spellings_compare_as_instants_at_the_edges,
    one_bad_value_is_one_finding,
    a_finished_execution_that_runs_again_is_caught,
    a_zombies_timer_resets_as_its_rule_says,
    secrets_reach_no_verdict_history_alert_error_or_log,
);

const NOW: &str = r#"{"now": "2026-01-01T00:00:00Z"}"#;

fn installed(db: &Db) -> Conn {
    let mut conn = db.fleet();
    conn.exec("SELECT canary_install('fleet')");
    conn
}

fn execution(id: &str, status: &str, started_at: &str, completed_at: &str) -> String {
    format!(
        "INSERT INTO schedule_executions (id, agent_name, status, started_at, completed_at) VALUES ('{id}', 'a1', '{status}', '{started_at}', nullif('{completed_at}', ''));"
    )
}

fn findings(conn: &mut Conn, id: &str) -> String {
    conn.text(&format!("SELECT key, severity, reason FROM canary_findings('{id}', '{NOW}')"))
}

fn every_bundled_check_is_proven_and_has_a_runbook(db: &Db) {
    let proof = "SELECT id, example, detail FROM canary_prove() WHERE NOT ok; SELECT count(DISTINCT id) FROM canary_prove()";
    // With no table at all, and then read-only beside real rows that would fail.
    assert_eq!(db.connect_read_only().text(proof), db.pick("24", "26"));
    let mut conn = installed(db);
    conn.exec(&execution("x", "running", "soon", ""));
    conn.call("canary_install", &["health"]);
    assert_eq!(db.connect_read_only().text(proof), db.pick("24", "26"));
    assert_eq!(
        conn.text("SELECT id FROM canary_invariants WHERE coalesce(runbook, '') = '' OR name = id"),
        ""
    );
}

fn the_manual_lists_the_checks_and_parameters(db: &Db) {
    let mut conn = installed(db);
    let manual = std::fs::read_to_string(root().join("docs/reference/fleet-pack.md")).unwrap();
    let listed: Vec<_> = manual
        .lines()
        .filter(|line| line.starts_with("| ") && line.split(' ').nth(1).unwrap().contains("-0"))
        .collect();
    let checks = conn.rows("SELECT id, name, severity FROM canary_invariants");
    assert_eq!(listed.len(), checks.len());
    for (line, check) in listed.iter().zip(checks) {
        let verdict = conn.check(&check[0]);
        let mut facts: Vec<_> = verdict["facts"].as_object().unwrap().keys().map(String::as_str).collect();
        facts.sort();
        assert!(line.starts_with(&format!("| {} | {} |", check.join(" | "), facts.join(", "))), "{line}");
    }
    let pack: Json = conn
        .text(&format!("SELECT definition FROM {}packs", db.pick("_canary_", "canary.own_")))
        .parse()
        .unwrap();
    for (name, value) in pack["params"].as_object().unwrap() {
        assert!(manual.contains(&format!("`{name}` {value}")), "{name}");
    }
}

fn without_facts_or_memory_the_rest_are_judged(db: &Db) {
    let mut conn = installed(db);
    let passing = conn.text("SELECT id FROM canary_checks() WHERE status = 'pass'");
    assert_eq!(passing, "B-01, E-01, E-03, E-04, E-05, E-06, G-03, G-04, H-01, L-03");
    assert_eq!(conn.outcome("E-02"), "blind no_memory");
    let needs = [
        ("B-02", "drain_tick"),
        ("B-08", "containers"),
        ("R-01", "zombies"),
        ("RD-04", "containers"),
        ("RD-05", "containers"),
        ("S-01", "slots"),
        ("S-02", "slots"),
        ("S-03", "slot_ttls"),
    ];
    for (id, fact) in needs {
        let verdict = conn.check(id);
        assert_fields!(verdict, { "status": "blind", "reason": "fact_not_read" });
        assert!(pick(&verdict, "message").contains(fact), "{verdict}");
    }
}

fn an_older_install_is_judged_and_the_verdict_says_so(db: &Db) {
    let mut conn = installed(db);
    conn.exec(&execution("old", "running", "2025-01-01", ""));
    conn.exec("ALTER TABLE schedule_executions DROP COLUMN lease_expires_at; DROP TABLE agent_reports; INSERT INTO agent_tags VALUES ('gone', 'x')");
    assert_eq!(findings(&mut conn, "E-01"), r#"["old"] critical NULL"#);
    assert_eq!(findings(&mut conn, "E-05"), r#"["old"] major NULL"#);
    assert!(
        pick(&conn.check("L-03"), "message").starts_with("1 violation; the table agent_reports was skipped")
    );
    conn.exec("ALTER TABLE schedule_executions DROP COLUMN claude_session_id");
    assert_eq!(conn.text("SELECT id FROM canary_checks() WHERE reason = 'missing_column'"), "E-05");
}

fn mixed_spellings_compare_as_instants_at_the_edges(db: &Db) {
    let mut conn = installed(db);
    conn.exec(db.pick("", "SET timezone = 'Pacific/Kiritimati'"));
    // 3900 s before now, which is both E-01's limit and the edge of the window.
    let edges = [
        "2025-12-31T22:55:00§Z",
        "2025-12-31T22:55:00§",
        "2025-12-31 22:55:00§",
        "2025-12-31 10:55:00§-12:00",
        "2026-01-01T12:55:00§+14:00",
    ];
    for (number, edge) in edges.iter().enumerate() {
        let (at, before) = (edge.replace('§', ""), edge.replace("55:00§", "54:59.999999"));
        for (name, time) in [("at", &at), ("before", &before)] {
            conn.exec(
                &(execution(&format!("run-{name}{number}"), "running", time, "")
                    + &execution(&format!("end-{name}{number}"), "failed", time, "")),
            );
        }
    }
    let all = |name: &str, severity: &str| {
        (0..5).map(|number| format!(r#"["{name}{number}"] {severity} NULL"#)).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(
        [findings(&mut conn, "E-01"), findings(&mut conn, "E-03")],
        [all("run-before", "critical"), all("end-at", "major")]
    );
}

fn one_bad_value_is_one_finding(db: &Db) {
    let mut conn = installed(db);
    conn.exec(&(execution("bad", "running", "soon", "") + &execution("late", "running", "2025-01-01", "")));
    assert_eq!(findings(&mut conn, "E-01"), r#"["bad"] minor unreadable_timestamp, ["late"] critical NULL"#);
    conn.exec(
        r#"INSERT INTO schedule_executions (id, agent_name, status, started_at, queued_at, backlog_metadata)
           VALUES ('broken', 'a1', 'queued', '', '', '{"a'), ('nul', 'a1', 'queued', '', '', '"\u0000"')"#,
    );
    assert_eq!(findings(&mut conn, "E-04"), r#"["broken"] major backlog_metadata_invalid_json"#);
    assert_eq!(findings(&mut conn, "G-04"), "");
}

fn a_finished_execution_that_runs_again_is_caught(db: &Db) {
    let mut conn = installed(db);
    conn.exec(
        &(execution("recent", "skipped", "", "2025-12-31 18:30:00-05:00")
            + &execution("older", "success", "", "2025-12-31T23:29:59Z")),
    );
    let cycle = |conn: &mut Conn, at| run_with(conn, at, json!({ "only": ["E-02"] }));
    assert_eq!([0, 300].map(|at| brief(&cycle(&mut conn, at))), ["blind", "pass"]);
    conn.exec("UPDATE schedule_executions SET status = 'running'");
    assert_fields!(cycle(&mut conn, 600), {
        "alerts.0.kind": "fired",
        "checks.0.violations": 1,
        "checks.0.sample.0.evidence": {
            "agent_name": "a1",
            "current_status": "running",
            "execution_id": "recent",
            "previous_status": "skipped",
        },
    });
}

fn a_zombies_timer_resets_as_its_rule_says(db: &Db) {
    let mut conn = installed(db);
    // The time, whether the pid is there, whether the scan worked, and when the container started.
    let steps = [
        (0, true, true, 0, "blind"),
        (300, false, true, 0, "pass"),
        (400, true, true, 0, "pass"),
        (700, false, false, 0, "blind"),
        (999, true, true, 0, "pass"),
        (1000, true, true, 0, "fail"),
        (1100, true, true, 1050, "pass"),
        (1600, false, false, 1050, "blind"),
        (1701, true, true, 1050, "pass"),
        (2301, true, true, 1050, "fail"),
    ];
    for (at, present, ok, started, expected) in steps {
        let facts = json!({
            "zombies": if present { json!([{ "agent_name": "a1", "pid": 7 }]) } else { json!([]) },
            "zombie_scans": [{ "agent_name": "a1", "ok": ok }],
            "containers": [{ "agent_name": "a1", "started_at": (START + started).to_string() }],
        });
        assert_eq!(
            run_with(&mut conn, at, json!({ "only": ["R-01"], "facts": facts }))["status"],
            expected,
            "at {at}"
        );
    }
}

fn secrets_reach_no_verdict_history_alert_error_or_log(db: &Db) {
    let mut conn = installed(db);
    conn.exec(r#"UPDATE schedule_executions SET backlog_metadata = '{"nearby": "xoxb-1 gh' || 'p_Hush' || 'Hush\u0000'"#);
    let mut seen = conn.text(
        "SELECT canary_run(); SELECT * FROM canary_findings('G-04'); SELECT * FROM canary_findings('E-04')",
    );
    seen += &conn.text("SELECT * FROM canary_history; SELECT * FROM canary_alerts");
    seen += &(conn.fails("SELECT canary_assert('G-04')").message
        + &conn.fails("SELECT canary_assert('E-04')").message);
    seen += &if db.is_sqlite() { String::new() } else { db.cluster().log() };
    assert!(seen.contains("github_pat"));
    assert!(seen.contains("backlog_metadata_invalid_json"));
    assert!(!seen.contains("Hush"));
    assert!(!seen.contains("nearby"));
}

#[test]
fn both_engines_give_the_same_verdicts_on_a_broken_fleet() {
    let faults = std::fs::read_to_string(root().join("sql/demo/faults.sql")).unwrap();
    let facts: Json = std::fs::read_to_string(root().join("sql/demo/facts.json")).unwrap().parse().unwrap();
    let verdicts = [Engine::Sqlite, Engine::Postgres].map(|engine| {
        let db = Db::new(engine);
        let mut conn = db.with(canary_tests::FLEET_SCHEMA);
        conn.exec(
            &(std::fs::read_to_string(root().join("sql/demo/fleet.sql")).unwrap()
                + "SELECT canary_install('fleet')"),
        );
        let mut broken = facts.clone();
        broken["pilots"] = json!([{ "agent_name": "borealis" }]);
        broken["zombies"] = json!([{ "agent_name": "atlas", "pid": 7 }]);
        broken["slot_ttls"][0]["ttl"] = 5.into();
        broken["slots"]
            .as_array_mut()
            .unwrap()
            .push(json!({ "agent_name": "atlas", "member": "leak", "acquired_at": 0.5 }));
        run_with(&mut conn, -600, json!({ "facts": broken }));
        conn.exec(&(faults.clone() + "UPDATE agent_ownership SET max_parallel_tasks = 1"));
        let cycle = run_with(&mut conn, 0, json!({ "facts": broken }));
        let verdict = |verdict: &Json| pick(verdict, "id status severity reason violations sample");
        cycle["checks"].as_array().unwrap().iter().map(verdict).collect::<Vec<_>>()
    });
    verdicts[0].iter().zip(&verdicts[1]).for_each(|(sqlite, postgres)| assert_eq!(sqlite, postgres));
    let quiet: Vec<_> =
        verdicts[0].iter().filter(|verdict| verdict.ends_with("[]")).map(|verdict| &verdict[..4]).collect();
    assert_eq!(quiet, ["H-01"]);
}
