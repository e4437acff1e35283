//! Postgres without the extension, against the extension, on the same tables.

use canary_core::Value;
use canary_core::api::{Call, calls};
use canary_pg_client::{Connection, Home, Plain};
use canary_tests::{Conn, Db, Usage, json, literal};

use crate::fleet::{EIGHT, NOW, add_finished, populate};
use crate::measure::{bound, median, milliseconds, ratio, series};

fn invoke(connection: &Connection, call: &'static Call, args: &[&str]) -> Vec<Vec<Value>> {
    let args: Vec<_> = args.iter().map(|arg| (*arg).into()).collect();
    Plain::invoke(connection, Home::StateSchema, call, &args).unwrap().rows().map(Result::unwrap).collect()
}

/// Both judge the checks that `options` name, all of which must pass.
fn race(what: &str, db: &Db, extension: &mut Conn, options: &str) {
    let connection = db.plain_connection("app");
    let sql = format!("SELECT id FROM canary_checks({}) WHERE status <> 'pass'", literal(options));
    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..21 {
        theirs.push(milliseconds(|| assert_eq!(extension.text(&sql), "")));
        ours.push(milliseconds(|| {
            assert!(
                invoke(&connection, &calls::CHECKS, &[options]).iter().all(|row| row[1] == "pass".into())
            );
        }));
    }
    ratio(what, median(ours), median(theirs), 1.5, 0.0);
}

pub fn against_the_extension(db: &Db) {
    if db.is_sqlite() {
        return;
    }
    let mut conn = populate(db);
    add_finished(db, &mut conn, 0, 1_000_000);
    conn.exec("VACUUM ANALYZE");
    invoke(&db.plain_connection("app"), &calls::INSTALL, &["fleet"]);
    race("the eight SQL-only checks", db, &mut conn, &json!({ "now": NOW, "only": EIGHT }).to_string());

    conn.exec(&format!(
        "CREATE TABLE sale AS SELECT value AS id, value % 1000 AS total FROM {}",
        series(db, 1_000_000)
    ));
    conn.exec("VACUUM ANALYZE sale");
    let rule = |n| json!({ "id": format!("R{n}"), "table": "sale", "holds": format!("total > -{n}") });
    let rules = json!({ "name": "rules", "check": (1..=20).map(rule).collect::<Vec<_>>() });
    race("twenty rules", db, &mut conn, &json!({ "pack": rules.to_string() }).to_string());

    let every_row = json!({ "name": "p", "check": [{ "id": "T", "query": "SELECT id, total FROM sale" }] });
    let connection = db.plain_connection("app");
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = Usage::of("self").peak_mb;
    let verdicts =
        invoke(&connection, &calls::CHECKS, &[&json!({ "pack": every_row.to_string() }).to_string()]);
    assert_eq!(verdicts[0][3], Value::Int(1_000_000));
    bound("a million violations, extra memory", Usage::of("self").peak_mb - before, 50.0, "MB");
}
