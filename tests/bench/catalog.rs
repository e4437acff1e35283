//! Reading the whole catalog, beside the tools that people use for that.

use std::process::Command;

use canary_tests::Db;

use crate::measure::{median, milliseconds, race, ratio};

const REFLECT: &str = "import sys, time, sqlalchemy as sa
engine = sa.create_engine('sqlite:///' + sys.argv[1])
start = time.perf_counter()
sa.MetaData().reflect(engine)
print((time.perf_counter() - start) * 1000)";

fn add_tables(db: &Db, numbers: std::ops::Range<usize>) {
    let mut conn = db.connect();
    let more: String = (0..8).map(|n| format!("c{n} VARCHAR(40) DEFAULT 'x', ")).collect();
    for batch in numbers.collect::<Vec<_>>().chunks(100) {
        let table = |n: &usize| {
            format!(
                "CREATE TABLE t{n} (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES t{} (id), name TEXT NOT NULL, {more} total NUMERIC CHECK (total >= 0));
                 CREATE INDEX t{n}_parent ON t{n} (parent); CREATE UNIQUE INDEX t{n}_name ON t{n} (name, c0);",
                n.saturating_sub(1)
            )
        };
        conn.exec(&format!("BEGIN; {} COMMIT", batch.iter().map(table).collect::<String>()));
    }
    if !db.is_sqlite() {
        db.connect_as("postgres").exec("VACUUM ANALYZE");
    }
}

pub fn whole(db: &Db) {
    let catalog = || race(&mut db.connect(), ["SELECT count(fields) FROM canary_catalog"])[0];
    add_tables(db, 0..100);
    let small = catalog();
    add_tables(db, 100..1000);
    let large = catalog();
    if db.is_sqlite() {
        let reflect = |_| {
            String::from_utf8(
                Command::new("/usr/bin/python3").args(["-c", REFLECT, &db.name]).output().unwrap().stdout,
            )
            .unwrap()
        };
        ratio(
            "1,000 tables, against SQLAlchemy's reflection",
            large,
            median((0..3).map(reflect).map(|ms| ms.trim().parse().unwrap()).collect()),
            0.2,
            0.0,
        );
    } else {
        let dump = |_| {
            milliseconds(|| {
                drop(db.cluster().run("pg_dump", &["--schema-only", "-f", "schema.sql", &db.name]))
            })
        };
        ratio(
            "1,000 tables, against pg_dump --schema-only",
            large,
            median((0..5).map(dump).collect()),
            1.0,
            0.0,
        );
    }
    ratio("1,000 tables, against 100", large, small, 12.0, 0.0);
}
