//! Bad input names its place and changes nothing; untidy input works.

use canary_tests::{Db, json, literal, on_every_engine};

on_every_engine!(
    bad_input_names_its_place_and_changes_nothing,
    a_pack_saved_on_windows_is_the_same_pack,
    a_lone_carriage_return_hides_no_sql,
    a_newer_format_is_refused,
    a_damaged_definition_spoils_only_its_check,
    a_check_whose_pack_is_lost_does_not_pass,
);

const PACK: &str = "name = \"p\"\n\n[[check]]\nid = \"A\"\nquery = \"\"\"\nSELECT 'x\ny' -- why\n;\"\"\"\n";

fn bad_input_names_its_place_and_changes_nothing(db: &Db) {
    let mut conn = db.connect();
    conn.call("canary_install", &[PACK]);
    let before = conn.text("SELECT * FROM canary_invariants");
    let install = |pack: &str| format!("canary_install({})", literal(pack));
    let check = |fields: &str| install(&format!("name = 'p'\n[[check]]\nid = 'N'\n{fields}"));
    let cases = [
        ("canary_check('B-1')".into(), r#"no check "B-1"; did you mean "B-01"?"#),
        ("canary_check(NULL)".into(), "`id` is NULL"),
        ("canary_check('A', NULL)".into(), "`options` is NULL"),
        ("canary_install(NULL)".into(), "`pack` is NULL"),
        ("canary_define('A', NULL)".into(), "the query is NULL"),
        ("canary_define('', 'SELECT 1')".into(), "the id: it is missing or empty"),
        ("canary_define('A', ' -- nothing')".into(), "the SQL is empty"),
        ("canary_define('A', 'SELECT 1\n) AS x, (SELECT 2')".into(), "unmatched \")\" on line 2"),
        ("canary_define('A', 'SELECT ''open')".into(), "unclosed quote"),
        ("canary_define('A', 'SELECT 1 WHERE $1')".into(), "nothing is bound"),
        (r#"canary_define('A', 'SELECT 1', '{"severty": "minor"}')"#.into(), "unknown field `severty`"),
        (r#"canary_define('A', 'SELECT 1', '{"name": "\u0000"}')"#.into(), "NUL"),
        ("canary_check('A', '{\"sample\": 1,\n}')".into(), "line 2"),
        ("canary_check('A', '[]')".into(), "expected a JSON object"),
        (r#"canary_check('A', '{"samples": 1}')"#.into(), "unknown field `samples`"),
        (r#"canary_check('A', '{"sample": -1}')"#.into(), "at sample"),
        (r#"canary_check('A', '{"now": "noon"}')"#.into(), "at now"),
        (r#"canary_check('A', '{"only": ["A"]}')"#.into(), "`only`"),
        (r#"* FROM canary_checks('{"only": []}')"#.into(), "no checks to judge"),
        ("* FROM canary_findings('%s%s%s%n')".into(), r#"no check "%s%s%s%n""#),
        (install("flet"), r#"did you mean "fleet"?"#),
        (install("name = 'p'\n[[check]\n"), "line 2"),
        (install("name = 'p'\n"), "no checks"),
        (install(r#"{"name": "p", "check": [{"id": 1}]}"#), "at check[0].id"),
        (install("name = 'p'\n[[check]]\nquery = 'SELECT 1'"), "check[0].id: it is missing"),
        (check("qeury = 'SELECT 1'"), "unknown field `qeury`"),
        (check("query = 'SELECT 1'\nseverity = 'high'"), "at check[0].severity"),
        (check("query = 'SELECT 1'\nseverity = 'high'"), "on line 5"),
        (check("left = 'SELECT 1'"), "both `left` and `right`"),
        (check("query = { mysql = 'SELECT 1' }"), "unknown field `mysql`"),
        (check("query = {}"), "there is no SQL for"),
        (check("query = 'SELECT a FROM f'\n[facts.f]\ncolumns = { a = 'text' }"), "`needs` doesn't list it"),
        (check("query = 'SELECT 1'\nmax_gap = '1h'"), "go together"),
        (check("observer = { roster = 'SELECT 1', witnesses = {} }"), "needs a witness"),
        (check("query = 'SELECT 1'\nneeds = ['f']"), r#"the fact "f" is not declared"#),
        (check("query = 'SELECT 1'\n[facts.f]\ncolumns = { a = 'txt' }"), "at facts.f.columns.a"),
        (check("query = 'SELECT 1'\n[facts.f]\ncolumns = { a = 'text' }\nmax_age = '15'"), "not a duration"),
        (
            check("query = 'SELECT 1'\n[[check]]\nid = 'n'\nquery = 'SELECT 2'"),
            r#"duplicate id "n" at check[1]"#,
        ),
    ];
    for (call, expected) in cases {
        let failure = conn.fails(&format!("SELECT {call}"));
        assert!(failure.message.contains(expected), "{call}: {failure}");
        assert_ne!(failure.code, "XX000");
    }
    assert_eq!(conn.text("SELECT * FROM canary_invariants"), before);
}

fn a_pack_saved_on_windows_is_the_same_pack(db: &Db) {
    let mut conn = db.connect();
    conn.call("canary_install", &[&format!("\u{feff}{}", PACK.replace('\n', "\r\n"))]);
    assert_eq!(conn.check("A")["sample"][0]["key"], json!(["x\ny"]));
    assert_eq!(conn.call("canary_install", &[PACK])["status"], "unchanged");
    let as_json = "\u{feff}{\r\n\"name\": \"p\", \"check\": [{\"id\": \"A\", \"query\": \"SELECT 'x\\ny' -- why\\n;\"}]}\r\n";
    assert_eq!(conn.call("canary_install", &[as_json])["status"], "unchanged");
}

fn a_lone_carriage_return_hides_no_sql(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (a INTEGER)");
    let script = "DELETE FROM t;\r-- a second column\rALTER TABLE t ADD COLUMN b INTEGER;\r";
    let query = "SELECT a FROM t -- and\rUNION SELECT 1";
    for (function, args) in [("migrate_if_needed", &[script][..]), ("canary_define", &["T", query])] {
        let refusal = conn.try_call(function, args).err().map(|failure| failure.message);
        assert_eq!(
            refusal.map(|message| message.contains("lone carriage return")),
            db.pick(Some(true), None)
        );
    }
    let [script, query] =
        [script, query].map(|sql| if db.is_sqlite() { sql.replace('\r', "\r\n") } else { sql.into() });
    conn.call("canary_define", &["T", &query]);
    assert_eq!(conn.call("migrate_if_needed", &[&script])["status"], "needed");
    assert_eq!(conn.check("T")["status"], "fail");
}

fn a_newer_format_is_refused(db: &Db) {
    let mut conn = db.connect();
    conn.call("canary_install", &[PACK]);
    conn.exec(&format!("UPDATE {}state SET format = 99", db.pick("_canary_", "canary.own_")));
    for call in ["canary_check('B-01')", "canary_define('B', 'SELECT 1')", "* FROM canary_invariants"] {
        assert!(conn.fails(&format!("SELECT {call}")).message.contains("Upgrade canary"));
    }
}

fn a_damaged_definition_spoils_only_its_check(db: &Db) {
    let mut conn = db.with("SELECT canary_define('A', 'SELECT 1'), canary_define('B', 'SELECT 1')");
    conn.exec(&format!(
        "UPDATE {}checks SET definition = '{{' WHERE id = 'A'",
        db.pick("_canary_", "canary.own_")
    ));
    assert_eq!(conn.text("SELECT id, status, reason FROM canary_checks()"), "A error corrupt, B fail NULL");
}

fn a_check_whose_pack_is_lost_does_not_pass(db: &Db) {
    let mut conn = db.connect();
    conn.call("canary_install", &["name = 'p'\n[[check]]\nid = 'A'\nquery = 'SELECT 1 WHERE 1 = 0'"]);
    conn.exec(&format!("DELETE FROM {}packs", db.pick("_canary_", "canary.own_")));
    assert_eq!(conn.text("SELECT id, status, reason FROM canary_checks()"), "A error corrupt");
}
