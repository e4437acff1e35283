//! What a sink is told, and what a statement returns.

use canary_core::engine::{Row, Sink};
use canary_core::{Database, Kind, Result, Value};

use crate::fixture::{ENDLESS, EVERY_ORIGIN, USER, WRITE, give_up, ids, run, sandboxed};

#[derive(Debug, PartialEq)]
enum Event {
    Columns(Vec<String>),
    Row(Vec<Value>),
}

#[derive(Default)]
struct Recorder(Vec<Event>);

impl Sink for Recorder {
    fn columns(&mut self, names: Vec<String>) -> Result<()> {
        self.0.push(Event::Columns(names));
        Ok(())
    }

    fn row(&mut self, row: &dyn Row) -> Result<()> {
        self.0.push(Event::Row(row.values()?));
        Ok(())
    }
}

pub fn columns_are_named_once_before_any_row(db: &dyn Database) {
    let sql = r#"SELECT 1 AS a, 'x' AS "Ä b", 2 AS a UNION ALL SELECT 3, NULL, 4"#;
    let expected = [
        Event::Columns(vec!["a".into(), "Ä b".into(), "a".into()]),
        Event::Row(vec![Value::Int(1), "x".into(), Value::Int(2)]),
        Event::Row(vec![Value::Int(3), Value::Null, Value::Int(4)]),
    ];
    for origin in EVERY_ORIGIN {
        let mut recorder = Recorder::default();
        db.run(origin, sql, &[], &mut recorder).unwrap();
        assert_eq!(recorder.0, expected);
    }
}

pub fn columns_are_named_even_without_a_row(db: &dyn Database) {
    for origin in EVERY_ORIGIN {
        let mut recorder = Recorder::default();
        db.run(origin, "SELECT 1 AS a, 2 AS b WHERE 1 = 0", &[], &mut recorder).unwrap();
        assert_eq!(recorder.0, [Event::Columns(vec!["a".into(), "b".into()])]);
    }
}

pub fn a_column_past_the_last_is_an_error(db: &dyn Database) {
    let mut read_second = |row: &dyn Row| row.get(1).map(drop);
    let error = sandboxed(db, None, || db.run(USER, "SELECT 1", &[], &mut read_second)).unwrap_err();
    assert_eq!(error.message, "internal error in canary: a row has no column 1");
}

#[track_caller]
fn changed_by(db: &dyn Database, sql: &str) -> u64 {
    db.within(WRITE, || run(db, sql)).expect(sql)
}

pub fn changed_rows_are_counted(db: &dyn Database) {
    assert_eq!(changed_by(db, "INSERT INTO item VALUES (4, 'd'), (5, 'e')"), 2);
    assert_eq!(changed_by(db, "UPDATE item SET name = 'z' WHERE id > 1"), 4);
    assert_eq!(
        changed_by(db, "WITH one AS (SELECT 1 AS id) DELETE FROM item WHERE id IN (SELECT id FROM one)"),
        1
    );
    assert_eq!(changed_by(db, "DELETE FROM item WHERE id > 2 RETURNING id"), 3);
    assert_eq!(ids(db), [2]);
}

pub fn a_statement_that_changes_no_row_counts_none(db: &dyn Database) {
    assert_eq!(changed_by(db, "UPDATE item SET name = 'z'"), 3);
    assert_eq!(changed_by(db, "SELECT * FROM item"), 0);
    assert_eq!(changed_by(db, "CREATE TABLE other (a int)"), 0);
    assert_eq!(changed_by(db, "DELETE FROM item WHERE id = 9"), 0);
    assert_eq!(changed_by(db, "INSERT INTO item VALUES (1, 'a') ON CONFLICT DO NOTHING"), 0);
}

pub fn a_sinks_error_ends_a_query_without_end(db: &dyn Database) {
    let mut rows = 0;
    let mut take_three = |_: &dyn Row| {
        rows += 1;
        if rows < 3 { Ok(()) } else { give_up() }
    };
    let sql = format!("{ENDLESS} SELECT n FROM counted");
    let error = sandboxed(db, None, || db.run(USER, &sql, &[], &mut take_three)).unwrap_err();
    assert_eq!(error.kind, Kind::InvalidInput);
    assert!(!error.fatal);
    assert_eq!(rows, 3);
    assert_eq!(ids(db), [1, 2, 3]);
}
