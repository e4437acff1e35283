//! A check or a database is called by its name, and never taken for another or for a secret.

use std::collections::BTreeSet;
use std::fs;

use canary_tests::{Db, Engine, assert_fields};

canary_tests::on_every_engine!(
    an_id_that_looks_like_a_secret_is_judged,
    two_databases_share_no_series_and_junit_names_each
);

/// The Prometheus labels that name a database.
pub fn labels(db: &Db) -> String {
    if db.is_sqlite() {
        return format!("database={:?}", db.name);
    }
    format!(r#"database="{}",server="{}:5432",role="app""#, db.name, db.cluster().dir.display())
}

fn an_id_that_looks_like_a_secret_is_judged(db: &Db) {
    let mut conn = db.connect();
    for id in ["password-expiry", "password:age", "mail:a@b"] {
        conn.call("canary_define", &[id, "SELECT 1"]);
        for command in ["check", "run"] {
            let ran = db.canary(&[command, &id.to_uppercase(), "--format=json"]).gave(4, "");
            assert_fields!(ran.json(), { "checks.0.id": id, "checks.0.status": "fail" });
        }
        db.canary(&["prove", id]).gave(4, id);
    }
    db.write("passwords.toml", "name = 'p'\n[[check]]\nid = 'password:tried'\nquery = 'SELECT 1'");
    db.canary(&["check", "password:tried", "--pack=passwords.toml"]).gave(4, "1 fail");
    db.canary(&["check", "password-expirey"]).gave(2, "password-expirey");
    for command in ["check", "run", "prove"] {
        let ran = db.canary(&[command, "postgres://u:misplaced@h/d"]).gave(2, "there is no check");
        assert!(!ran.err.contains("misplaced"), "{ran:?}");
    }
    if !db.is_sqlite() {
        assert!(!db.cluster().log().contains("u:misplaced"));
    }
}

#[test]
fn a_file_keeps_its_name_while_it_is_missing() {
    let db = Db::new(Engine::Sqlite);
    fs::create_dir(db.beside("a:b@c")).unwrap();
    let path = db.beside("a:b@c/passwords.db");
    let ran = db.canary(&["run", "--format=json", "--db=a:b@c/passwords.db"]).gave(3, "No such file");
    assert_fields!(ran.json(), { "checks.0.database.name": path });
}

fn two_databases_share_no_series_and_junit_names_each(db: &Db) {
    let other = Db::new(db.engine);
    let mut series = BTreeSet::new();
    for db in [db, &other] {
        db.with("SELECT canary_define('T', 'SELECT 1')");
        for command in ["check", "run", "status", "prove"] {
            let metrics = db.canary(&[command, "--format=prometheus"]).out;
            assert!(metrics.contains(&format!("canary_up{{{}}} 1", labels(db))), "{metrics}");
            let property = format!(r#"<property name="database" value="{}"/>"#, db.name);
            db.canary(&[command, "--format=junit"]).gave(4, &property);
        }
        for line in
            db.canary(&["status", "--format=prometheus"]).out.lines().filter(|line| !line.starts_with('#'))
        {
            assert!(series.insert(line.rsplit_once(' ').unwrap().0.to_owned()), "{line} is there twice");
        }
    }
    assert_eq!(series.len(), 22);
}
