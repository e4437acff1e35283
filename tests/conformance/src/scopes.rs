//! Writes, snapshots and waits for locks, alone and inside each other.

use std::time::{Duration, Instant};

use canary_core::engine::{Backend, Scope, SqlOrigin, Transaction};
use canary_core::{Database, Dialect, Kind};

use crate::fixture::{Rival, USER, WRITE, give_up, ids, insert, run};

pub fn a_write_keeps_what_it_wrote(db: &dyn Database) {
    db.within(WRITE, || insert(db, 4)).unwrap();
    db.within(Scope::Write { eager: true }, || insert(db, 5)).unwrap();
    assert_eq!(ids(db), [1, 2, 3, 4, 5]);
}

pub fn a_failed_write_is_undone(db: &dyn Database) {
    let gave_up = db.within(WRITE, || insert(db, 4).and_then(|_| give_up::<()>()));
    assert_eq!(gave_up.unwrap_err().kind, Kind::InvalidInput);
    let clashed = db.within(WRITE, || insert(db, 5).and_then(|_| insert(db, 1)));
    assert_eq!(clashed.unwrap_err().kind, Kind::QueryFailed);
    assert_eq!(ids(db), [1, 2, 3]);
}

pub fn a_failed_inner_write_leaves_the_outer_one(db: &dyn Database) {
    db.within(WRITE, || {
        insert(db, 4)?;
        db.within(WRITE, || insert(db, 5).and_then(|_| insert(db, 1))).unwrap_err();
        insert(db, 6)
    })
    .unwrap();
    assert_eq!(ids(db), [1, 2, 3, 4, 6]);
}

pub fn a_failed_outer_write_undoes_the_inner_one(db: &dyn Database) {
    let result = db.within(WRITE, || {
        db.within(WRITE, || insert(db, 4))?;
        give_up::<()>()
    });
    assert_eq!(result.unwrap_err().kind, Kind::InvalidInput);
    assert_eq!(ids(db), [1, 2, 3]);
}

pub fn a_snapshot_sees_one_instant(db: &dyn Database) {
    let rival = Rival::of(db);
    db.within(Scope::Snapshot, || {
        assert_eq!(ids(db), [1, 2, 3]);
        rival.run("DELETE FROM item WHERE id = 2");
        assert_eq!(ids(db), [1, 2, 3]);
        assert_eq!(db.within(Scope::Snapshot, || Ok(ids(db)))?, [1, 2, 3]);
        Ok(())
    })
    .unwrap();
}

pub fn a_snapshot_inside_a_write_sees_what_was_written(db: &dyn Database) {
    db.within(WRITE, || {
        insert(db, 4)?;
        assert_eq!(db.within(Scope::Snapshot, || Ok(ids(db)))?, [1, 2, 3, 4]);
        insert(db, 5)
    })
    .unwrap();
    assert_eq!(ids(db), [1, 2, 3, 4, 5]);
}

/// The driver has given the connection a limit of its own, of a minute.
pub fn a_wait_for_a_lock_is_limited(db: &dyn Database) {
    let is_sqlite = db.dialect() == Dialect::Sqlite;
    let own_limit = || {
        let sql = if is_sqlite { "PRAGMA busy_timeout" } else { "SELECT current_setting('lock_timeout')" };
        crate::fixture::value(db, sql)
    };
    let limit_before = own_limit();
    Rival::of(db).run("BEGIN; UPDATE item SET name = 'held'");
    let start = Instant::now();
    let write = || db.within(WRITE, || run(db, "UPDATE item SET name = 'ours'"));
    let error = db.within(Scope::LockWait(Duration::from_millis(50)), write).unwrap_err();
    assert_eq!(error.kind, Kind::Busy);
    assert!(!error.fatal);
    assert!(start.elapsed() < Duration::from_secs(30));
    assert_eq!(own_limit(), limit_before);
}

pub fn the_caller_has_no_transaction_open(db: &dyn Database) {
    let expected = if db.dialect() == Dialect::Sqlite { Transaction::None } else { Transaction::Statement };
    assert_eq!(db.transaction(), expected);
    assert_eq!(db.within(WRITE, || Ok(db.transaction())).unwrap(), expected);
}

pub fn only_a_users_statement_has_the_users_search_path(db: &dyn Database) {
    let sees_item =
        |origin| db.query_one_by::<bool>(origin, "SELECT to_regclass('item') IS NOT NULL", &[]).unwrap();
    assert!(sees_item(USER));
    assert!(!sees_item(SqlOrigin::Canary));
    assert!(!sees_item(SqlOrigin::User { search_path: r#""it's \ odd""# }));
    assert!(sees_item(SqlOrigin::Repeated { search_path: "public" }));
    assert_eq!(db.postgres().unwrap().search_path, r#""$user", public"#);
}

pub fn a_change_of_schema_is_never_denied(db: &dyn Database) {
    let Backend::Postgres(postgres) = db.backend() else { panic!("the backend is not Postgres") };
    let stamp_before = postgres.schema_stamp();
    Rival::of(db).run("ALTER TABLE item ADD COLUMN added int");
    ids(db);
    assert!(postgres.schema_may_have_moved());
    if stamp_before.is_some() {
        assert_ne!(postgres.schema_stamp(), stamp_before);
    }
}

pub fn a_renewed_snapshot_sees_what_was_committed_before_it(db: &dyn Database) {
    let Backend::Postgres(postgres) = db.backend() else { panic!("the backend is not Postgres") };
    let read = || db.within(Scope::Snapshot, || Ok(ids(db))).unwrap();
    assert_eq!(read(), [1, 2, 3]);
    Rival::of(db).run("INSERT INTO item (id) VALUES (4)");
    let expected: &[_] = if postgres.renew_snapshot() { &[1, 2, 3, 4] } else { &[1, 2, 3] };
    assert_eq!(read(), expected);
}

/// A client has no calling statement, and each of its snapshots is a transaction of its own.
pub fn every_snapshot_is_that_of_the_calling_statement(db: &dyn Database) {
    let read = || db.within(Scope::Snapshot, || Ok(ids(db))).unwrap();
    assert_eq!(read(), [1, 2, 3]);
    Rival::of(db).run("INSERT INTO item (id) VALUES (4)");
    assert_eq!(read(), [1, 2, 3]);
}

pub fn a_statement_cannot_end_the_transaction(db: &dyn Database) {
    for sql in ["COMMIT", "/* ; */ ; end", "ROLLBACK", "SAVEPOINT s", "COPY item TO STDOUT"] {
        let error = db.within(WRITE, || insert(db, 4).and_then(|_| run(db, sql))).unwrap_err();
        assert_eq!(error.kind, Kind::Unsupported, "{sql}");
        assert_eq!(ids(db), [1, 2, 3], "{sql}");
    }
}
