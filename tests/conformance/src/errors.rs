//! Errors: their kinds, and where they end up.

use canary_core::base::Subject;
use canary_core::engine::{Backend, Scope};
use canary_core::{Database, Error, Kind};

use crate::fixture::{USER, WRITE, ids, insert, run, sandboxed};

pub fn an_engines_error_has_its_kind(db: &dyn Database) {
    let cases = [
        ("SELECT * FROM missing", Kind::MissingTable),
        ("SELECT missing FROM item", Kind::MissingColumn),
        ("SELECT missing(1)", Kind::BadSql),
        ("SELECT FROM WHERE", Kind::BadSql),
        ("SELECT $1", Kind::BadSql),
        ("SELECT abs(-9223372036854775807 - id) FROM item WHERE id = 1", Kind::QueryFailed),
    ];
    for (sql, kind) in cases {
        let error = sandboxed(db, None, || run(db, sql)).unwrap_err();
        assert_eq!(error.kind, kind, "{sql}");
        assert!(!error.fatal, "{sql}");
    }
}

pub fn a_second_statement_is_refused(db: &dyn Database) {
    let error = db.within(WRITE, || run(db, "SELECT 1; DELETE FROM item")).unwrap_err();
    assert_eq!(error.kind, Kind::WriteAttempt);
    assert_eq!(ids(db), [1, 2, 3]);
}

pub fn the_error_of_a_body_comes_out_as_it_is(db: &dyn Database) {
    let raised = || Error::new(Kind::BadFact, "words").about(Subject::Fact("stock".into())).hint("A hint.");
    let lock_wait = Scope::LockWait(std::time::Duration::from_secs(1));
    let result = db.within(lock_wait, || db.within(WRITE, || sandboxed::<()>(db, None, || Err(raised()))));
    let error = result.unwrap_err();
    assert_eq!(error.label(), "bad_fact fact:stock");
    assert_eq!(error.to_string(), "words. A hint.");
    assert!(!error.fatal);
}

pub fn an_ignored_error_still_fails_its_scope(db: &dyn Database) {
    let result = db.within(WRITE, || {
        insert(db, 4)?;
        run(db, "SELECT * FROM missing").unwrap_err();
        Ok(())
    });
    assert_eq!(result.unwrap_err().kind, Kind::MissingTable);
    assert_eq!(ids(db), [1, 2, 3]);
}

pub fn an_error_keeps_its_sqlstate_and_hint(db: &dyn Database) {
    let sql =
        "DO $$ BEGIN RAISE 'words' USING ERRCODE = '22012', HINT = 'A hint.', DATATYPE = 'no_checks'; END $$";
    let error = db.within(WRITE, || run(db, sql)).unwrap_err();
    assert_eq!(error.sqlstate(), "22012");
    assert_eq!(error.kind, Kind::QueryFailed);
    assert_eq!(error.message, "words");
    assert_eq!(error.hint.as_deref(), Some("A hint."));
}

pub fn only_the_extension_prints_a_query(db: &dyn Database) {
    let Backend::Postgres(postgres) = db.backend() else { panic!("the backend is not Postgres") };
    let print = |select| sandboxed(db, None, || postgres.deparse(USER, select));
    let written = print("select ID from ITEM where name='a'").unwrap();
    assert_eq!(written, print("SELECT item.id FROM item WHERE (name = 'a'::text)").unwrap());
    assert_eq!(written.is_some(), postgres.session().extension_schema.is_some());
}

pub fn one_call_inside_another_is_refused(db: &dyn Database) {
    let nested = "SELECT canary_conformance('numbers_are_exact')";
    let error = sandboxed(db, None, || run(db, nested)).unwrap_err();
    assert_eq!(error.kind, Kind::NestedCall);
}
