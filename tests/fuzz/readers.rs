//! One fuzzer for every target; the variable TARGET chooses. See `tests/fuzz/run`.
#![no_main]

#[path = "../../cli/src/db/ffi.rs"]
mod ffi;
mod targets;

use std::sync::LazyLock;

use canary_core::Dialect;
use canary_core::sql::ast::Statement;
use canary_core::sql::{Relation, grammar, resolve};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("TARGET").unwrap());

thread_local!(static DB: Connection = {
    ffi::register().unwrap();
    let db = Connection::open_in_memory().unwrap();
    db.execute_batch(targets::SCHEMA).unwrap();
    db
});

fn said(db: &Connection, sql: &str, input: &str) -> rusqlite::Result<Vec<String>> {
    let mut statement = db.prepare(sql)?;
    let (width, bound) = (statement.column_count(), statement.parameter_count());
    let row = |row: &rusqlite::Row| {
        let text =
            |column| if let ValueRef::Text(bytes) = row.get_ref_unwrap(column) { bytes } else { &[][..] };
        Ok((0..width).map(|column| String::from_utf8_lossy(text(column))).collect())
    };
    statement.query_map(rusqlite::params_from_iter([input].into_iter().take(bound)), row)?.collect()
}

/// The grammar and name resolution alone, which reaches the Postgres dialect too.
fn read_in_both_dialects(sql: &str) {
    for dialect in [Dialect::Sqlite, Dialect::Postgres] {
        let schema =
            |relation: &Relation| (relation.name.len() > 5).then(|| vec!["id".into(), "line".into()]);
        let reads = match grammar::statement(dialect, sql) {
            Ok(Statement::Query(query)) => resolve::query(dialect, &query, &schema),
            Ok(Statement::Write(write)) => resolve::write(dialect, &write, &schema),
            Ok(_) | Err(_) => continue,
        };
        for used in &reads.relations {
            assert!(!used.span.text(sql).is_empty());
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    if *TARGET == "grammar" {
        return read_in_both_dialects(input);
    }
    let Some((_, statements)) = targets::TARGETS.iter().find(|(name, _)| *name == *TARGET) else {
        // What /proc gives as a command line.
        return drop(canary_core::client::mask(input));
    };
    DB.with(|db| {
        db.execute_batch("BEGIN").unwrap();
        for sql in *statements {
            // An input may hold an endless query.
            db.progress_handler(1_000_000, Some(|| true)).unwrap();
            let Ok(said) = said(db, sql, input) else { break };
            assert!(
                !said.iter().any(|said| targets::is_a_fault(&TARGET, said) && !input.contains("internal")),
                "{said:?}"
            );
        }
        let _ = db.execute_batch("ROLLBACK");
    });
});
