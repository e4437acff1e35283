//! What a script costs through `migrate_if_needed`, against running it bare.

use canary_tests::{Conn, Db, literal};

use crate::measure::{median, milliseconds, ratio};

/// A script, as its statements.
type Script = Vec<String>;

/// From its size.
type MakeScript = fn(usize) -> Script;

/// Five statements for each table, all of which can be run bare again.
fn mixed(statements: usize) -> Script {
    let five = |n| {
        [
            format!(
                "CREATE TABLE IF NOT EXISTS m{n} (id INTEGER PRIMARY KEY, name TEXT NOT NULL, total INTEGER)"
            ),
            format!("CREATE INDEX IF NOT EXISTS m{n}_name ON m{n} (name)"),
            format!("CREATE UNIQUE INDEX IF NOT EXISTS m{n}_total ON m{n} (total, id)"),
            format!("INSERT INTO m{n} (id, name) VALUES (1, 'a') ON CONFLICT DO NOTHING"),
            format!("UPDATE m{n} SET total = 0 WHERE total IS NULL"),
        ]
    };
    (0..statements / 5).flat_map(five).collect()
}

fn seeds_with(conflict: &str, statements: usize) -> Script {
    let table = "CREATE TABLE IF NOT EXISTS seed (id INTEGER PRIMARY KEY, name TEXT)".to_owned();
    let seed =
        |n| format!("INSERT INTO seed (id, name) VALUES ({n}, 'name {n}') ON CONFLICT (id) {conflict}");
    [table].into_iter().chain((1..statements).map(seed)).collect()
}

fn seeds(statements: usize) -> Script {
    seeds_with("DO NOTHING", statements)
}

fn upserts(statements: usize) -> Script {
    seeds_with("DO UPDATE SET name = excluded.name", statements)
}

/// One INSERT of this many rows, under a key in which NULLs are equal. It needs Postgres 15.
fn rows_with_null_keys(rows: usize) -> Script {
    let rows: Vec<_> = (0..rows).map(|n| format!("(NULL, {n})")).collect();
    vec![
        "CREATE TABLE IF NOT EXISTS k (tenant int, id int, UNIQUE NULLS NOT DISTINCT (tenant, id))".into(),
        format!("INSERT INTO k VALUES {} ON CONFLICT DO NOTHING", rows.join(", ")),
    ]
}

fn call(script: &Script) -> String {
    format!(r#"SELECT migrate_if_needed({}, '{{"apply": true}}')"#, literal(&script.join(";\n")))
}

/// The milliseconds that the call takes, which must end with this status.
fn time_call(conn: &mut Conn, call: &str, status: &str) -> f64 {
    let mut outcome = Vec::new();
    let time = milliseconds(|| outcome = conn.rows(call));
    assert!(outcome[0][0].contains(&format!("\"{status}\"")), "{:.200}", outcome[0][0]);
    time
}

/// The fastest way to run it bare: in one transaction, and on Postgres in one message.
fn time_bare(db: &Db, conn: &mut Conn, script: &Script) -> f64 {
    if !db.is_sqlite() {
        let whole = format!("SET client_min_messages = error; {}", script.join(";\n"));
        return milliseconds(|| conn.raw_postgres().batch_execute(&whole).unwrap());
    }
    let sqlite = conn.raw_sqlite();
    milliseconds(|| {
        sqlite.execute_batch("BEGIN").unwrap();
        script.iter().for_each(|sql| sqlite.execute_batch(sql).unwrap());
        sqlite.execute_batch("COMMIT").unwrap();
    })
}

struct Times {
    bare: f64,
    applied: f64,
    /// On a new connection, with nothing to do.
    probed: f64,
}

/// The medians of three rounds, each on new databases.
fn times(db: &Db, script: &Script) -> Times {
    let call = call(script);
    let connect = |db: &Db| db.with("SELECT canary_version()");
    let mut bare = Vec::new();
    let mut applied = Vec::new();
    let mut probed = Vec::new();
    for _ in 0..3 {
        let theirs = Db::new(db.engine);
        bare.push(time_bare(&theirs, &mut connect(&theirs), script));
        let ours = Db::new(db.engine);
        applied.push(time_call(&mut connect(&ours), &call, "applied"));
        probed.push(time_call(&mut connect(&ours), &call, "up_to_date"));
    }
    Times { bare: median(bare), applied: median(applied), probed: median(probed) }
}

pub fn long(db: &Db) {
    let mut kinds: Vec<(&str, MakeScript)> =
        vec![("mixed statements", mixed), ("one-row seeds", seeds), ("one-row upserts", upserts)];
    if !db.is_sqlite() {
        kinds.push(("rows, NULLS NOT DISTINCT", rows_with_null_keys));
    }
    for (kind, script) in kinds {
        let usual = times(db, &script(500));
        let large = times(db, &script(5000));
        ratio(&format!("applying 5,000 {kind}"), large.applied, large.bare, 5.0, 0.0);
        ratio("  against 500, applied", large.applied, usual.applied, 15.0, 0.0);
        ratio("  against 500, with nothing to do", large.probed, usual.probed, 15.0, 0.0);
        ratio("  against 500, the bare script itself", large.bare, usual.bare, 15.0, 0.0);
    }
}

/// An application that runs its script on every connection. The bare one doesn't load canary.
pub fn new_connection(db: &Db) {
    if !db.is_sqlite() {
        return;
    }
    let script = mixed(200);
    let call = call(&script);
    let mut holder = db.connect();
    time_call(&mut holder, &call, "applied");
    let run_bare = || {
        let conn = rusqlite::Connection::open(&db.name).unwrap();
        script.iter().for_each(|sql| conn.execute_batch(sql).unwrap());
    };
    let run_ours = || {
        milliseconds(|| {
            time_call(&mut db.connect(), &call, "up_to_date");
        })
    };
    let mut ours = Vec::new();
    let mut first = Vec::new();
    let mut bare = Vec::new();
    for _ in 0..501 {
        ours.push(run_ours());
        first.push(std::thread::scope(|scope| scope.spawn(run_ours).join().unwrap()));
        bare.push(milliseconds(run_bare));
    }
    let bare = median(bare);
    ratio("200 statements with nothing to do", median(ours), bare, 1.5, 0.0);
    ratio("  the first on its thread", median(first), bare, 1.5, 0.0);
}
