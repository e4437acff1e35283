//! What keeps results that `canary_epoch` gave in 0.1 is named, with a statement that does rebuild it.

use canary_tests::{Conn, Db, Engine, Json, assert_fields};

const HEALTH: &str = r#"{"pack": "health", "sample": 20}"#;

struct Stale {
    /// Its kind and its name.
    object: String,
    rebuild: Option<String>,
}

fn stale(conn: &mut Conn, id: &str) -> Vec<Stale> {
    let verdict = conn.call("canary_check", &[id, HEALTH]);
    assert!(verdict["status"] == "pass" || verdict["status"] == "fail", "{verdict}");
    let text = |violation: &Json, name: &str| violation["evidence"][name].as_str().map(String::from);
    let stale = |violation: &Json| Stale {
        object: format!("{} {}", text(violation, "kind").unwrap(), text(violation, "object").unwrap()),
        rebuild: text(violation, "rebuild"),
    };
    verdict["sample"].as_array().unwrap().iter().map(stale).collect()
}

fn names(stale: &[Stale]) -> Vec<&str> {
    stale.iter().map(|stale| stale.object.as_str()).collect()
}

#[test]
fn a_file_that_the_first_release_wrote_is_named_until_it_is_rebuilt() {
    let stored = || {
        let db = Db::new(Engine::Sqlite);
        db.write("app.db", include_bytes!("../fixtures/format-1/stored-times.db"));
        db
    };
    let mut expected =
        vec!["constraint bounded", "generated column event.sec\"onds", "index by_shown", "index by_time"];
    // A new SQLite can't tell that a partial index holds too many rows.
    let seen = "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check LIKE '%index un read'";
    if stored().connect().text(seen) != "0" {
        expected.push("index un read");
    }
    // Each statement must work by itself, whichever is run first.
    for first in 1..expected.len() {
        let db = stored();
        let mut conn = db.connect();
        let found = stale(&mut conn, "SQLITE-05");
        assert_eq!(names(&found), expected);
        conn.exec(found[first].rebuild.as_ref().unwrap());
        assert!(!names(&stale(&mut conn, "SQLITE-05")).contains(&expected[first]));

        conn.exec("DELETE FROM bounded");
        for rest in stale(&mut conn, "SQLITE-05") {
            conn.exec(&rest.rebuild.unwrap());
        }
        assert_eq!(conn.text(&format!("SELECT DISTINCT status FROM canary_checks('{HEALTH}')")), "pass");
        assert_eq!(conn.text("PRAGMA integrity_check"), "ok");
        for time in ["canary_epoch(at)", r#""sec""onds""#] {
            assert_eq!(conn.text(&format!("SELECT count(*) FROM event WHERE {time} = 1773143940")), "3");
        }
    }
}

#[test]
fn the_health_pack_of_the_first_release_passes_with_nothing_to_scan() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.connect();
    conn.call("canary_install", &[include_str!("../fixtures/format-1/replay/health.toml")]);
    assert_fields!(conn.check("SQLITE-02"), { "status": "pass" });
}

const POSTGRES_SCHEMA: &str = r#"
    CREATE FUNCTION wrapped(text) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT public.canary_epoch($1)';
    CREATE DOMAIN past AS text CONSTRAINT known CHECK (canary_epoch(VALUE::text) > 0);
    CREATE TABLE event (id int GENERATED ALWAYS AS IDENTITY, at text CONSTRAINT early CHECK (canary_epoch(at) < 2e9),
                        "Seconds" bigint GENERATED ALWAYS AS (canary_epoch(at)) STORED);
    CREATE INDEX by_time ON event (canary_epoch(at));
    CREATE INDEX by_wrapped ON event (wrapped(at));
    CREATE INDEX "un read" ON event (id) WHERE canary_epoch(at) IS NULL;
    CREATE INDEX plain ON event (at);
    INSERT INTO event (at) VALUES ('1773143940000'), ('4773143940000'), ('soon');
    CREATE VIEW timed AS SELECT id, canary_epoch(at) FROM event;
    CREATE MATERIALIZED VIEW kept AS SELECT * FROM timed;
    CREATE TABLE parted (at text) PARTITION BY RANGE (canary_epoch(at));
    CREATE TABLE recent PARTITION OF parted FOR VALUES FROM (0) TO (2e9);
    CREATE TABLE others PARTITION OF parted DEFAULT;
    INSERT INTO parted VALUES ('1773143940000')"#;

/// Fills a database of 0.1.0 while `canary_epoch` gives NULL, as it did for all these values.
fn fill_as_the_first_release(db: &Db) -> Conn {
    let define = |body: &str| {
        format!(
            "CREATE OR REPLACE FUNCTION canary_epoch(ts text) RETURNS float8 IMMUTABLE STRICT PARALLEL SAFE {body}"
        )
    };
    let mut admin = db.connect_as("postgres");
    admin.exec("DROP EXTENSION canary; CREATE EXTENSION canary VERSION '0.1.0'");
    admin.exec(&define("LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"));
    db.with(POSTGRES_SCHEMA);
    admin.exec(&define("LANGUAGE c AS '$libdir/canary', 'canary_helper'"));
    admin
}

#[test]
fn the_update_and_the_health_pack_name_the_same_objects_on_postgres() {
    let db = Db::new(Engine::Postgres);
    let mut admin = fill_as_the_first_release(&db);
    let mut conn = db.connect();
    let expected = [
        "constraint public.event.early",
        "constraint public.past.known",
        r#"generated column public.event."Seconds""#,
        r#"index public."un read""#,
        "index public.by_time",
        "index public.by_wrapped",
        "materialized view public.kept",
        "partition key public.parted",
    ];
    assert_eq!(names(&stale(&mut conn, "PG-06")), expected);

    admin.notices();
    admin.exec("ALTER EXTENSION canary UPDATE");
    let warnings = admin.notices();
    conn.exec("CREATE INDEX later ON event (canary_epoch(at)); ALTER INDEX by_time SET (fillfactor = 80)");
    let found = stale(&mut conn, "PG-06");
    assert_eq!(names(&found), expected);
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    for Stale { object, rebuild } in &found {
        let warning = warnings.iter().find(|warning| warning.contains(&format!("the {object} may"))).unwrap();
        // The script's search_path has no schema of the user's.
        assert!(
            warning.replace("public.canary_", "canary_").ends_with(rebuild.as_ref().unwrap()),
            "{warning}"
        );
    }

    conn.fails(found[0].rebuild.as_ref().unwrap());
    conn.exec("DELETE FROM event WHERE id = 2");
    for (done, rebuilt) in found.iter().enumerate() {
        conn.exec(rebuilt.rebuild.as_ref().unwrap());
        assert_eq!(names(&stale(&mut conn, "PG-06")), expected[done + 1..]);
    }
    conn.exec("SET enable_seqscan = off");
    assert_eq!(conn.text(r#"SELECT "Seconds" FROM event WHERE wrapped(at) = 1773143940"#), "1773143940");
    assert_eq!(conn.text("SELECT count(*) FROM recent"), "1");
}
