//! `migrate`.

use canary_tests::{Db, Engine};

canary_tests::on_every_engine!(a_script_is_applied_only_when_asked, emitted_probes_need_no_extension);

const SCRIPT: &str = "\u{feff}CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY,\r\n state TEXT);\r\n\r\n\
    ALTER TABLE t ADD COLUMN note TEXT;\r\nCREATE INDEX IF NOT EXISTS by_state ON t (state);\r\n\
    INSERT INTO t (id, state) VALUES (1, 'new') ON CONFLICT DO NOTHING;\r\nUPDATE t SET state = 'new' WHERE state IS NULL;\r\n";

fn a_script_is_applied_only_when_asked(db: &Db) {
    db.write("up.sql", SCRIPT);
    db.canary(&["migrate", "up.sql"]).gave(4, "add --apply");
    db.connect().call("canary_define", &["NO", "SELECT 1"]);
    db.canary(&["migrate", "up.sql", "--apply", "--require", "NO"]).gave(4, "NO");
    db.canary(&["migrate", "up.sql", "--apply"]).gave(0, "applied");
    db.canary(&["migrate", "up.sql"]).gave(0, "nothing to do");
    db.write("set.sql", "UPDATE t SET note = :note");
    db.canary(&["migrate", "set.sql", "--apply", "--param", "note=it's"]).gave(0, "applied");
    assert_eq!(db.connect().text("SELECT * FROM t"), "1 new it's");
    db.write("bad.sql", "UPDATE t SET state = 'x' WHERE random() > 2");
    db.canary(&["migrate", "bad.sql"]).gave(2, "probe");
    let _writer = db.with("BEGIN; UPDATE t SET state = 'held'");
    db.write("more.sql", "ALTER TABLE t ADD COLUMN more TEXT");
    db.canary(&["migrate", "more.sql", "--apply", "--lock-timeout", "50ms"]).gave(3, "held by pid");
}

#[test]
fn a_script_cascades_on_sqlite_only_if_asked() {
    for (flags, children) in [(&[][..], "1"), (&["--foreign-keys"], "0")] {
        let db = Db::new(Engine::Sqlite);
        let mut conn = db.with(
            "CREATE TABLE parent (id INTEGER PRIMARY KEY); INSERT INTO parent VALUES (1);
             CREATE TABLE child (id REFERENCES parent ON DELETE CASCADE); INSERT INTO child VALUES (1)",
        );
        db.write("up.sql", "DELETE FROM parent");
        db.canary(&[&["migrate", "up.sql", "--apply"], flags].concat()).gave(0, "applied");
        assert_eq!(conn.text("SELECT count(*) FROM child"), children);
    }
}

fn emitted_probes_need_no_extension(db: &Db) {
    db.write("up.sql", SCRIPT);
    db.canary(&["migrate", "up.sql", "--apply"]).gave(0, "applied");
    if db.engine == Engine::Postgres {
        db.connect_as("postgres").exec("DROP EXTENSION canary");
    }
    let mut bare = db.connect_bare();
    let probes = db.canary(&["migrate", "up.sql", "--emit-probes"]).gave(0, "-- ALTER TABLE").out;
    let mut needed = |sql: &str| {
        bare.exec(sql);
        probes
            .split("\n\n--")
            .skip(1)
            .map(|probe| bare.rows(&format!("--{probe}")).len().min(1))
            .collect::<Vec<_>>()
    };
    assert_eq!(needed(""), [0; 5]);
    assert_eq!(needed("ALTER TABLE t DROP COLUMN note; UPDATE t SET state = NULL"), [0, 1, 0, 0, 1]);
    assert_eq!(needed("DROP INDEX by_state; DELETE FROM t"), [0, 1, 1, 1, 0]);
}
