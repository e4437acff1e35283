//! What a start-up script costs when it has nothing to do.

use canary_tests::{Db, literal};

use crate::measure::{race, ratio, series};

pub fn no_op(db: &Db) {
    let (mut conn, mut script, mut probes) = (db.connect(), String::new(), String::new());
    let has = |name: &str| {
        db.pick(
            format!("SELECT 1 FROM sqlite_master WHERE name = '{name}'"),
            format!("SELECT to_regclass('{name}')"),
        )
    };
    for table in (0..10).map(|n| format!("t{n}")) {
        script += &format!(
            "CREATE TABLE IF NOT EXISTS {table} (k TEXT PRIMARY KEY, v INTEGER);
             ALTER TABLE {table} ADD COLUMN state TEXT;
             CREATE INDEX IF NOT EXISTS {table}_state ON {table} (state);
             INSERT INTO {table} (k, v, state) VALUES ('seed', 1, 'new') ON CONFLICT DO NOTHING;
             UPDATE {table} SET state = 'new' WHERE state IS NULL;"
        );
        let column = db.pick(
            format!("SELECT 1 FROM pragma_table_info('{table}') WHERE name = 'state'"),
            format!("SELECT 1 FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attname = 'state'"),
        );
        probes += &format!(
            "{}; {column}; {}; SELECT 1 FROM {table} WHERE k = 'seed'; SELECT 1 FROM {table} WHERE state IS NULL LIMIT 1;",
            has(&table),
            has(&format!("{table}_state"))
        );
    }
    assert_eq!(conn.apply(&script), "applied");
    for n in 0..10 {
        conn.exec(&format!(
            "INSERT INTO t{n} SELECT 'k' || value, value, 'new' FROM {}; ANALYZE t{n}",
            series(db, 1000)
        ));
    }
    let call = format!(r#"SELECT migrate_if_needed({}, '{{"apply": true}}')"#, literal(&script));
    for (what, lock) in [
        ("50 statements with nothing to do", ""),
        ("the same, behind a writer", "BEGIN; UPDATE t0 SET v = 2 WHERE k = 'seed'"),
    ] {
        let _writer = db.with(lock);
        let [ours, by_hand] = race(&mut conn, [&call, &probes]);
        ratio(what, ours, by_hand, 2.0, 1.0);
    }
}
