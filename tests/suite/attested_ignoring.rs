//! The option `ignore` leaves fields out of an attestation, and says so.

use canary_tests::{ABSENT, Conn, Db, Json, assert_fields, json, on_every_engine};

on_every_engine!(
    an_ignored_field_is_no_difference_and_every_other_still_is,
    ignoring_a_field_hides_nothing_that_is_missing_or_unexpected,
    an_ignored_field_does_not_decide_which_indexes_are_paired,
    an_accepted_entry_for_an_ignored_field_need_not_occur,
    a_hash_and_an_annotation_can_be_ignored,
    an_unknown_field_is_an_error_with_the_nearest_name,
    a_check_says_what_it_ignores,
    the_commands_say_what_they_ignore,
);

const DECLARED: &str = "CREATE TABLE t (a TEXT, b TEXT, c TEXT)";
const REORDERED: &str = "CREATE TABLE t (b TEXT, c TEXT, a TEXT)";

/// The declaration of one table `t`, and a connection on which another has taken its place.
fn drifted(db: &Db, declared: &str, live: &str) -> (Json, Conn) {
    let mut conn = db.with(declared);
    let declaration = conn.export();
    conn.exec(&format!("DROP TABLE t; {live}"));
    (declaration, conn)
}

fn ignoring(conn: &mut Conn, declaration: &Json, fields: &[&str]) -> Json {
    conn.call("canary_attest_report", &[&declaration.to_string(), &json!({ "ignore": fields }).to_string()])
}

fn an_ignored_field_is_no_difference_and_every_other_still_is(db: &Db) {
    let (declaration, mut conn) = drifted(db, DECLARED, REORDERED);
    assert_fields!(ignoring(&mut conn, &declaration, &[]), { "status": "different", "ignored": ABSENT });
    assert_fields!(ignoring(&mut conn, &declaration, &["position", "position"]), {
        "status": "equal",
        "ignored": ["position"],
        "declared_only.0.field": "ddl_sha256",
    });

    conn.exec("DROP TABLE t; CREATE TABLE t (b TEXT, c TEXT, a TEXT NOT NULL)");
    let declaration = canary_tests::literal(&declaration.to_string());
    let rows = format!(
        r#"SELECT key, field FROM canary_attest({declaration}, '{{"ignore": ["column.position"]}}')"#
    );
    assert_eq!(conn.text(&rows), "t.a nullable");
}

fn ignoring_a_field_hides_nothing_that_is_missing_or_unexpected(db: &Db) {
    let (declaration, mut conn) = drifted(db, DECLARED, "CREATE TABLE t (a TEXT, b TEXT, d TEXT)");
    assert_fields!(ignoring(&mut conn, &declaration, &["name", "position"]), {
        "differences.0.problem": "missing",
        "differences.1.problem": "unexpected",
    });
}

fn an_ignored_field_does_not_decide_which_indexes_are_paired(db: &Db) {
    let table = |unique: &str, other: &str| {
        format!(
            "{DECLARED}; CREATE UNIQUE INDEX t_a_key ON t (a) WHERE b = '{unique}';
             CREATE INDEX t_a_idx ON t (a) WHERE b = '{other}'"
        )
    };
    let (mut declaration, mut conn) = drifted(db, &table("1", "2"), &table("3", "4"));
    declaration["artifacts"]["tables"][0]["indexes"].as_array_mut().unwrap().reverse();
    assert_eq!(ignoring(&mut conn, &declaration, &["predicate"])["differences"], json!([]));
}

fn an_accepted_entry_for_an_ignored_field_need_not_occur(db: &Db) {
    let (mut declaration, mut conn) = drifted(db, DECLARED, REORDERED);
    declaration["accepted"] =
        json!([{ "artifact": "column", "key": "t.a", "field": "position", "reason": "rebuilt" }]);
    assert_fields!(ignoring(&mut conn, &declaration, &["position"]), {
        "status": "equal",
        "accepted": [],
        "notes": [],
    });
}

fn a_hash_and_an_annotation_can_be_ignored(db: &Db) {
    let mut conn = db.with(DECLARED);
    let mut declaration = conn.export();
    declaration["artifacts"]["tables"][0]["ddl_sha256"][db.pick("sqlite", "postgres")] = "00".into();
    declaration["artifacts"]["tables"][0]["lock_tier"] = 1.into();
    assert_fields!(ignoring(&mut conn, &declaration, &["position"]), {
        "differences.0.field": "ddl_sha256",
        "declared_only.0.field": "lock_tier",
    });
    assert_fields!(ignoring(&mut conn, &declaration, &["ddl_sha256", "lock_tier"]), {
        "differences": [],
        "declared_only": [],
    });
}

fn an_unknown_field_is_an_error_with_the_nearest_name(db: &Db) {
    let mut conn = db.with(DECLARED);
    let declaration = conn.export().to_string();
    for (field, expected) in [
        ("postion", r#"there is no field "postion" to ignore; did you mean "position"?"#),
        ("colum.default", r#"did you mean "column.default"?"#),
        ("index.position", "there is no field"),
        ("unparsed", "there is no field"),
    ] {
        let options = json!({ "ignore": [field] });
        let refusal =
            conn.try_call("canary_attest_report", &[&declaration, &options.to_string()]).unwrap_err();
        assert!(refusal.message.contains(expected), "{}", refusal.message);
        let check = json!({ "attest": { "declaration": declaration, "options": options } });
        let refusal = conn.fails(&format!("SELECT canary_define('S', NULL, '{check}')"));
        assert!(refusal.message.contains(expected), "{}", refusal.message);
    }
}

fn a_check_says_what_it_ignores(db: &Db) {
    let (declaration, mut conn) = drifted(db, DECLARED, REORDERED);
    let pack = format!(
        "name = 'p'\n[[check]]\nid = 'S'\nattest.options.ignore = ['position']\nattest.declaration = '''{declaration}'''"
    );
    conn.call("canary_install", &[&pack]);
    assert_fields!(conn.check("S"), { "status": "pass", "message": "no violations; ignoring position" });
    conn.exec("ALTER TABLE t ADD d TEXT");
    assert_fields!(conn.check("S"), { "status": "fail", "message": "1 violation; ignoring position" });
}

fn the_commands_say_what_they_ignore(db: &Db) {
    let other = Db::new(db.engine);
    db.write("schema.json", other.with(DECLARED).export().to_string());
    db.with(REORDERED);
    let diff = |more: &[&str]| db.canary(&[&["diff", &other.dsn(), &db.dsn()], more].concat());
    assert_fields!(diff(&["--format=json"]).gave(4, "t.a").json(), { "ignored": ABSENT });
    diff(&["--ignore=position"]).gave(0, "the schemas are equal, ignoring position");
    diff(&["--ignore=default"]).gave(4, "ignoring default");
    assert_fields!(diff(&["--ignore=position", "--format=json"]).gave(0, "").json(), {
        "ignored": ["position"],
    });

    let engine = db.pick("sqlite", "postgres");
    let target = format!("--{engine}={}", db.dsn());
    let attest = |flag| db.canary(&["attest", "--compare=schema.json", "--only", engine, &target, flag]);
    assert_fields!(attest("--ignore=position").gave(0, "").json(), {
        "status": "equal",
        "ignored": ["position"],
    });
    attest("--ignore=postion").gave(2, r#"did you mean "position"?"#);
}
