//! The probes of writes to unusual tables.

use canary_tests::{Db, Engine, on_every_engine};

on_every_engine!(a_write_to_1500_columns_is_probed);

fn a_write_to_1500_columns_is_probed(db: &Db) {
    let list =
        |item: &str| (0..1500).map(|n| item.replace('#', &n.to_string())).collect::<Vec<_>>().join(", ");
    let mut conn =
        db.with(&format!("CREATE TABLE t (k INTEGER PRIMARY KEY, {})", list("c# smallint NOT NULL")));
    let mut scripts = vec![
        format!("INSERT INTO t VALUES (1, {}) ON CONFLICT DO NOTHING", list("1")),
        format!("UPDATE t SET {}", list("c# = 2")),
        format!(
            "INSERT INTO t VALUES (1, {}) ON CONFLICT (k) DO UPDATE SET {}",
            list("3"),
            list("c# = excluded.c#")
        ),
    ];
    if db.is_sqlite() {
        scripts.push(format!("INSERT OR REPLACE INTO t VALUES (1, {})", list("4")));
        scripts.push(format!("UPDATE OR IGNORE t SET {}", list("c# = 5")));
        scripts.push(format!("UPDATE OR REPLACE t SET {}", list("c# = 6")));
        scripts.push(format!("INSERT OR IGNORE INTO t VALUES (2, {})", list("7")));
    }
    for script in scripts {
        conn.converges(&script);
    }
}

#[test]
fn a_key_in_a_postgres_heir_is_no_conflict_and_one_in_a_partition_is() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE TABLE t (k int PRIMARY KEY, v int); CREATE TABLE heir () INHERITS (t);
         INSERT INTO heir VALUES (1, 0), (2, 0);
         CREATE TABLE whole (k int PRIMARY KEY) PARTITION BY LIST (k); CREATE TABLE part PARTITION OF whole DEFAULT",
    );
    conn.converges("INSERT INTO t VALUES (1, 5) ON CONFLICT DO NOTHING");
    conn.converges("INSERT INTO t VALUES (2, 6) ON CONFLICT (k) DO UPDATE SET v = excluded.v");
    assert_eq!(conn.text("SELECT * FROM ONLY t ORDER BY k"), "1 5, 2 6");
    conn.converges("INSERT INTO whole VALUES (1) ON CONFLICT DO NOTHING");
}

#[test]
fn a_sqlite_check_sees_a_value_as_its_column_stores_it() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.connect();
    for declared in ["numeric", "integer", "real", "text", ""] {
        for stored in ["integer", "real", "text"] {
            for value in ["3.0", "'3.0'", "3", "3.5", "'3'", "1e20"] {
                conn.exec(&format!(
                    "DROP TABLE IF EXISTS t; CREATE TABLE t (v {declared} UNIQUE CHECK (typeof(v) = '{stored}'))"
                ));
                let script = format!("INSERT OR IGNORE INTO t VALUES ({value})");
                let status = conn.probe(&script);
                conn.exec(&script);
                if conn.text("SELECT count(*) FROM t") == "1" {
                    assert_eq!(status, "needed", "{value} as {stored} in {declared}");
                    assert_eq!(conn.probe(&script), "up_to_date", "{value} as {stored} in {declared}");
                } else if declared.is_empty() {
                    assert_eq!(status, "up_to_date", "{value} as {stored}");
                }
            }
        }
    }
}
