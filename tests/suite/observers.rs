//! An observer tells an empty system from a checker that can't see.

use canary_tests::{Conn, Db, Json, assert_fields, json, on_every_engine, pick};

use crate::cycles::{HOUR, START, brief, report, run_with, timeline};

on_every_engine!(
    every_row_of_the_table_holds_for_every_state_of_the_witnesses,
    blindness_fires_at_sixty_seconds_with_one_alert,
    a_blip_leaves_no_alert_and_no_marker,
    no_check_passes_while_its_observer_does_not,
    a_stored_reading_cannot_confirm_the_last_agents_deletion,
    any_pack_can_declare_an_observer,
    a_run_without_the_observer_still_tells_someone,
    an_observer_speaks_for_its_own_pack_alone,
    blind_if_holds_for_an_observer_and_an_attestation,
);

/// A roster that lists a1, is empty, or can't be read.
const ROSTERS: [&str; 3] = ["", "DELETE FROM agent_ownership", "DROP TABLE agent_ownership"];

/// The fleet's observer and one check that it guards.
fn small_fleet(db: &Db) -> Conn {
    let mut conn = db.fleet();
    conn.exec("SELECT canary_install('fleet')");
    for id in conn.rows("SELECT id FROM canary_invariants WHERE id NOT IN ('B-01', 'H-01')") {
        conn.call("canary_drop", &[&id[0]]);
    }
    conn
}

fn every_row_of_the_table_holds_for_every_state_of_the_witnesses(db: &Db) {
    let mut conn = db.fleet();
    let states = |name: &str| {
        let stale = json!({ "rows": [{ "agent_name": "old" }], "observed_at": 0 });
        let rows = json!([{ "agent_name": name }, { "agent_name": "both" }]);
        [
            (Some(rows), Some(true)),
            (Some(json!([])), Some(true)),
            (Some(json!({ "error": "down" })), Some(false)),
            (Some(stale), Some(false)),
            (None, None),
        ]
    };
    // By docker's state, then by redis's: rows, empty, down, stale, never read.
    const ON_AN_EMPTY_ROSTER: [&str; 5] = ["CCCCC", "U-UUU", "UUUUU", "UUUUU", "UUUUU"];
    for (roster, change) in ROSTERS.iter().enumerate() {
        conn.exec(change);
        for (d, (containers, docker)) in states("container").into_iter().enumerate() {
            for (r, (slots, redis)) in states("slot").into_iter().enumerate() {
                let facts: Json = [("containers", containers.clone()), ("slots", slots)]
                    .into_iter()
                    .filter_map(|(k, v)| Some((k, v?)))
                    .collect();
                let verdict = conn.call("canary_check", &["H-01", &json!({ "facts": facts }).to_string()]);
                let (status, severity, reason) = match (roster, ON_AN_EMPTY_ROSTER[d].as_bytes()[r]) {
                    (2, _) => ("fail", "critical", Some("roster_read_failed")),
                    (1, b'C') => ("fail", "critical", Some("roster_empty_contradicted")),
                    (1, b'U') => ("fail", "major", Some("roster_empty_unverifiable")),
                    _ => ("pass", "critical", None),
                };
                assert_fields!(verdict, { "status": status, "severity": severity, "reason": reason });
                if status == "fail" {
                    let names: Vec<_> = [("both", d == 0 || r == 0), ("container", d == 0), ("slot", r == 0)]
                        .into_iter()
                        .filter(|(_, is_seen)| *is_seen)
                        .map(|(name, _)| name)
                        .collect();
                    assert_fields!(verdict["sample"][0]["evidence"], {
                        "docker_available": docker,
                        "redis_available": redis,
                        "evidence_agent_count": names.len(),
                        "evidence_sample": names,
                        "known_agent_count": if roster == 1 { Some(0) } else { None },
                    });
                    assert_eq!(verdict["confirmed"], false);
                }
            }
        }
    }
}

fn blindness_fires_at_sixty_seconds_with_one_alert(db: &Db) {
    let mut conn = small_fleet(db);
    timeline(&mut conn, &[(-1, "", "pass pass"), (0, ROSTERS[1], "pending pending")]);
    for at in 1..=59 {
        timeline(&mut db.connect(), &[(at, "", "pending pending")]);
    }
    let mut alone =
        |id: &str, at: i64| conn.call("canary_check", &[id, &json!({ "now": START + at }).to_string()]);
    assert_fields!(alone("H-01", 59), { "status": "pending", "confirmed": false });
    assert_fields!(alone("B-01", 59), { "status": "pending", "confirmed": false });
    assert_fields!(alone("H-01", 60), { "status": "fail", "confirmed": true });
    assert_fields!(alone("B-01", 60), { "status": "blind", "confirmed": true });
    // The reason changes, and the one marker carries on. B-01 is now blind in its own right too.
    timeline(
        &mut conn,
        &[(60, ROSTERS[2], "blind fail +fired:H-01"), (61, "", "blind fail"), (HOUR * 2, "", "blind fail")],
    );
    let payload = conn.text("SELECT payload FROM canary_alerts").parse().unwrap();
    assert_fields!(payload, {
        "reason": "roster_read_failed",
        "confirmed": true,
        "sample.0.evidence.blind_since": "2026-01-01T00:00:00Z",
    });
    assert!(pick(&payload, "runbook").contains("database.name"));
    timeline(
        &mut conn,
        &[(
            HOUR * 3,
            "CREATE TABLE agent_ownership AS SELECT 'a1' AS agent_name",
            "pass pass +resolved:H-01",
        )],
    );
}

fn a_blip_leaves_no_alert_and_no_marker(db: &Db) {
    let away = "ALTER TABLE agent_ownership RENAME TO away";
    let back = "ALTER TABLE away RENAME TO agent_ownership";
    timeline(
        &mut small_fleet(db),
        &[
            (0, away, "blind pending"),
            (30, back, "pass pass"),
            (70, away, "blind pending"),
            (129, back, "pass pass"),
        ],
    );
}

fn no_check_passes_while_its_observer_does_not(db: &Db) {
    let mut conn = db.fleet();
    conn.exec(ROSTERS[1]);
    for setup in ["", "SELECT canary_install('fleet'), canary_define('unrelated', 'SELECT 1 WHERE 1 = 0')"] {
        conn.exec(setup);
        assert_eq!(conn.outcome("B-01"), "blind observer_failed");
        assert!(conn.fails("SELECT * FROM canary_findings('B-01')").message.contains("observer H-01"));
        assert_eq!(
            conn.text(r#"SELECT canary_ok('B-01', '{"facts": {"containers": [], "slots": []}}')"#),
            "1"
        );
    }
    assert_eq!(conn.text("SELECT id FROM canary_checks() WHERE status = 'pass'"), "unrelated");
}

fn a_stored_reading_cannot_confirm_the_last_agents_deletion(db: &Db) {
    let both = |at, containers| report("containers", at, containers) + &report("slots", at, json!([]));
    let running = json!([{ "agent_name": "a1" }]);
    timeline(
        &mut small_fleet(db),
        &[
            (0, &(both(0, running.clone()) + ROSTERS[1]), "pending pending"),
            (300, "", "pending pending"),
            (400, &both(400, json!([])), "pass pass"),
            (500, &both(500, running.clone()), "pending pending"),
            (600, &both(600, running), "blind fail +fired:H-01"),
        ],
    );
}

fn any_pack_can_declare_an_observer(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE shop (id INTEGER); CREATE TABLE till (shop INTEGER); INSERT INTO till VALUES (7)",
    );
    let pack = "name = 'retail'
        facts.tills = { columns = { shop = 'integer' }, relation = 'till' }
        [[check]]
        id = 'eyes'
        observer = { roster = 'SELECT id FROM shop', witnesses.till = { fact = 'tills', column = 'shop', proof = true } }";
    conn.call("canary_install", &[pack]);
    assert_fields!(conn.call("canary_check", &["eyes", r#"{"now": 0}"#]), {
        "reason": "roster_empty_contradicted",
        "sample.0.evidence": { "blind_since": "1970-01-01T00:00:00Z", "evidence_count": 1, "evidence_sample": ["7"], "known_count": 0, "till_available": true },
    });
    conn.exec("ALTER TABLE till RENAME COLUMN shop TO store");
    assert_fields!(conn.check("eyes"), {
        "reason": "roster_empty_unverifiable",
        "sample.0.evidence.till_available": false,
    });
    assert!(
        conn.try_call("canary_install", &[&pack.replace("column = 'shop'", "column = 'x'")])
            .unwrap_err()
            .message
            .contains("no column")
    );
}

fn a_run_without_the_observer_still_tells_someone(db: &Db) {
    let mut conn = small_fleet(db);
    conn.exec(ROSTERS[1]);
    let briefs = [0, 60].map(|at| brief(&run_with(&mut conn, at, json!({ "only": ["B-01"] }))));
    assert_eq!(briefs, ["blind", "blind +blind:B-01"]);
    assert_eq!(conn.text("SELECT status FROM canary_status WHERE id = 'H-01'"), "unchecked");
}

fn an_observer_speaks_for_its_own_pack_alone(db: &Db) {
    let mut conn = small_fleet(db);
    conn.exec(ROSTERS[2]);
    let pack = "name = 'retail'
        facts.tills.columns.shop = 'integer'
        check = [{ id = 'eyes', observer = { roster = 'SELECT 1', witnesses.till = { fact = 'tills', column = 'shop' } } },
                 { id = 'quiet', query = 'SELECT 1 WHERE 1 = 0' }]";
    conn.call("canary_install", &[pack]);
    assert_eq!(
        [0, 60].map(|at| brief(&run_with(&mut conn, at, json!({}))))[1],
        "blind fail pass pass +fired:H-01"
    );
    // Its open alert also covers a check that is blind by itself, in runs that leave the observer out.
    let only = json!({ "only": ["B-01", "eyes"] });
    assert_eq!([120, 180].map(|at| brief(&run_with(&mut conn, at, only.clone()))), ["blind pass"; 2]);
}

fn blind_if_holds_for_an_observer_and_an_attestation(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x')");
    let pack = json!({ "name": "p", "facts": { "f": { "columns": { "name": "text" } } }, "check": [
        { "id": "O", "observer": { "roster": "SELECT a FROM t", "subject": "a", "witnesses": { "w": { "fact": "f", "column": "name" } } } },
    ] });
    let attestation =
        json!({ "name": "q", "check": [{ "id": "A", "attest": { "declaration": conn.export() } }] });
    for (id, mut pack) in [("A", attestation), ("O", pack)] {
        pack["check"][0]["blind_if"] = json!({ "loading": "SELECT 1 FROM t WHERE a = 'y'" });
        conn.call("canary_install", &[&pack.to_string()]);
        conn.exec("UPDATE t SET a = 'x'");
        assert_fields!(conn.check(id), { "status": "pass" });
        conn.exec("UPDATE t SET a = 'y'");
        assert_fields!(conn.check(id), { "status": "blind", "reason": "loading" });
    }
}
