//! Collectors, and the formats that they print.

use canary_tests::{Db, Engine, Ran, Running, assert_fields, eventually};

canary_tests::on_every_engine!(
    facts_read_the_same_however_they_are_saved,
    a_mismatch_is_read_once_more,
    a_bad_collector_spoils_only_its_fact
);

fn with_fact(db: &Db, command: &str) -> Ran {
    db.canary(&["check", "B-01", "--fact-timeout", "1m", "--fact", &format!("queued_counts={command}")])
}

fn facts_read_the_same_however_they_are_saved(db: &Db) {
    db.fleet();
    for text in [
        r#"[{"agent_name": "a1", "count": #}]"#,
        r#"{"rows": [{"agent_name": "a1", "count": #}]}"#,
        r#"{"agent_name": "a1", "count": #}"#,
        "\u{feff}{\"agent_name\": \"a2\", \"count\": 0}\r\n\r\n{\"agent_name\": \"a1\", \"count\": #}\r\n",
        r#"{"Agent_Name": "a1", "COUNT": #}"#,
        "agent_name,count\na1,#",
        "\u{feff}\r\nAgent_Name;Count;note\r\n\r\n;;\r\n\"a1\";#;\"a;b,\r\nc\"\r\n \r\n",
        "sep=;\ncount;agent_name\n#;a1\n",
        "count\tagent_name\r#\ta1\r",
        "count, agent_name\n#, a1\n",
        "count, agent_name\n#.0, \"a1\"\n",
        "count,  agent_name\n#,   \"a1\"\n",
    ] {
        for (count, code) in [("1", 0), ("2", 4)] {
            db.write("fact", text.replace('#', count));
            assert_eq!(with_fact(db, "cat fact").code, code, "{text:?}");
            assert_eq!(with_fact(db, "@fact").code, code, "{text:?}");
        }
    }
    for (text, cause) in [
        ("a1,1\n", "the first line is not a header"),
        ("Could not connect", "the first line is not a header"),
        ("agent_name,count\na1,1,5", "row 1 has 3 fields"),
        ("agent_name;count\na1;1,5", "in row 1, count is not a 64-bit integer"),
        ("count,agent_name\n1,\"a1\n0,a2", "quote that is not closed"),
        ("count,Count\n1,2", "has count twice"),
        (r#"[{"agent_name": "a1", "count": 1}"#, "it is not JSON"),
        (r#"{"data": [{"agent_name": "a1"}]}"#, "unknown field `data`"),
        (r#"{"error": "no route"}"#, "no route"),
        (r#"{"message": "Unauthorized"}"#, "it has none of agent_name, count"),
        (r#"{"rows": [{"agent_name": "a1", "Count": 5, "COUNT": 1}]}"#, "it has count twice"),
        ("agent_name;count\na1;1.000", "count is not a 64-bit integer"),
    ] {
        db.write("fact", text);
        with_fact(db, "cat fact").gave(3, cause);
    }
}

#[test]
fn padding_is_not_taken_out_of_a_quoted_cell() {
    let db = Db::new(Engine::Sqlite);
    db.fleet().exec(r#"INSERT INTO agent_ownership (agent_name) VALUES ('a, "b"')"#);
    db.write("fact", "count, agent_name\n1, a1\n7, \"a, \"\"b\"\"\"\n");
    let ran = db.canary(&["check", "B-01", "--format=json", "--fact=queued_counts=@fact"]);
    assert_fields!(ran.json(), { "checks.0.violations": 1, "checks.0.sample.0.key.0": r#"a, "b""# });
}

#[test]
fn a_pipe_is_read_once_and_a_file_is_as_old_as_its_last_write() {
    let db = Db::new(Engine::Sqlite);
    db.fleet();
    canary_tests::output(std::process::Command::new("mkfifo").arg(db.beside("pipe")));
    let pipe = db.beside("pipe");
    std::thread::spawn(move || std::fs::write(pipe, "agent_name,count\na1,5"));
    with_fact(&db, "@pipe").gave(4, "1 fail");
    db.canary(&["check", "B-01", "--fact-timeout=2s", "--fact=queued_counts=@pipe"]).gave(3, "ran past 2s");
    db.canary(&["watch", "--fact", "slots=@-"]).gave(2, "not a regular file");
    std::fs::File::create(db.beside("old")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    with_fact(&db, "@old").gave(3, "observed at 1970");
}

#[test]
fn a_watcher_goes_on_when_its_fact_is_no_longer_declared() {
    let db = Db::new(Engine::Sqlite);
    let mut conn = db.with("PRAGMA busy_timeout = 60000");
    conn.call("canary_define", &["T", "SELECT 1 WHERE 0", r#"{"facts": {"f": {"columns": {"a": "text"}}}}"#]);
    let mut watch =
        Running::start(&mut db.command(&["watch", "--every=50ms", "--fact=f=true"]), db.beside("log"));
    watch.says("1 pass", 1);
    conn.call("canary_define", &["T", "SELECT 1"]);
    eventually("it fires", || watch.log().contains("fired T"));
    assert!(watch.log().contains("so it is left out"));
    assert!(!watch.log().contains("unreachable"));
}

fn a_mismatch_is_read_once_more(db: &Db) {
    db.fleet();
    let counts = |first, then| {
        format!("echo agent_name,count; test -s calls && echo a1,{then} || echo a1,{first}; echo >> calls")
    };
    for (first, then, code, calls) in [(1, 5, 0, 1), (5, 1, 0, 2), (5, 5, 4, 2)] {
        db.write("calls", "");
        assert_eq!(with_fact(db, &counts(first, then)).code, code);
        assert_eq!(std::fs::read(db.beside("calls")).unwrap().len(), calls);
    }
}

fn a_bad_collector_spoils_only_its_fact(db: &Db) {
    db.fleet();
    for (command, cause) in [
        (
            "echo []; echo cannot reach redis://u:hush@cache >&2; exit 7",
            "exit status: 7): cannot reach redis://u:***@",
        ),
        ("sleep 600 | cat", "ran past 2s"),
        ("yes", "64 MiB"),
        (r#"echo '[{"agent_name": 5}]'"#, "facts.slots[0].agent_name: expected text"),
    ] {
        let fact = format!("slots={command}");
        let limit = if cause.contains("2s") { "2s" } else { "1m" };
        let ran =
            db.canary(&["check", "E-03", "S-02", "--format=json", "--fact-timeout", limit, "--fact", &fact]);
        assert_fields!(ran.gave(3, cause).json(), {
            "checks.0.status": "pass",
            "checks.1.reason": "fact_unavailable",
        });
    }
    db.canary(&["check", "B-01", "--fact", "slotz=true"]).gave(2, r#"did you mean "slots""#);
}

#[test]
fn sigterm_ends_a_collector_and_a_query() {
    let db = Db::new(Engine::Sqlite);
    let mut command = db.command(&[
        "watch",
        "--fact",
        "slots=sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 600' | cat",
    ]);
    let mut watch = Running::start(&mut command, db.beside("log"));
    eventually("the collector runs", || db.beside("pid").exists());
    let stat = format!("/proc/{}/stat", std::fs::read_to_string(db.beside("pid")).unwrap().trim());
    assert_eq!(watch.terminate(), Some(0));
    eventually("the collector is gone", || {
        std::fs::read_to_string(&stat).ok().is_none_or(|stat| stat.contains(") Z"))
    });

    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    conn.call("canary_define", &["T", "SELECT pg_sleep(600)"]);
    let mut check = Running::start(&mut db.command(&["check"]), db.beside("log"));
    let sleepers =
        "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    eventually("the check runs", || conn.text(sleepers) == "1");
    assert_eq!(check.terminate(), Some(143));
    eventually("the check is cancelled", || conn.text(sleepers) == "0");
}
