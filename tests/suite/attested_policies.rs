//! On Postgres, a declaration that lists policies holds each to its definition, and its table to row security.

use canary_tests::json;

use crate::attested_including::{drift, each_postgres, export_all};

const SCHEMA: &str = "
    CREATE TABLE member (team int, who text);
    CREATE TABLE doc (team int, owner varchar(20));
    ALTER TABLE doc ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own ON doc TO other, app USING (owner = current_user) WITH CHECK (team > 0);
    CREATE POLICY \"Can they see it?\" ON doc FOR SELECT
        USING (EXISTS (SELECT FROM member m WHERE m.team = doc.team AND m.who = current_setting('app.who')))";

/// Each change, and the one difference that it makes.
const CHANGES: &[(&str, &str)] = &[
    ("ALTER POLICY own ON doc USING (true)", "policy doc.own changed using owner = CURRENT_USER true"),
    ("ALTER POLICY own ON doc WITH CHECK (team >= 0)", "policy doc.own changed with_check team > 0 team >= 0"),
    ("ALTER POLICY own ON doc TO PUBLIC", r#"policy doc.own changed roles ["app","other"] ["public"]"#),
    (
        "ALTER POLICY \"Can they see it?\" ON doc
         USING (EXISTS (SELECT FROM member m WHERE m.team = m.team AND m.who = current_setting('app.who')))",
        r#"policy doc."Can they see it?" changed using"#,
    ),
    (
        "DROP POLICY own ON doc; CREATE POLICY own ON doc TO app, other USING (owner = current_user)",
        "policy doc.own changed with_check team > 0",
    ),
    (
        "DROP POLICY own ON doc;
         CREATE POLICY own ON doc FOR UPDATE TO app, other USING (owner = current_user) WITH CHECK (team > 0)",
        "policy doc.own changed command all update",
    ),
    (
        "DROP POLICY own ON doc;
         CREATE POLICY own ON doc AS RESTRICTIVE TO app, other USING (owner = current_user) WITH CHECK (team > 0)",
        "policy doc.own changed permissive true false",
    ),
    ("DROP POLICY own ON doc", "policy doc.own missing"),
    ("CREATE POLICY own ON member USING (true)", "policy member.own unexpected"),
    ("ALTER TABLE doc DISABLE ROW LEVEL SECURITY", "table doc changed row_security true false"),
    ("ALTER TABLE doc NO FORCE ROW LEVEL SECURITY", "table doc changed force_row_security true false"),
];

#[test]
fn each_change_to_a_policy_is_one_difference() {
    for db in each_postgres() {
        let mut conn = db.with(SCHEMA);
        for (change, expected) in CHANGES {
            let found = drift(&mut conn, change);
            assert_eq!(found.len(), 1, "{change}: {found:?}");
            assert!(found[0].starts_with(expected), "{change}: {found:?}");
        }
    }
}

/// Without its quotes, `user` is the current user, and the condition holds for every row.
#[test]
fn a_column_named_user_is_not_the_current_user() {
    for db in each_postgres() {
        let mut conn = db.with(r#"CREATE TABLE t ("user" text); CREATE POLICY p ON t"#);
        for more in ["", " AND 'x' IS NFC NORMALIZED", " AND (ROW(1, 2)).f1 = 1"] {
            conn.exec(&format!(r#"ALTER POLICY p ON t USING ("user" = current_user{more})"#));
            let found = drift(&mut conn, &format!("ALTER POLICY p ON t USING (user = current_user{more})"));
            assert_eq!(found.len(), 1, "{more}");
        }
    }
}

#[test]
fn a_policy_written_by_hand_is_compared_by_meaning_and_must_act() {
    for db in each_postgres() {
        let mut conn = db.with(
            "CREATE TABLE t (state varchar(9));
             ALTER TABLE t ENABLE ROW LEVEL SECURITY;
             CREATE POLICY open ON t USING (state IN ('new', 'done'));
             CREATE POLICY adding ON t FOR INSERT TO app, other WITH CHECK (state = 'new')",
        );
        let declaration = json!({ "schema_version": 1, "artifacts": {
            "tables": [{ "name": "t", "columns": [{ "name": "state", "type": "text" }] }],
            "policies": [
                { "name": "open", "table": "t", "using": "STATE in ('new','done')" },
                { "name": "adding", "table": "t", "command": "INSERT", "roles": ["other", "app"], "with_check": "(state = 'new')" },
            ],
        }});
        assert_eq!(conn.differences(&declaration), [""; 0]);
        conn.exec("ALTER TABLE t DISABLE ROW LEVEL SECURITY");
        assert_eq!(conn.differences(&declaration), ["table t changed row_security true false"]);
    }
}

#[test]
fn a_policy_is_excluded_with_its_table() {
    for db in each_postgres() {
        let mut conn = db.with(SCHEMA);
        let declaration = export_all(&mut conn).to_string();
        conn.exec("DROP POLICY own ON doc; CREATE POLICY wide ON doc USING (true)");
        let report = conn.call("canary_attest_report", &[&declaration, r#"{"exclude": ["doc"]}"#]);
        assert_eq!(report["differences"], json!([]));
    }
}
