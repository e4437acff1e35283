//! `check`, `install`, `prove` and `status`, and how results are shown.

use std::process::Command;

use canary_tests::{Db, Engine, Ran, assert_fields, on_a_terminal, output};

use super::names::labels;
use crate::cycles::watch_bad;

canary_tests::on_every_engine!(
    the_exit_code_is_the_worst_verdict,
    a_pack_is_tried_and_proven_without_being_installed,
    users_text_stays_text_in_every_format,
    status_draws_history_and_is_not_green_when_stale,
);

const PACK: &str = r#"name = "shop"
[[check]]
id = "ORD"
query = "SELECT id FROM bad"
example = [{ name = "a row", expect = "fail", rows.bad = [{ id = 1 }] }]
"#;

fn the_exit_code_is_the_worst_verdict(db: &Db) {
    let mut conn = db.fleet();
    db.canary(&["check"]).gave(3, "`canary init`").gave(3, "--pack health");
    db.canary(&["status"]).gave(3, "none is installed");
    db.canary(&["check", "b-01"]).gave(0, "1 pass in");
    db.canary(&["check", "B-1"]).gave(2, "did you mean");
    db.canary(&["check", "--sample", "x"]).gave(2, "invalid value");
    db.canary(&["check", "B-01", "S-02"]).gave(3, "the fact slots was not supplied");
    conn.exec("UPDATE schedule_executions SET status = 'QUEUED'");
    let ran = db.canary(&["check", "B-01", "S-02", "--format", "json"]).gave(4, "");
    assert_fields!(ran.json(), { "status": "fail", "checks.0.status": "fail", "checks.1.status": "blind" });
    conn.call("canary_define", &["T", "SELECT 1", r#"{"confirm_after": "1h"}"#]);
    db.canary(&["run"]).gave(0, "1 pending");
    conn.exec(db.pick("UPDATE _canary_state SET format = 99", "UPDATE canary.own_state SET format = 99"));
    db.canary(&["check"]).gave(5, "newer than");
}

fn a_pack_is_tried_and_proven_without_being_installed(db: &Db) {
    let mut conn = db.with("CREATE TABLE bad AS SELECT 7 AS id");
    db.write("shop.toml", format!("\u{feff}{}", PACK.replace('\n', "\r\n\r\n")));
    db.canary(&["check", "--pack", "shop.toml"]).gave(4, r#"7: {"id":7}"#);
    db.canary(&["prove", "--pack", "shop.toml"]).gave(0, "a row");
    db.write("weak.toml", PACK.replace("FROM bad", "FROM bad WHERE id > 1"));
    db.canary(&["prove", "--pack", "weak.toml"]).gave(4, "expected fail, got pass");
    db.canary(&["check", "--pack", "fleet"]).gave(4, "roster could not be read");
    db.canary(&["check", "--pack", "missing.toml"]).gave(2, "missing.toml: No such file");
    assert_eq!(conn.text("SELECT count(*) FROM canary_invariants"), "0");

    db.canary(&["install", "shop.toml"]).gave(0, "shop: installed, 1 check");
    let utf16: Vec<_> = format!("\u{feff}{PACK}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    db.write("shop.toml", utf16);
    db.canary(&["install", "shop.toml"]).gave(0, "unchanged");
    db.write("shop.toml", b"name = 'a'\n# caf\xe9");
    db.canary(&["install", "shop.toml"]).gave(2, "line 2 is not UTF-8");
}

fn users_text_stays_text_in_every_format(db: &Db) {
    let mut conn = db.with("CREATE TABLE t AS SELECT '\x1b[2J\u{9b}\u{202e}]]><a&\n' AS v");
    conn.call("canary_define", &["a\"<\\", "SELECT v FROM t", r#"{"name": "x\u001b[31m\ny"}"#]);
    for format in ["table", "json", "junit", "prometheus"] {
        let ran = db.canary(&["check", "--format", format]).gave(4, "");
        assert!(!ran.out.contains(['\x1b', '\u{9b}', '\u{202e}']), "{ran:?}");
        db.write(format, &ran.out);
    }
    assert_eq!(
        db.canary(&["check", "--format", "json"]).pick("checks.0.sample.0.key.0"),
        conn.text("SELECT v FROM t")
    );
    db.canary(&["check", "--format", "prometheus"])
        .gave(4, &format!(r#"canary_check_status{{id="a\"<\\",status="fail",{}}} 1"#, labels(db)));
    let read = "import xml.etree.ElementTree as t; print(t.parse('junit').find('.//failure').text)";
    assert!(
        output(Command::new("/usr/bin/python3").args(["-c", read]).current_dir(db.beside("")))
            .contains("]]><a&")
    );
}

fn status_draws_history_and_is_not_green_when_stale(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    db.canary(&["status"]).gave(3, "unchecked");
    db.canary(&["run", "--now", "2020-01-01T00:00:00Z"]).gave(0, "1 pass");
    db.canary(&["status", "--format", "prometheus"])
        .gave(3, &format!("canary_check_ok{{id=\"T\",{}}} 0", labels(db)));
    conn.exec("SELECT canary_run(); INSERT INTO bad VALUES (1, NULL); SELECT canary_run()");
    db.canary(&["status"]).gave(4, " ..X\n");
    conn.exec("DELETE FROM bad; SELECT canary_run()");
    assert_fields!(db.canary(&["status", "--format", "json"]).gave(0, "").json(), {
        "checks.0.history": "..X.",
        "checks.0.stale": false,
    });
}

#[test]
fn a_terminal_gets_colour_and_progress_unless_told_otherwise() {
    let db = Db::new(Engine::Sqlite);
    db.fleet();
    let line = r#""$CANARY" check B-01 --db app.db --fact 'slots=sleep 1'"#;
    let shown = on_a_terminal(&db.beside(""), line);
    assert!(shown.contains("\x1b[32mpass"), "{shown:?}");
    assert!(shown.contains("collecting facts"), "{shown:?}");
    assert!(!on_a_terminal(&db.beside(""), &format!("NO_COLOR=1 {line}")).contains("\x1b[32m"));
}

#[test]
fn a_failure_reaches_programs_that_read_only_stdout() {
    let db = Db::new(Engine::Sqlite);
    let down = format!("canary_up{{database={:?}}} 0", db.beside("gone.db"));
    db.canary(&["check", "--db", "gone.db", "--format", "prometheus"]).gave(3, &down);
    db.canary(&["check", "--db", "gone.db", "--format", "junit"]).gave(3, r#"errors="1""#);
    db.fleet();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Ran::of(db.command(&["export"]).stdout(full)).gave(3, "can't write the output");
}

#[test]
fn there_are_completions() {
    let db = Db::new(Engine::Sqlite);
    for shell in ["bash", "zsh", "fish"] {
        db.canary(&["completions", shell]).gave(0, "emit-probes");
    }
}

/// sqlite-loadable's own copy, which must lose to ours at link time, has no concat().
#[test]
fn the_command_has_a_current_sqlite() {
    let db = Db::new(Engine::Sqlite);
    db.connect().call("canary_define", &["T", "SELECT 1 WHERE concat('a', 'b') <> 'ab'"]);
    db.canary(&["check"]).gave(0, "1 pass");
}
