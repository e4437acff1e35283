//! Times as programs store them, and what a verdict says of one that can't be read.

use canary_tests::{Conn, Db, Engine, Json, assert_fields, json, literal};

use crate::plain_helpers::text_with_helpers;

canary_tests::on_every_engine!(
    every_spelling_gives_the_same_instant,
    a_count_is_read_in_the_unit_that_fits,
    an_unreadable_time_is_never_behind_a_plain_pass,
    a_check_may_say_what_an_unreadable_time_counts_as,
    a_test_counts_for_its_own_column_under_any_name,
    a_test_is_followed_through_a_packs_views_and_facts,
    an_infinite_time_is_older_or_younger_than_any_other,
    an_unreadable_time_spoils_only_the_rule_that_met_it
);

const NOTED: &str = "a value could not be read as a time, and counted as NULL";

fn every_spelling_gives_the_same_instant(db: &Db) {
    let mut conn = db.connect();
    for text in [
        // Go
        "2026-03-10 12:59:00 +0100 CET",
        "2026-03-10 12:59:00.000000001 +0100 CET m=+0.003219501",
        "2026-03-10 11:59:00 +0000 UTC m=-3599.5",
        "2026-03-10 08:59:00 -0300 -03",
        "2026-03-10 17:44:00 +0545 +0545",
        "2026-03-10 19:59:00 +0800 CST",
        "2026-03-10 21:59:00 +1000 ChST",
        "2026-03-10 14:59:00 +0300 UTC+3",
        "2026/03/10 11:59:00",
        "Tue Mar 10 12:59:00 +0100 2026",
        // Python
        "2026-03-10 12:59:00.000000+01:00",
        "2026-03-10 11:59:00,000",
        "Tue Mar 10 11:59:00 2026",
        "Tue, 10 Mar 2026 11:59:00 -0000",
        // JavaScript
        "Tue Mar 10 2026 12:59:00 GMT+0100 (Central European Standard Time)",
        "Tue Mar 10 2026 04:59:00 GMT-0700 (北米太平洋夏時間)",
        "Tue Mar 10 2026 17:29:00 GMT+0530",
        "Tue, 10 Mar 2026 11:59:00 GMT",
        "\"2026-03-10T11:59:00.000Z\"",
        "2026-03-10 11:59:00.000 +00:00",
        // Java
        "2026-03-10T12:59+01:00[Europe/Paris]",
        "2026-03-10T11:59Z[UTC]",
        "2026-03-10T12:59+01:00[GMT+01:00]",
        "Tue Mar 10 11:59:00 UTC 2026",
        "Tue Mar 10 12:59:00 CET 2026",
        "Tue Mar 10 04:59:00 PDT 2026",
        "Tue Mar 10 14:59:00 GMT+03:00 2026",
        "Mar 10, 2026, 11:59:00\u{202f}AM",
        // Rails
        "2026-03-10 11:59:00.000000",
        "2026-03-10 11:59:00 UTC",
        "2026-03-10 11:59:00.000000000 Z",
        "Tue, 10 Mar 2026 12:59:00.000000000 CET +01:00",
        // Prisma
        "2026-03-10T11:59:00.000+00:00",
        "1773143940000",
    ] {
        assert_eq!(
            text_with_helpers(&mut conn, &format!("SELECT canary_iso({})", literal(text))),
            "2026-03-10T11:59:00Z",
            "{text}"
        );
    }
    let bytes = db.pick("CAST('2026-03-10' AS blob)", "'2026-03-10'::bytea");
    assert_eq!(text_with_helpers(&mut conn, &format!("SELECT canary_iso({bytes})")), "2026-03-10T00:00:00Z");
    assert_eq!(
        text_with_helpers(&mut conn, "SELECT canary_iso('9999-12-31 23:59:59')"),
        "9999-12-31T23:59:59Z"
    );
}

fn a_count_is_read_in_the_unit_that_fits(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (at BIGINT); INSERT INTO t VALUES (1773143940000)");
    for count in
        ["1773143940.25", "1773143940250", "1773143940250.0", "1773143940250000", "1773143940250000999"]
    {
        let read =
            text_with_helpers(&mut conn, &format!("SELECT canary_epoch({count}), canary_epoch('{count}')"));
        assert_eq!(read, "1773143940.25 1773143940.25", "{count}");
    }
    conn.call("canary_define", &["T", "SELECT at FROM t WHERE canary_age(at) > 3600"]);
    let mut at = |now: i64| conn.call("canary_check", &["T", &json!({ "now": now }).to_string()]);
    assert_fields!(at(1_773_147_540), { "status": "pass" });
    assert_fields!(at(1_773_147_540_001), { "status": "fail", "checked_at": "2026-03-10T12:59:00.001Z" });
}

fn with_an_unreadable_time(db: &Db) -> Conn {
    db.with(
        "CREATE TABLE t (id INTEGER, at TEXT, other TEXT);
         INSERT INTO t VALUES (1, 'hush', '2100-01-01'), (2, '2100-01-01', NULL), (3, NULL, NULL)",
    )
}

fn judged(conn: &mut Conn, query: &str) -> Json {
    conn.call("canary_define", &["T", query]);
    conn.check("T")
}

fn an_unreadable_time_is_never_behind_a_plain_pass(db: &Db) {
    let mut conn = with_an_unreadable_time(db);
    let mut queries = vec![
        "SELECT id FROM t WHERE canary_age(at) > 3600",
        "SELECT id FROM t WHERE canary_epoch(at) < 0",
        "SELECT id FROM t WHERE canary_iso(at) < '1970'",
        "SELECT id FROM t WHERE id > canary_epoch('hush')",
        "SELECT id FROM t WHERE canary_age(at) > 3600 OR (other IS NOT NULL AND canary_epoch(other) IS NULL)",
    ];
    // Only an extension has functions that a view can call.
    if db.engine != Engine::Plain {
        conn.exec("CREATE VIEW aged AS SELECT id, canary_age(at) AS age FROM t");
        queries.push("SELECT id FROM aged WHERE age > 3600");
    }
    for query in queries {
        let verdict = judged(&mut conn, query);
        assert_fields!(verdict, { "status": "blind", "reason": "unreadable_timestamp" });
        assert!(!verdict.to_string().contains("hush"), "{verdict}");
    }
    let found = judged(&mut conn, "SELECT id FROM t WHERE canary_age(at) < 0");
    assert_fields!(found, { "status": "fail", "violations": 1 });
    assert!(found["message"].as_str().unwrap().contains("there may be more"), "{found}");

    // Outside a check it is only NULL, and the next check doesn't inherit it. Nor is NULL unreadable.
    assert_eq!(text_with_helpers(&mut conn, "SELECT canary_epoch('hush')"), "NULL");
    assert_fields!(judged(&mut conn, "SELECT id FROM t WHERE canary_age(other) > 0"), { "message": "no violations" });
}

fn a_check_may_say_what_an_unreadable_time_counts_as(db: &Db) {
    let mut conn = with_an_unreadable_time(db);
    assert_fields!(judged(&mut conn, "SELECT id FROM t WHERE at IS NOT NULL AND canary_epoch(at) IS NULL"), {
        "status": "fail",
        "message": "1 violation",
    });
    assert_fields!(judged(&mut conn, "SELECT id FROM t WHERE canary_epoch(at) IS NOT NULL AND canary_age(at) > 0"), {
        "status": "pass",
        "message": format!("no violations; {NOTED}"),
    });

    // The fleet pack takes an unreadable lease for none.
    db.fleet().exec(
        "INSERT INTO schedule_executions (id, agent_name, status, started_at, lease_expires_at)
         VALUES ('young', 'a1', 'running', '2100-01-01', 'junk')",
    );
    let facts = json!({ "facts": { "pilots": [{ "agent_name": "a1" }], "containers": [
        { "agent_name": "a1", "started_at": "2100-01-01", "pull_mode": true, "pool_size": 1 },
    ] } });
    assert_fields!(conn.call("canary_check", &["B-08", &facts.to_string()]), {
        "status": "pass",
        "message": format!("no violations; {NOTED}"),
    });
}

fn a_test_counts_for_its_own_column_under_any_name(db: &Db) {
    let mut conn = with_an_unreadable_time(db);
    conn.exec("CREATE TABLE sound (n INTEGER, at TEXT); INSERT INTO sound VALUES (1, '2100-01-01')");
    for query in [
        "SELECT n FROM sound WHERE canary_epoch(at) IS NULL UNION SELECT id FROM t WHERE canary_age(at) > 0",
        "SELECT n FROM sound x WHERE canary_epoch(x.at) IS NULL UNION SELECT id FROM t x WHERE canary_age(x.at) > 0",
        "SELECT n FROM sound WHERE canary_epoch(at) IS NULL OR EXISTS (SELECT 1 FROM t WHERE canary_age(at) > 0)",
        "SELECT n FROM (SELECT canary_age(at) AS n FROM t) s WHERE n > 0 UNION SELECT n FROM sound WHERE n IS NULL",
    ] {
        assert_eq!(conn.try_out(query), "blind unreadable_timestamp", "{query}");
    }
    for query in [
        "SELECT id FROM t WHERE canary_epoch(t.at) IS NOT NULL AND canary_age(at) > 0",
        "SELECT id FROM t, (SELECT n FROM sound) s WHERE canary_epoch(at) IS NOT NULL AND canary_age(t.at) > 0",
        "SELECT id FROM (SELECT id, at AS began FROM t WHERE canary_epoch(at) IS NOT NULL) s WHERE canary_age(began) > 0",
    ] {
        assert_eq!(judged(&mut conn, query)["message"], format!("no violations; {NOTED}"), "{query}");
    }
}

fn a_test_is_followed_through_a_packs_views_and_facts(db: &Db) {
    let mut conn = with_an_unreadable_time(db);
    let pack = json!({
        "name": "p",
        "facts": { "seen": { "columns": { "at": "text" } } },
        "views": {
            "aged": "SELECT id, canary_age(at) AS age FROM t",
            "seen_ago": "SELECT canary_age(at) AS age FROM seen",
        },
        "check": [
            { "id": "a", "query": "SELECT id FROM aged WHERE age IS NOT NULL AND age > 0" },
            { "id": "b", "query": "SELECT id FROM aged WHERE age > 0" },
            { "id": "c", "needs": "seen", "table": "seen_ago", "holds": "age IS NULL OR age < 0" },
            { "id": "d", "needs": "seen", "query":
                "SELECT at FROM seen WHERE canary_epoch(at) IS NOT NULL AND canary_age(seen.at) > 0" },
            { "id": "e", "needs": "seen", "query":
                "SELECT at FROM seen WHERE canary_age(at) > 0
                 UNION SELECT at FROM t WHERE canary_epoch(at) IS NOT NULL AND id < 0" },
        ],
    });
    conn.call("canary_install", &[&pack.to_string()]);
    let verdicts =
        conn.text(r#"SELECT id, status FROM canary_checks('{"facts": {"seen": [{"at": "hush"}]}}')"#);
    assert_eq!(verdicts, "a pass, b blind, c pass, d pass, e blind");
}

fn an_infinite_time_is_older_or_younger_than_any_other(db: &Db) {
    for kind in db.pick(&["text"][..], &["timestamptz", "timestamp", "date", "text"]) {
        let mut conn = db.with(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (early {kind}, late {kind});
             INSERT INTO t VALUES ('-infinity', 'infinity')"
        ));
        assert_eq!(
            text_with_helpers(&mut conn, "SELECT canary_epoch(early), canary_iso(late) FROM t"),
            "NULL NULL"
        );
        let mut finding =
            |condition: &str| judged(&mut conn, &format!("SELECT 1 AS n FROM t WHERE {condition}"));
        assert_fields!(finding("canary_age(early) > 3600"), { "status": "fail", "message": "1 violation" });
        assert_fields!(finding("canary_age(late) < 0"), { "status": "fail", "message": "1 violation" });
        assert_fields!(finding("canary_age(late) > 3600"), { "status": "pass", "message": "no violations" });
        for rightly_unmet in ["canary_epoch(late) < canary_now()", "canary_epoch(early) > canary_now()"] {
            assert_fields!(finding(rightly_unmet), {
                "status": "pass",
                "message": "no violations; canary_epoch or canary_iso gave NULL for an infinite time",
            });
        }
        for wrongly_unmet in ["canary_now() - canary_epoch(early) > 3600", "canary_iso(late) > '2100'"] {
            assert_fields!(finding(wrongly_unmet), { "status": "blind", "reason": "unreadable_timestamp" });
        }
    }
}

fn an_unreadable_time_spoils_only_the_rule_that_met_it(db: &Db) {
    let mut conn = with_an_unreadable_time(db);
    let pack = json!({ "name": "p", "check": [
        { "id": "a", "table": "t", "holds": "coalesce(canary_age(at), 0) <= 0" },
        { "id": "b", "table": "t", "not_null": "id" },
        { "id": "c", "table": "t", "column": "at", "fresh": "1h" },
        { "id": "d", "table": "t", "holds": "canary_epoch(at) IS NOT NULL", "tolerate": 2 },
    ] });
    conn.call("canary_install", &[&pack.to_string()]);
    let noted = format!("CAST(verdict AS text) LIKE '%{NOTED}%'");
    let verdicts =
        conn.text(&format!(r#"SELECT id, status, {noted} FROM canary_checks('{{"now": "2100-01-01"}}')"#));
    assert_eq!(verdicts, "a blind 1, b pass 0, c pass 1, d pass 1");
}

#[test]
fn a_parallel_worker_tells_its_leader_of_an_unreadable_time() {
    // On a server of its own, no other test can have taken the workers.
    let db = Db::create(&canary_tests::Cluster::start(""));
    let mut conn = with_an_unreadable_time(&db);
    conn.exec(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
         SET parallel_leader_participation = off; ALTER TABLE t SET (parallel_workers = 2)",
    );
    let query = "SELECT id FROM t WHERE canary_age(at) > 3600";
    assert!(conn.text(&format!("EXPLAIN ANALYZE {query}")).contains("Workers Launched: 2"));
    assert_eq!(conn.try_out(query), "blind unreadable_timestamp");
    assert_eq!(conn.text("SELECT count(canary_epoch(at)) FROM t"), "1");

    // A setting of the caller's own leads a worker nowhere.
    conn.exec("SET canary.worker_flag = '12345'");
    assert_eq!(conn.text("SELECT count(canary_epoch(at)) FROM t"), "1");
    assert_eq!(conn.outcome("T"), "blind unreadable_timestamp");
    conn.exec("DELETE FROM t WHERE id = 1");
    assert_fields!(conn.check("T"), { "message": "no violations" });

    conn.exec("INSERT INTO t VALUES (4, 'infinity', NULL)");
    assert_eq!(conn.try_out("SELECT id FROM t WHERE canary_epoch(at) < 0"), "pass null");
    assert_eq!(conn.try_out("SELECT id FROM t WHERE canary_epoch(at) > 1e10"), "blind unreadable_timestamp");
}
