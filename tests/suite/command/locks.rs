//! `locks` and `journal-mode`.

use canary_tests::Db;

canary_tests::on_every_engine!(locks_names_the_holder);

fn locks_names_the_holder(db: &Db) {
    let mut holder = db.with("CREATE TABLE t (a INTEGER)");
    holder.exec(db.pick("PRAGMA journal_mode = delete; BEGIN EXCLUSIVE", "BEGIN; LOCK TABLE t"));
    let pid = holder.process();
    db.canary(&["locks"]).gave(0, &pid).gave(0, db.pick("exclusive", "AccessExclusiveLock"));
    let blocked = db.canary(&["journal-mode", "wal", "--lock-timeout", "50ms"]);
    blocked.gave(db.pick(3, 5), db.pick(&pid, "only SQLite"));
    holder.exec("COMMIT");
    if db.is_sqlite() {
        db.canary(&["journal-mode", "WAL"]).gave(0, "wal (switched)");
        db.canary(&["journal-mode"]).gave(0, "wal (unchanged)");
        db.canary(&["journal-mode", "truncate"]).gave(2, "wal or delete");
    }
}
