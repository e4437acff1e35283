//! A declaration that was equal under the first release still is. See `tests/fixtures/attested`.

use canary_tests::{ABSENT, Conn, Db, Engine, Json, assert_fields, json, on_every_engine, root};

on_every_engine!(an_accepted_long_name_is_a_note, an_accepted_column_that_another_has_passed_is_a_note);

fn fixture(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/fixtures/attested").join(name)).unwrap()
}

fn report(conn: &mut Conn, name: &str) -> Json {
    conn.call("canary_attest_report", &[&fixture(name)])
}

fn count(list: &Json) -> usize {
    list.as_array().unwrap().len()
}

#[test]
fn an_export_that_is_silent_about_forced_row_security_is_equal_with_a_note() {
    let mut conn = Db::new(Engine::Postgres).with(&fixture("postgres.sql"));
    assert_fields!(report(&mut conn, "exported.json"), {
        "status": "equal",
        "declared_only": [],
        "notes": ["table job has force_row_security true, which the declaration leaves open; export it again to hold it to that"],
    });
    let exported: Json = fixture("exported.json").parse().unwrap();
    let hash = "/artifacts/tables/0/ddl_sha256";
    assert_eq!(conn.export().pointer(hash).unwrap(), exported.pointer(hash).unwrap());
}

#[test]
fn an_exported_unparsed_text_is_read_again_after_a_dump_and_restore() {
    let db = Db::new(Engine::Postgres);
    db.with(&fixture("postgres.sql"));
    let restored = Db::new(Engine::Postgres);
    db.dump_into(&restored);
    assert_fields!(report(&mut restored.connect(), "exported.json"), {
        "differences": [],
        "declared_only.0.field": "ddl_sha256",
    });
}

#[test]
fn an_entry_for_what_only_the_first_release_saw_is_a_note() {
    let mut conn = Db::new(Engine::Postgres).with(&fixture("postgres.sql"));
    for name in ["spelled.json", "stored.json"] {
        let mut declaration: Json = fixture(name).parse().unwrap();
        let report = report(&mut conn, name);
        assert_fields!(report, { "differences": [], "accepted": [] });
        assert_eq!(count(&report["notes"]), count(&declaration["accepted"]), "{name}");

        declaration["accepted"] = json!([]);
        assert_eq!(conn.differences(&declaration), [""; 0], "{name}");
    }
}

#[test]
fn such_an_entry_still_covers_a_real_difference_and_any_other_must_still_occur() {
    let mut conn = Db::new(Engine::Postgres).with(&fixture("postgres.sql"));
    conn.exec("ALTER TABLE job ALTER due SET DEFAULT now()");
    assert_fields!(report(&mut conn, "stored.json"), {
        "status": "equal",
        "accepted.0.key": "job.due",
        "accepted.1": ABSENT,
    });
    let mut declaration: Json = fixture("stored.json").parse().unwrap();
    let stale = json!({ "artifact": "column", "key": "job.state", "field": "default", "reason": "once" });
    declaration["accepted"].as_array_mut().unwrap().push(stale);
    assert_eq!(conn.differences(&declaration), ["column job.state rule accepted once it no longer occurs"]);
}

fn an_accepted_long_name_is_a_note(db: &Db) {
    let mut conn = db.with(&fixture("portable.sql"));
    let report = report(&mut conn, "portable.json");
    assert_eq!(report["status"], "equal");
    assert_eq!(count(&report["notes"]), db.pick(0, 3));

    db.write("schema.json", fixture("portable.json"));
    let engine = db.pick("sqlite", "postgres");
    let ran =
        db.canary(&["attest", "--only", engine, &format!("--{engine}"), &db.dsn(), "--compare=schema.json"]);
    ran.gave(0, db.pick("", "the accepted entry for index job(due) can be removed"));
}

/// The first release reported each column whose position differed, so a declaration had to accept them all.
fn an_accepted_column_that_another_has_passed_is_a_note(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a TEXT, b TEXT, c TEXT)");
    let mut declaration = conn.export();
    conn.exec("DROP TABLE t; CREATE TABLE t (b TEXT, c TEXT, a TEXT)");
    assert_eq!(conn.differences(&declaration), ["column t.a changed position 1 3"]);

    let accept = |key, observed| json!({ "artifact": "column", "key": key, "field": "position", "observed": observed, "reason": "rebuilt" });
    declaration["accepted"] = json!([accept("t.a", 3), accept("t.b", 1), accept("t.c", 2)]);
    assert_fields!(conn.call("canary_attest_report", &[&declaration.to_string()]), {
        "status": "equal",
        "accepted.0.key": "t.a",
        "accepted.1": ABSENT,
        "notes": [
            "the accepted entry for column t.b can be removed: it is another column that has moved",
            "the accepted entry for column t.c can be removed: it is another column that has moved",
        ],
    });
}
