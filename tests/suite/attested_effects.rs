//! On Postgres, a constraint, a trigger or row security that is there but doesn't act is a difference.

use canary_tests::{Cluster, Conn, Db, Engine, Json, assert_fields, json};

use crate::catalog_fields::with_schema;

/// `leaf` and `other` are partitions of a partition of `t`, and `p_all` is one of the table that `t` references.
const PARTITIONED: &str = "
    CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TABLE p (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE p_all PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE t (a int REFERENCES p) PARTITION BY RANGE (a);
    CREATE TABLE middle PARTITION OF t DEFAULT PARTITION BY LIST (a);
    CREATE TABLE leaf PARTITION OF middle FOR VALUES IN (1);
    CREATE TABLE other PARTITION OF middle FOR VALUES IN (2);
    CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()";

const KEY_IS_OFF: &str = "foreign_key t(a) -> p changed enabled true false";
const TRIGGER_IS_OFF: &str = "trigger t.g changed enabled true false";

/// Only a superuser may switch the triggers of a constraint.
fn superuser(db: &Db, schema: &str) -> Conn {
    let mut conn = db.connect_as("postgres");
    conn.exec(schema);
    conn
}

/// How the schema after one change differs from its export after another. Each is equal to its own export.
#[track_caller]
fn between(conn: &mut Conn, declared: &str, live: &str) -> Vec<String> {
    let declaration = with_schema(conn, declared, Conn::export);
    with_schema(conn, live, |conn| {
        let own = conn.export();
        assert_eq!(conn.differences(&own), [""; 0], "{live}");
        conn.differences(&declaration)
    })
}

/// Whether the server has this syntax, which came with version 18. An older one must refuse it.
fn is_known(conn: &mut Conn, ddl: &str) -> bool {
    if Cluster::major() < 18 {
        assert_eq!(conn.fails(ddl).code, "42601");
    }
    Cluster::major() >= 18
}

#[test]
fn a_trigger_that_is_disabled_on_a_partition_at_any_depth_is_not_enabled() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut superuser(&db, PARTITIONED);
    assert_eq!(between(conn, "", "ALTER TABLE leaf DISABLE TRIGGER ALL"), [KEY_IS_OFF, TRIGGER_IS_OFF]);
    assert_eq!(between(conn, "", "ALTER TABLE leaf DISABLE TRIGGER g"), [TRIGGER_IS_OFF]);
    assert_eq!(between(conn, "", "ALTER TABLE p_all DISABLE TRIGGER ALL"), [KEY_IS_OFF]);
}

#[test]
fn it_matters_on_which_partition_a_trigger_is_disabled() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut superuser(&db, PARTITIONED);
    assert_eq!(
        between(conn, "ALTER TABLE leaf DISABLE TRIGGER ALL", "ALTER TABLE other DISABLE TRIGGER ALL"),
        [
            r#"foreign_key t(a) -> p changed firing_on ["leaf: disabled"] ["other: disabled"]"#,
            r#"trigger t.g changed firing_on ["leaf: disabled"] ["other: disabled"]"#,
        ]
    );
}

#[test]
fn a_partition_whose_trigger_fires_in_other_sessions_is_named() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut superuser(&db, PARTITIONED);
    for firing in ["replica", "always"] {
        assert_eq!(
            between(conn, "", &format!("ALTER TABLE leaf ENABLE {firing} TRIGGER g")),
            [format!(r#"trigger t.g changed firing_on [] ["leaf: {firing}"]"#)]
        );
    }
    let own = conn.text(
        "SELECT min(tgname::text) FROM pg_trigger WHERE tgrelid = 'leaf'::regclass AND tgconstraint <> 0",
    );
    assert_eq!(
        between(conn, "", &format!(r#"ALTER TABLE leaf ENABLE REPLICA TRIGGER "{own}""#)),
        [KEY_IS_OFF]
    );
    assert_eq!(between(conn, "", &format!(r#"ALTER TABLE leaf ENABLE ALWAYS TRIGGER "{own}""#)), [""; 0]);
}

#[test]
fn a_trigger_that_is_declared_by_its_name_alone_must_fire() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE TABLE t (); CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    );
    let artifacts = json!({ "tables": [{ "name": "t" }], "triggers": [{ "name": "g", "table": "t" }] });
    let declaration = json!({ "schema_version": 1, "artifacts": artifacts });
    let mut after = |change: &str| {
        conn.exec(&format!("ALTER TABLE t {change} TRIGGER g"));
        conn.differences(&declaration)
    };
    assert_eq!(after("ENABLE ALWAYS"), [""; 0]);
    assert_eq!(after("ENABLE REPLICA"), ["trigger t.g changed firing origin replica"]);
    assert_eq!(after("DISABLE"), [TRIGGER_IS_OFF]);
}

#[test]
fn a_deferrable_unique_constraint_is_not_enabled_without_its_trigger() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut superuser(&db, "CREATE TABLE t (a int UNIQUE DEFERRABLE, b int UNIQUE)");
    assert_eq!(
        between(conn, "", "ALTER TABLE t DISABLE TRIGGER ALL; INSERT INTO t (a) VALUES (1), (1)"),
        ["index t(a) changed enabled true false"]
    );
}

#[test]
fn forced_row_security_differs_whichever_side_has_it() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut db.with("CREATE TABLE t (a int)");
    let force = "ALTER TABLE t FORCE ROW LEVEL SECURITY";
    for switch in ["DISABLE", "ENABLE"] {
        conn.exec(&format!("ALTER TABLE t {switch} ROW LEVEL SECURITY"));
        assert_eq!(between(conn, "", force), ["table t changed force_row_security false true"]);
        assert_eq!(between(conn, force, ""), ["table t changed force_row_security true false"]);
    }
}

#[test]
fn a_partition_that_is_half_detached_has_no_parent() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE TABLE t (a int) PARTITION BY LIST (a); CREATE TABLE one PARTITION OF t FOR VALUES IN (1)",
    );
    let declaration = conn.export();
    let mut reader = db.with("BEGIN; SELECT FROM t");
    conn.exec("SET lock_timeout = 50");
    conn.fails("ALTER TABLE t DETACH PARTITION one CONCURRENTLY");
    reader.exec("COMMIT");
    // Some versions have also given it a check by now.
    assert_eq!(conn.differences(&declaration).last().unwrap(), r#"table one changed parents ["t"] []"#);
}

#[test]
fn a_constraint_that_is_not_enforced_is_more_than_not_valid() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut db.with("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE t (a int)");
    for (constraint, key) in
        [("CHECK (a > 0)", "check t(a > 0)"), ("FOREIGN KEY (a) REFERENCES p", "foreign_key t(a) -> p")]
    {
        let [valid, not_valid, not_enforced] =
            ["", "NOT VALID", "NOT ENFORCED"].map(|state| format!("ALTER TABLE t ADD {constraint} {state}"));
        assert_eq!(between(conn, &valid, &not_valid), [format!("{key} changed validated true false")]);
        if is_known(conn, &not_enforced) {
            assert_eq!(
                between(conn, &not_valid, &not_enforced),
                [format!("{key} changed enforced true false")]
            );
            assert_eq!(
                between(conn, &not_enforced, &not_valid),
                [format!("{key} changed enforced false true")]
            );
        }
    }
    conn.exec("ALTER TABLE t ADD CHECK (a > 0) NOT VALID");
    let mut declaration = conn.export();
    declaration["artifacts"]["tables"][1]["checks"][0]["enforced"] = Json::Bool(false);
    assert_eq!(conn.differences(&declaration), ["check t(a > 0) changed enforced false true"]);
}

#[test]
fn a_not_null_that_is_not_valid_or_not_inherited_is_no_plain_one() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut db.with("CREATE TABLE t (a int)");
    let plain = "ALTER TABLE t ALTER a SET NOT NULL";
    let not_valid = "INSERT INTO t VALUES (NULL); ALTER TABLE t ADD NOT NULL a NOT VALID";
    assert_eq!(between(conn, plain, ""), ["column t.a changed nullable false true"]);
    if is_known(conn, not_valid) {
        assert_eq!(between(conn, plain, not_valid), ["column t.a changed validated true false"]);
        assert_eq!(between(conn, not_valid, plain), ["column t.a changed validated false true"]);
        assert_eq!(
            between(conn, plain, "ALTER TABLE t ADD NOT NULL a NO INHERIT"),
            ["column t.a changed inherited true false"]
        );
    }
}

#[test]
fn set_not_null_is_needed_until_the_constraint_is_validated() {
    for (invalid_on, altered) in [("t", "t"), ("child", "ONLY child"), ("child", "child")] {
        let db = Db::new(Engine::Postgres);
        let mut conn = db.with(
            "CREATE TABLE t (a int); CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (NULL)",
        );
        let not_valid = format!("ALTER TABLE {invalid_on} ADD NOT NULL a NOT VALID");
        if is_known(&mut conn, &not_valid) {
            conn.exec(&not_valid);
            assert_eq!(conn.probe(&format!("ALTER TABLE {altered} ALTER a DROP NOT NULL")), "needed");
        }
        let script = format!("ALTER TABLE {altered} ALTER a SET NOT NULL");
        assert_eq!(conn.probe(&script), "needed");
        assert_eq!(conn.try_apply(&script, json!({})).unwrap_err().code, "23502");
        conn.exec("UPDATE t SET a = 1");
        conn.converges(&script);
    }
}

#[test]
fn the_health_pack_tells_not_enforced_from_not_valid() {
    let db = Db::new(Engine::Postgres);
    let conn = &mut db.with("CREATE TABLE t (a int UNIQUE); SELECT canary_install('health')");
    let cases = [
        ("CHECK (a > 0) NOT VALID", false, Json::Null),
        ("NOT NULL a NOT VALID", true, Json::Null),
        ("CHECK (a > 0) NOT ENFORCED", true, json!("not_enforced")),
        ("FOREIGN KEY (a) REFERENCES t (a) NOT ENFORCED", true, json!("not_enforced")),
    ];
    for (constraint, is_new, reason) in cases {
        let ddl = format!("ALTER TABLE t ADD CONSTRAINT c {constraint}");
        if is_new && !is_known(conn, &ddl) {
            continue;
        }
        let verdict = with_schema(conn, &ddl, |conn| conn.check("PG-02"));
        assert_fields!(verdict, { "status": "fail", "violations": 1, "sample.0.key": ["t", "c"] });
        assert_eq!(verdict["sample"][0]["reason"], reason, "{constraint}");
    }
}
