//! The commands for a check's rows, its known violations and its records.

use canary_tests::{Db, Json, assert_fields};

use crate::cycles::watch_bad;

canary_tests::on_every_engine!(
    findings_come_whole_in_each_format,
    a_baseline_is_sorted_and_changes_by_the_line,
    what_is_installed_and_recorded_can_be_listed_and_steered,
    only_a_failure_of_the_given_severity_exits_with_4,
    an_error_in_a_pack_names_its_file,
    a_reason_like_an_observers_is_accepted_too,
);

fn findings_come_whole_in_each_format(db: &Db) {
    let mut conn = db.with(
        "CREATE TABLE t (id INTEGER, note TEXT);
         INSERT INTO t VALUES (-2, '=1+1'), (-1, 'a,\"b\"');
         INSERT INTO t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200) SELECT i, NULL FROM n",
    );
    conn.call("canary_define", &["T", "SELECT id, note FROM t"]);
    let csv = db.canary(&["findings", "T", "--format=csv"]).gave(4, "").out;
    let expected = ["key,severity,reason,id,note,other", "-2,major,,-2,'=1+1,", r#"-1,major,,-1,"a,""b""","#];
    assert_eq!(csv.lines().take(3).collect::<Vec<_>>(), expected);
    assert_eq!(csv.lines().count(), 1203);

    let lines = db.canary(&["findings", "T", "--format=jsonl"]).out;
    assert_fields!(lines.lines().next().unwrap().parse::<Json>().unwrap(), { "key": [-2], "evidence.note": "=1+1" });
    assert_eq!(lines.lines().count(), 1202);
    assert_eq!(db.canary(&["findings", "T"]).gave(4, "NOTE").out.lines().count(), 1203);
    db.canary(&["explain", "T"]).gave(0, "-- T reads t\nSELECT id, note FROM t;\n");

    conn.exec("DELETE FROM t");
    assert_eq!(db.canary(&["findings", "T"]).gave(0, "").out, "");
    conn.exec("DROP TABLE t");
    db.canary(&["findings", "T"]).gave(3, "can't be judged");
    db.canary(&["findings", "TT"]).gave(2, r#"did you mean "T""#);
}

fn a_baseline_is_sorted_and_changes_by_the_line(db: &Db) {
    let mut conn = db.with("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (10), (9), (9)");
    db.write("p.toml", "name = 'p'\n[[check]]\nid = 'T'\nquery = 'SELECT id FROM t'");
    let with_files =
        |args: &[&str]| db.canary(&[args, &["--pack=p.toml", "--baseline=known.jsonl"]].concat());
    let file = || std::fs::read_to_string(db.beside("known.jsonl")).unwrap();
    with_files(&["check"]).gave(2, "known.jsonl");
    with_files(&["accept", "--why=old"]).gave(0, "T: accepted 3 violations of 2 keys");
    assert_eq!(
        file(),
        "{\"id\":\"T\",\"key\":[9],\"count\":2,\"why\":\"old\"}\n{\"id\":\"T\",\"key\":[10],\"why\":\"old\"}\n"
    );
    with_files(&["check"]).gave(0, "3 violations accepted");
    with_files(&["run"]).gave(0, "3 accepted");

    conn.exec("DELETE FROM t WHERE id = 9; INSERT INTO t VALUES (11)");
    with_files(&["check"]).gave(4, "1 of the baseline's keys can be taken out");
    with_files(&["accept", "--why=new"]).gave(0, "");
    assert_eq!(
        file(),
        "{\"id\":\"T\",\"key\":[10],\"why\":\"old\"}\n{\"id\":\"T\",\"key\":[11],\"why\":\"new\"}\n"
    );

    let whole = file();
    conn.exec("ALTER TABLE t RENAME TO away");
    with_files(&["accept"]).gave(3, "left as it was");
    assert_eq!(file(), whole);
    conn.exec("ALTER TABLE away RENAME TO t");
    db.write("known.jsonl", format!("\u{feff}# ours\r\n\r\n{}", whole.replace('\n', "\r\n")));
    with_files(&["check"]).gave(0, "");
    db.write("known.jsonl", whole + "<<<<<<< ours\n");
    with_files(&["check"]).gave(2, "known.jsonl, line 3");
}

fn what_is_installed_and_recorded_can_be_listed_and_steered(db: &Db) {
    db.canary(&["list"]).gave(3, "none is installed");
    db.with("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1), (2)");
    db.write("p.toml", "name = 'shop'\n[[check]]\nid = 'paid'\ntags = ['money']\nquery = 'SELECT id FROM t'");
    db.canary(&["install", "p.toml"]).gave(0, "");
    db.canary(&["run"]).gave(4, "");
    db.canary(&["accept", "paid", "--key=2", "--why=known", "--until=30d"])
        .gave(0, "1 violation of 1 key until");
    db.canary(&["run"]).gave(4, "1 accepted");
    db.canary(&["list"]).gave(0, "1 accepted key").gave(0, "money");
    db.canary(&["status"]).gave(4, "1 accepted");
    db.canary(&["status", "--format=prometheus"]).gave(4, "canary_check_accepted{id=\"paid\"");
    assert_fields!(db.canary(&["history", "PAID", "--format=json"]).json(), { "history.0.violations": 2, "history.1.violations": 1 });
    db.canary(&["history", "payd"]).gave(2, r#"did you mean "paid""#);
    db.canary(&["alerts", "--undelivered"]).gave(0, "fired");
    db.canary(&["mute", "paid", "2h", "--why=deploying"]).gave(0, "paid: muted until");
    db.canary(&["status"]).gave(4, "deploying");
    db.canary(&["unaccept", "paid"]).gave(0, "took back 1 key");
    db.canary(&["uninstall", "shp"]).gave(2, r#"did you mean "shop""#);
    db.canary(&["uninstall", "shop"]).gave(0, "shop: uninstalled, 1 check");
}

fn only_a_failure_of_the_given_severity_exits_with_4(db: &Db) {
    let mut conn = watch_bad(db, "{}");
    conn.exec("INSERT INTO bad VALUES (1, 'major')");
    for command in ["check", "run", "status"] {
        db.canary(&[command, "--fail-on=major"]).gave(4, "");
        db.canary(&[command, "--fail-on=critical"]).gave(0, "fail");
    }
    conn.call("canary_define", &["GONE", "SELECT 1 FROM nowhere"]);
    db.canary(&["check", "--fail-on=critical"]).gave(3, "");
    db.canary(&["check", "--skip=GONE", "--format=junit"]).gave(4, r#"<skipped message="skipped">"#);
}

fn an_error_in_a_pack_names_its_file(db: &Db) {
    db.write("p.toml", "name = 'p'\n\n[[check]]\nid = 'paid'\nquerry = 'SELECT 1'");
    for args in [
        &["install", "p.toml"][..],
        &["check", "--pack=p.toml"],
        &["run", "--pack=p.toml"],
        &["prove", "--pack=p.toml"],
    ] {
        db.canary(args).gave(2, "p.toml: ").gave(2, "line 5").gave(2, "paid");
    }
}

fn a_reason_like_an_observers_is_accepted_too(db: &Db) {
    let pack = "name = 'p'\n[[check]]\nid = 'T'\nquery = \"SELECT 1 AS id, 'roster_gap' AS canary_reason\"";
    db.with("CREATE TABLE t (id INTEGER)");
    db.write("p.toml", pack);
    db.canary(&["install", "p.toml"]).gave(0, "");
    db.canary(&["accept", "--why=known"]).gave(0, "T: accepted 1 violation");
}
