//! The sandbox: nothing is written or hidden, and nothing outlasts the time limit.

use std::time::{Duration, Instant};

use canary_core::engine::Scope;
use canary_core::{Database, Kind, Result, Value};

use crate::fixture::{ENDLESS, WRITE, ids, insert, run, sandboxed, value};

const SHORT: Duration = Duration::from_millis(100);

/// Where the server itself refuses, it says that the transaction is read-only.
#[track_caller]
fn assert_write_refused(result: Result<u64>) {
    let error = result.unwrap_err();
    assert!(matches!(error.kind, Kind::WriteAttempt | Kind::ReadOnly | Kind::BadSql), "{error:?}");
    assert!(!error.fatal);
}

pub fn a_sandbox_refuses_a_write(db: &dyn Database) {
    for sql in ["INSERT INTO item VALUES (4, 'd')", "DELETE FROM item RETURNING id", "DROP TABLE item"] {
        assert_write_refused(sandboxed(db, None, || run(db, sql)));
        assert_eq!(ids(db), [1, 2, 3]);
        db.within(WRITE, || {
            assert_write_refused(sandboxed(db, None, || run(db, sql)));
            Ok(())
        })
        .unwrap();
    }
    db.within(WRITE, || insert(db, 4)).unwrap();
    assert_eq!(ids(db), [1, 2, 3, 4]);
}

pub fn a_sandbox_still_refuses_a_write_after_an_inner_one(db: &dyn Database) {
    sandboxed(db, None, || {
        sandboxed(db, None, || Ok(()))?;
        assert_write_refused(db.within(WRITE, || insert(db, 4)));
        Ok(())
    })
    .unwrap();
    assert_eq!(ids(db), [1, 2, 3]);
}

pub fn an_error_in_a_sandbox_spoils_nothing_outside(db: &dyn Database) {
    db.within(Scope::Snapshot, || {
        let sandbox = Scope::Sandbox { timeout: None, context: "" };
        let error = db.within(sandbox, || run(db, "SELECT * FROM missing")).unwrap_err();
        assert!(!error.fatal);
        assert_eq!(ids(db), [1, 2, 3]);
        Ok(())
    })
    .unwrap();
}

#[track_caller]
fn assert_timed_out<T: std::fmt::Debug>(result: Result<T>) {
    let error = result.unwrap_err();
    assert_eq!(error.message, "it ran past its time limit of 100 ms");
    assert_eq!(error.kind, Kind::Timeout);
    assert!(!error.fatal);
}

pub fn a_time_limit_stops_a_query(db: &dyn Database) {
    for select in ["SELECT count(*) FROM counted", "SELECT n FROM counted"] {
        let start = Instant::now();
        assert_timed_out(sandboxed(db, Some(SHORT), || run(db, &format!("{ENDLESS} {select}"))));
        assert!(start.elapsed() >= SHORT);
        assert_eq!(ids(db), [1, 2, 3]);
    }
}

pub fn a_time_limit_is_for_all_statements_together(db: &dyn Database) {
    let quick = format!("{ENDLESS} SELECT n FROM counted LIMIT 500");
    assert_timed_out::<()>(sandboxed(db, Some(SHORT), || {
        loop {
            run(db, &quick)?;
        }
    }));
}

pub fn a_time_limit_ends_with_its_sandbox(db: &dyn Database) {
    // On a busy machine even this can take too long, which is just as good here.
    let _ = sandboxed(db, Some(SHORT), || run(db, "SELECT 1"));
    std::thread::sleep(SHORT);
    let slow =
        format!("{ENDLESS} SELECT count(*) FROM (SELECT n FROM counted LIMIT 1000000) AS some_of_them");
    assert_eq!(value(db, &slow), Value::Int(1_000_000));
}

/// A read-only transaction may write to a temporary table.
pub fn a_sandbox_notices_a_write_that_the_server_allows(db: &dyn Database) {
    db.within(WRITE, || {
        run(db, "CREATE TEMPORARY TABLE scratch (a int)")?;
        run(db, "CREATE FUNCTION scribble() RETURNS void LANGUAGE sql AS 'INSERT INTO pg_temp.scratch VALUES (1)'")
    })
    .unwrap();
    let error = sandboxed(db, None, || run(db, "SELECT scribble()")).unwrap_err();
    assert_eq!(error.kind, Kind::WriteAttempt);
    assert_eq!(value(db, "SELECT count(*) FROM pg_temp.scratch"), Value::Int(0));
    assert_eq!(sandboxed(db, None, || Ok(ids(db))).unwrap(), [1, 2, 3]);
}

pub fn a_sandbox_undoes_settings(db: &dyn Database) {
    let before = value(db, "SELECT current_setting('work_mem')");
    sandboxed(db, None, || run(db, "SELECT set_config('work_mem', '77kB', false)")).unwrap();
    assert_eq!(value(db, "SELECT current_setting('work_mem')"), before);
}

pub fn a_sandbox_refuses_rows_that_a_policy_would_hide(db: &dyn Database) {
    let hide_all = "ALTER TABLE item ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY";
    db.within(WRITE, || run(db, hide_all)).unwrap();
    let error = sandboxed(db, None, || run(db, "SELECT * FROM item")).unwrap_err();
    assert_eq!(error.kind, Kind::RowSecurity);
}
