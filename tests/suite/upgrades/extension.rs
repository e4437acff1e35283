//! A Postgres database whose extension is still that of 0.1.0, under this library, and its update.

use canary_tests::{Db, Engine, TOUR};

use super::opens_whole_and_goes_on;

const STATE: &str = include_str!("../../fixtures/format-1/state.sql");

fn of_version(version: &str) -> Db {
    let db = Db::new(Engine::Postgres);
    db.connect_as("postgres")
        .exec(&format!("DROP EXTENSION canary; CREATE EXTENSION canary VERSION '{version}'"));
    db
}

fn as_the_first_release_left_it() -> Db {
    let db = of_version("0.1.0");
    db.connect_as("postgres").exec(STATE);
    db
}

fn update(db: &Db) {
    db.connect_as("postgres").exec("ALTER EXTENSION canary UPDATE");
}

#[test]
fn stored_state_goes_on_before_the_update() {
    let db = as_the_first_release_left_it();
    opens_whole_and_goes_on(&db, 1);
    assert_eq!(db.connect().text("SELECT extversion FROM pg_extension WHERE extname = 'canary'"), "0.1.0");
}

#[test]
fn every_call_works_before_the_update() {
    let mut conn = of_version("0.1.0").connect();
    let comes_with_the_update = |line: &str| {
        ["FROM canary_migrations", "canary_explain", "accept", "canary_triggers", "suspend", "resume"]
            .iter()
            .any(|new| line.contains(new))
    };
    for line in TOUR
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("--") && !comes_with_the_update(line))
    {
        conn.exec(line);
    }
}

#[test]
fn stored_state_goes_on_after_the_update() {
    let db = as_the_first_release_left_it();
    let mut connected = db.with("CREATE VIEW my_checks AS SELECT id FROM canary.own_checks");
    assert_eq!(connected.outcome("BIG"), "fail null");
    update(&db);
    assert_eq!(connected.outcome("BIG"), "fail null");
    assert_eq!(connected.text("SELECT count(*) FROM my_checks"), "7");
    opens_whole_and_goes_on(&db, 1);
}

/// Every object of the extension, with all that is defined of it.
const OBJECTS: &str = "
    SELECT pg_describe_object(d.classid, d.objid, 0),
           (SELECT array_agg(description ORDER BY objsubid) FROM pg_description WHERE (classoid, objoid) = (d.classid, d.objid))::text,
           (SELECT pg_get_functiondef(oid) || coalesce(proacl::text, '') FROM pg_proc WHERE (tableoid, oid) = (d.classid, d.objid)),
           (SELECT concat_ws(' ', relacl, reloptions, pg_get_viewdef(c.oid), e.extcondition[array_position(e.extconfig, c.oid)],
                   (SELECT array_agg(concat_ws(' ', attname, atttypid::regtype, attnotnull, pg_get_expr(adbin, adrelid)) ORDER BY attnum)
                    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = c.oid),
                   (SELECT array_agg(pg_get_indexdef(indexrelid) ORDER BY indexrelid::regclass::text) FROM pg_index WHERE indrelid = c.oid),
                   (SELECT array_agg(pg_get_triggerdef(oid) ORDER BY tgname) FROM pg_trigger WHERE tgrelid = c.oid))
            FROM pg_class c WHERE (c.tableoid, c.oid) = (d.classid, d.objid))
    FROM pg_extension e JOIN pg_depend d ON d.refobjid = e.oid AND d.deptype = 'e'
    WHERE e.extname = 'canary' ORDER BY 1";

#[test]
fn an_updated_extension_equals_a_new_one() {
    let new = Db::new(Engine::Postgres).connect().rows(OBJECTS);
    let db = as_the_first_release_left_it();
    assert_ne!(db.connect().rows(OBJECTS), new);
    update(&db);
    assert_eq!(db.connect().rows(OBJECTS), new);
}
