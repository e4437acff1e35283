//! The fleet's eight SQL-only checks as whole processes: the command, dbt, Soda and pgTAP. The peers
//! get the simpler bare SQL, and a first run to fill their caches.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use canary_tests::{Db, Ran, json, output, root};

use crate::fleet::{BARE, EIGHT, NOW, add_finished, populate};
use crate::measure::{median, milliseconds};

/// A program from PyPI, in an environment of its own.
fn installed(program: &str, packages: &[&str]) -> PathBuf {
    let folder = root().join("target/peers").join(program);
    if !folder.join("bin").join(program).exists() {
        output(Command::new("/usr/bin/python3").args(["-m", "venv"]).arg(&folder));
        output(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages));
    }
    folder.join("bin").join(program)
}

fn quiet(db: &Db, program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.current_dir(db.beside("")).env("HOME", db.beside("")).env("DO_NOT_TRACK", "1");
    command.env("DBT_SEND_ANONYMOUS_USAGE_STATS", "false");
    command
}

fn dbt(db: &Db) -> Command {
    let target = if db.is_sqlite() {
        json!({ "type": "sqlite", "threads": 1, "database": "main", "schema": "main",
                "schemas_and_paths": { "main": db.name }, "schema_directory": db.beside("empty") })
    } else {
        json!({ "type": "postgres", "threads": 2, "host": db.cluster().dir, "port": 5432, "user": "app",
                "password": "", "dbname": db.name, "schema": "public" })
    };
    db.write("profiles.yml", json!({ "fleet": { "target": "it", "outputs": { "it": target } } }).to_string());
    db.write("dbt_project.yml", "name: fleet\nprofile: fleet\nflags: {send_anonymous_usage_stats: false}");
    ["tests", "empty"].iter().for_each(|folder| fs::create_dir(db.beside(folder)).unwrap());
    BARE.split(';').enumerate().for_each(|(number, sql)| db.write(&format!("tests/check{number}.sql"), sql));
    let mut command =
        quiet(db, installed("dbt", &["dbt-core==1.9.*", "dbt-postgres==1.9.*", "dbt-sqlite==1.9.*"]));
    command.args(["test", "--profiles-dir", "."]);
    command
}

fn soda(db: &Db) -> Command {
    fs::create_dir(db.beside(".soda")).unwrap();
    db.write(".soda/config.yml", "send_anonymous_usage_stats: false");
    let source = json!({ "type": "postgres", "host": db.cluster().dir, "username": "app", "database": db.name, "schema": "public" });
    db.write("source.yml", json!({ "data_source fleet": source }).to_string());
    let check = |(number, sql)| {
        format!("  - failed rows:\n      name: check{number}\n      fail query: {}\n", json!(sql))
    };
    db.write(
        "checks.yml",
        format!("checks:\n{}", BARE.split(';').enumerate().map(check).collect::<String>()),
    );
    let mut command = quiet(db, installed("soda", &["soda-core-postgres==3.5.*", "setuptools"]));
    command.args(["scan", "-d", "fleet", "-c", "source.yml", "checks.yml"]);
    command
}

fn pgtap(db: &Db) -> Command {
    db.connect_as("postgres").exec("CREATE EXTENSION pgtap");
    let tests: String = BARE.split(';').map(|sql| format!("SELECT is_empty($${sql}$$);")).collect();
    db.shell(&format!("BEGIN; SELECT plan(8); {tests} SELECT finish(true); ROLLBACK"))
}

pub fn whole_processes(db: &Db) {
    let mut conn = populate(db);
    add_finished(db, &mut conn, 0, 1_000_000);
    conn.exec(db.pick("ANALYZE; PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM ANALYZE"));
    let mut ours = db.command(&[&["check", "--now", &NOW.to_string()], &EIGHT[..]].concat());
    let mut peers = vec![("dbt test", dbt(db), "PASS=8", Some(25.0))];
    if !db.is_sqlite() {
        peers.extend([
            ("soda scan", soda(db), "8/8 checks PASSED", Some(6.0)),
            ("pgTAP in psql", pgtap(db), "ok 8", None),
        ]);
    }
    let time = |command: &mut Command, says: &str| milliseconds(|| drop(Ran::of(command).gave(0, says)));
    for (name, mut peer, says, goal) in peers {
        let turns = (0..6).map(|_| (time(&mut ours, "8 pass"), time(&mut peer, says))).skip(1);
        let (ours, theirs): (Vec<_>, Vec<_>) = turns.unzip();
        let (ours, theirs) = (median(ours), median(theirs));
        let verdict =
            goal.map(|goal| format!("   goal {goal}x: {}", crate::measure::verdict(theirs >= goal * ours)));
        println!(
            "  {name:<20} {theirs:>9.1} ms / {ours:>9.1} ms = {:>5.1}x{}",
            theirs / ours,
            verdict.unwrap_or_default()
        );
    }
}
