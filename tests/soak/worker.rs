//! A process that works on the database from several threads until it is killed. It prints what it
//! was told, a line each, and takes errors in its stride.

use std::time::Duration;

use canary_tests::{Conn, Failure, Json, literal, pick};
use fastrand::Rng;

/// `SUM` must never fail, and `STUCK` never pass. `FLAG` does both.
pub const SCHEMA: &str = r#"
    CREATE TABLE account (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL);
    CREATE TABLE total (cents INTEGER NOT NULL);
    INSERT INTO account VALUES (0, 0), (1, 0), (2, 0), (3, 0); INSERT INTO total VALUES (0);
    CREATE TABLE flag AS SELECT 0 AS up;
    CREATE TABLE stuck AS SELECT 1 AS id;
    CREATE TABLE east AS SELECT 1 AS id; CREATE TABLE west (id INTEGER); CREATE VIEW home AS SELECT id FROM east;
    CREATE TABLE ballast (filler TEXT);
    CREATE TABLE migration AS SELECT 0 AS next;
    SELECT canary_define('SUM', NULL, '{"left": "SELECT 1, sum(balance) FROM account", "right": "SELECT 1, cents FROM total"}');
    SELECT canary_define('STUCK', 'SELECT s.id FROM (SELECT count(*) FROM ballast) b, stuck s JOIN home h ON h.id = s.id');
    SELECT canary_define('FLAG', NULL, '{"table": "flag", "holds": "up = 0"}');
    SELECT canary_configure('{"history_limit": 10000000}')"#;

fn connect(dsn: &str) -> Option<Conn> {
    if !dsn.starts_with("postgres:") {
        let conn = Conn::sqlite(dsn, rusqlite::OpenFlags::default());
        conn.raw_sqlite().busy_timeout(Duration::from_millis(300)).unwrap();
        return Some(conn);
    }
    let client = Box::new(postgres::Client::connect(dsn, postgres::NoTls).ok()?);
    Some(Conn::Postgres { client, notices: Default::default(), booleans: Default::default() })
}

fn migration(number: &str) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS m{number}_first (id INTEGER PRIMARY KEY); ALTER TABLE m{number}_first ADD COLUMN note TEXT;
         INSERT INTO m{number}_first VALUES (1, 'done') ON CONFLICT DO NOTHING; CREATE TABLE IF NOT EXISTS m{number}_last (id INTEGER);
         UPDATE migration SET next = {number} + 1 WHERE next = {number}"
    )
}

/// Copies a column into a new one, which then takes its name.
fn replace_column(table: &str, column: &str) -> String {
    format!(
        "ALTER TABLE {table} ADD COLUMN copy INTEGER; UPDATE {table} SET copy = {column};
         ALTER TABLE {table} DROP COLUMN {column}; ALTER TABLE {table} RENAME COLUMN copy TO {column}"
    )
}

/// Leaves the one row in one of two tables, and points the view `home` at that one.
fn move_behind_view(is_east: bool) -> String {
    let table = if is_east { "east" } else { "west" };
    format!(
        "DROP VIEW home; DELETE FROM east; DELETE FROM west; INSERT INTO {table} VALUES (1);
         CREATE VIEW home AS SELECT id FROM {table}"
    )
}

fn tell(verdicts: &[Json]) {
    verdicts.iter().for_each(|verdict| println!("verdict {}", pick(verdict, "id status reason")));
}

fn step(conn: &mut Conn, random: &mut Rng) -> Result<(), Failure> {
    let is_sqlite = matches!(conn, Conn::Sqlite(_));
    let begin = if is_sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" };
    let sql = match random.u8(..40) {
        0..10 => {
            let verdicts = conn.try_rows("SELECT verdict FROM canary_checks()")?.concat();
            tell(&verdicts.iter().map(|verdict| verdict.parse().unwrap()).collect::<Vec<_>>());
            return Ok(());
        }
        10..20 => {
            let cycle = conn.try_call("canary_run", &[r#"{"lock_timeout_ms": 300}"#])?;
            tell(cycle["checks"].as_array().unwrap());
            cycle["alerts"]
                .as_array()
                .unwrap()
                .iter()
                .for_each(|alert| println!("alert {}", pick(alert, "id check_id kind")));
            println!("cycle {}", cycle["recorded"]);
            return Ok(());
        }
        20..23 => {
            for alert in conn.try_call("canary_claim_alerts", &[r#"{"lease": "100ms"}"#])?["alerts"]
                .as_array()
                .unwrap()
            {
                if conn.try_rows(&format!("SELECT canary_mark_delivered({})", alert["id"]))?[0][0]
                    .contains("delivered")
                {
                    println!("delivered {}", alert["id"]);
                }
            }
            return Ok(());
        }
        23 => {
            let script = literal(&migration(&conn.try_rows("SELECT next FROM migration")?[0][0]));
            format!(r#"SELECT migrate_if_needed({script}, '{{"apply": true, "lock_timeout_ms": 300}}')"#)
        }
        24 => format!(
            "{begin}; CREATE TABLE stuck_next AS SELECT * FROM stuck; DROP TABLE stuck; ALTER TABLE stuck_next RENAME TO stuck; COMMIT"
        ),
        25 => format!(
            "{begin}; {} stuck; INSERT INTO stuck VALUES (1); COMMIT",
            if is_sqlite { "DELETE FROM" } else { "TRUNCATE" }
        ),
        31 => format!("{begin}; {}; COMMIT", replace_column("account", "balance")),
        32 => format!("{begin}; {}; COMMIT", replace_column("stuck", "id")),
        33 => format!("{begin}; {}; COMMIT", move_behind_view(random.bool())),
        26 => format!("INSERT INTO ballast VALUES ('{}')", "x".repeat(5000)),
        27..31 => "UPDATE flag SET up = 1 - up".into(),
        _ => {
            let (cents, id) = (random.i32(-99..99), random.u8(..4));
            format!(
                "{begin}; UPDATE total SET cents = cents + {cents}; UPDATE account SET balance = balance + {cents} WHERE id = {id}; COMMIT"
            )
        }
    };
    conn.try_rows(&sql).map(drop)
}

/// On SQLite a connection brings its own faults: an interrupt at some moment, or no room to grow.
fn harass(conn: &mut Conn, random: &mut Rng) {
    let Conn::Sqlite(sqlite) = conn else { return };
    let (interrupt, delay) = (sqlite.get_interrupt_handle(), Duration::from_micros(random.u64(..50_000)));
    std::thread::spawn(move || {
        std::thread::sleep(delay);
        interrupt.interrupt();
    });
    if random.u8(..4) == 0 {
        let _ = conn.try_rows("PRAGMA max_page_count = 1");
    }
}

fn work(dsn: &str, mut random: Rng) -> ! {
    loop {
        std::thread::sleep(Duration::from_millis(5));
        let Some(mut conn) = connect(dsn) else { continue };
        harass(&mut conn, &mut random);
        for _ in 0..50 {
            if let Err(failure) = step(&mut conn, &mut random) {
                println!("error {} {}", failure.code, failure.message.replace('\n', " "));
                if conn.try_rows("ROLLBACK").is_err() && failure.code.is_empty() {
                    break;
                }
            }
            std::thread::sleep(Duration::from_micros(random.u64(..3000)));
        }
    }
}

pub fn main(dsn: &str, seed: u64) {
    // A panic must not pass for one more fault.
    std::panic::set_hook(Box::new(|panic| {
        let _ = std::io::Write::write_all(&mut std::io::stdout(), format!("panic {panic}\n").as_bytes());
        std::process::exit(1)
    }));
    let mut random = Rng::with_seed(seed);
    std::thread::scope(|scope| {
        for random in std::iter::repeat_with(|| random.fork()).take(4) {
            scope.spawn(move || work(dsn, random));
        }
    });
}
