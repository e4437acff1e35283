//! What recording a cycle costs, when the state is new and after a year of five-minute cycles.

use canary_tests::{Conn, Db};

use crate::measure::{bound, median, milliseconds};

const CYCLES: usize = 100_000;

fn cycle(conn: &mut Conn, number: usize) -> f64 {
    // One check changes its verdict every hundred cycles, so that history and alerts grow.
    if number.is_multiple_of(100) {
        conn.exec("UPDATE flag SET id = (id + 1) % 40");
    }
    let options = format!(r#"'{{"now": {}}}'"#, 1_767_225_600 + number * 300);
    milliseconds(|| conn.exec(&format!("SELECT canary_run({options}) IS NULL")))
}

fn recording_cost(conn: &mut Conn, from: usize) -> f64 {
    let judge = |conn: &mut Conn| milliseconds(|| conn.exec("SELECT count(*) FROM canary_checks()"));
    let (recorded, judged): (Vec<_>, Vec<_>) =
        (from..from + 500).map(|number| (cycle(conn, number), judge(conn))).unzip();
    median(recorded) - median(judged)
}

pub fn recording(db: &Db) {
    let mut conn = db.with("CREATE TABLE flag AS SELECT 0 AS id");
    conn.exec(db.pick("PRAGMA synchronous = OFF", "SET client_min_messages = error"));
    for id in 0..20 {
        conn.call("canary_define", &[&format!("C{id}"), &format!("SELECT id FROM flag WHERE id = {id}")]);
    }
    bound("recording 20 checks", recording_cost(&mut conn, 0), 5.0, "ms");
    for number in 500..CYCLES {
        cycle(&mut conn, number);
    }
    bound("recording 20 checks, after 100,000 cycles", recording_cost(&mut conn, CYCLES), 5.0, "ms");
    let size = db.pick(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        "SELECT sum(pg_total_relation_size(oid)) FROM pg_class
         WHERE relnamespace = 'canary'::regnamespace AND relkind = 'r'",
    );
    println!("  the state then takes {:.1} MB", conn.text(size).parse::<f64>().unwrap() / 1e6);
}
