//! Large results and large inputs, in a process that can get little more memory than it has. A failed
//! allocation would end it, and on Postgres every other session too.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use canary_tests::{Cluster, Db, Engine, Json, call, json, literal, on_every_engine, output};

on_every_engine!(;
    not_plain:
    findings_of_every_kind_are_more_than_memory_holds,
    findings_that_spill_keep_their_order_and_can_be_read_again,
    history_is_more_than_memory_holds,
    a_fact_costs_nothing_for_the_columns_that_it_lacks,
    a_large_fact_has_the_values_of_a_small_one,
    a_check_remembers_many_wide_rows,
    a_long_seed_is_probed_in_batches,
    a_script_of_many_short_statements_holds_neither_trees_nor_probes,
    a_long_list_in_a_check_costs_little_to_read,
    a_declaration_is_read_a_table_at_a_time,
    a_declaration_of_too_many_short_entries_is_refused,
    a_pack_of_many_example_rows_is_read_in_parts,
    a_fault_in_a_large_pack_is_placed,
    a_cycle_keeps_only_the_evidence_that_it_can_show,
    a_heavy_cycle_alerts_with_the_evidence_of_what_is_new,
    a_cycle_past_its_limit_still_judges_the_other_checks,
    past_a_limit_the_answer_is_a_refusal,
    what_the_process_has_no_room_for_is_refused,
);

/// The last value that `sql` gives, or its error, in a new process whose address space may grow by
/// only so many megabytes.
fn within(db: &Db, megabytes: u64, sql: &str) -> Result<String, String> {
    let cap = |mut prlimit: Command, process: &str| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let size = status.split_once("VmSize:").unwrap().1.split_whitespace().next().unwrap();
        let most = size.parse::<u64>().unwrap() * 1024 + megabytes * 1_000_000;
        output(prlimit.args([&format!("--as={most}"), "--pid", process]));
    };
    if !db.is_sqlite() {
        let mut conn = db.with("SET jit = off; SELECT canary_version()");
        cap(Cluster::command_in(&db.cluster().dir, "prlimit"), &conn.process());
        let result = conn.try_rows(sql).map(|rows| rows.last().unwrap()[0].clone());
        conn.exec("SELECT 1");
        return result.map_err(|failure| failure.message);
    }
    let mut shell = Command::new("sqlite3");
    shell.args(["-bail", "-init", "/dev/null", &db.name]);
    let mut shell =
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = shell.stdin.take().unwrap();
    let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines();
    writeln!(input, ".load {}\nSELECT 'loaded';", canary_tests::sqlite_library().display()).unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "loaded");
    cap(Command::new("prlimit"), &shell.id().to_string());
    writeln!(input, "{sql};").unwrap();
    drop(input);
    let last = lines.last();
    let ended = shell.wait_with_output().unwrap();
    let errors = format!("{:.300}", String::from_utf8_lossy(&ended.stderr));
    assert!(ended.status.code().is_some(), "it crashed on {sql:.200}: {errors}");
    if ended.status.success() { Ok(last.unwrap().unwrap()) } else { Err(errors) }
}

fn call_within(db: &Db, megabytes: u64, function: &str, args: &[&str]) -> Json {
    serde_json::from_str(&within(db, megabytes, &call(function, args)).unwrap()).unwrap()
}

/// The numbers from 1, as the column `i`.
fn numbers(count: usize) -> String {
    format!(
        "(WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < {count}) SELECT i FROM s) s"
    )
}

fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

/// SQL for a text of so many spaces.
fn padding(db: &Db, length: usize) -> String {
    db.pick(format!("printf('%{length}s', '')"), format!("repeat(' ', {length})"))
}

fn findings_of_every_kind_are_more_than_memory_holds(db: &Db) {
    // Only the start of a key is shown, but all of it decides the order.
    let mut conn = db.with(&format!(
        "CREATE TABLE n AS SELECT i FROM {}; CREATE TABLE parent (id text PRIMARY KEY);
         CREATE VIEW t AS SELECT i || {} AS id, CAST(NULL AS integer) AS v FROM n",
        numbers(1000),
        padding(db, 100_000),
    ));
    let checks = json!([
        { "id": "query", "query": "SELECT * FROM t" },
        { "id": "rule", "table": "t", "not_null": "v", "key": "id" },
        { "id": "orphans", "orphans": { "parent": "parent", "column": "id", "from": [{ "table": "t", "id": "v" }] } },
        { "id": "sides", "left": "SELECT * FROM t", "right": "SELECT id, 1 AS v FROM parent" },
    ]);
    conn.call("canary_install", &[&json!({ "name": "p", "check": checks }).to_string()]);
    for (id, megabytes) in [("query", 60), ("rule", 60), ("orphans", 60), ("sides", 150)] {
        let count = within(db, megabytes, &format!("SELECT count(*) FROM canary_findings('{id}')"));
        assert_eq!(count.as_deref(), Ok("1000"), "{id}");
    }
}

const SPILLING_ROWS: usize = 3000;

/// Each row's key is a number that comes out of order, and its evidence ends with that number.
fn define_spilling_check(db: &Db) {
    let nulls = list(150, |column| format!("NULL AS c{column}"));
    let key = format!("i * 7 % {SPILLING_ROWS}");
    let query = format!(
        "SELECT {key} AS k, {0} AS a, {0} AS b, {nulls}, {key} AS last FROM {1}",
        padding(db, 1000),
        numbers(SPILLING_ROWS)
    );
    db.connect().call("canary_define", &["T", &query]);
}

fn findings_that_spill_keep_their_order_and_can_be_read_again(db: &Db) {
    define_spilling_check(db);
    let mut conn = db.connect();
    let last = db.pick("json_extract(evidence, '$.last')", "evidence ->> 'last'");
    let found = conn.rows(&format!(
        "SELECT key, {last} FROM (SELECT 1 UNION ALL SELECT 2) twice CROSS JOIN canary_findings('T')"
    ));
    let mut expected: Vec<_> =
        (0..SPILLING_ROWS).map(|key| vec![format!("[{key}]"), key.to_string()]).collect();
    // The engines put a different side of the join in the outer loop.
    let is_key_first = found[0] == found[1];
    expected = if is_key_first {
        expected.into_iter().flat_map(|row| [row.clone(), row]).collect()
    } else {
        [expected.clone(), expected].concat()
    };
    assert!(found == expected);
    if !db.is_sqlite() {
        assert_eq!(conn.notices(), [""; 0], "a file was left open");
    }
}

#[test]
fn findings_obey_the_servers_limit_on_temporary_files() {
    let db = Db::new(Engine::Postgres);
    define_spilling_check(&db);
    let mut conn = db.connect_as("postgres");
    conn.exec("SET temp_file_limit = '500kB'; SET work_mem = '64MB'; SET ROLE app");
    let message = conn.fails("SELECT count(*) FROM canary_findings('T')").message;
    assert!(message.contains("temp_file_limit"), "{message}");
    assert_eq!(conn.check("T")["violations"], SPILLING_ROWS);
}

#[test]
fn findings_stay_in_memory_where_sqlite_keeps_its_own_rows_there() {
    let db = Db::new(Engine::Sqlite);
    let query = format!("SELECT i || {} FROM {}", padding(&db, 100_000), numbers(1000));
    db.connect().call("canary_define", &["T", &query]);
    let sql = "PRAGMA temp_store = MEMORY; SELECT count(*) FROM canary_findings('T')";
    assert_eq!(within(&db, 300, sql).as_deref(), Ok("1000"));
    let message = within(&db, 80, sql).unwrap_err();
    assert!(message.contains("for which there is no temporary file is past the limit"), "{message}");
}

fn history_is_more_than_memory_holds(db: &Db) {
    let mut conn = db.connect();
    conn.call("canary_define", &["T", "SELECT 1"]);
    conn.call("canary_run", &[]);
    let table = db.pick("_canary_history", "canary.own_history");
    let run = "id, status, severity, violations, first_at, checked_at, cycles, verdict";
    conn.exec(&format!(
        "INSERT INTO {table} (key, run, reason, {run}) SELECT key, i, {}, {run} FROM {}, {}",
        padding(db, 100_000),
        table.replace("history", "records"),
        numbers(800),
    ));
    let count = within(db, 50, "SELECT count(*) FROM canary_history()");
    assert_eq!(count.as_deref(), Ok("801"));
}

fn install_with_fact(db: &Db, columns: Json, query: &str) {
    let check = json!({ "id": "T", "needs": ["f"], "query": query });
    let pack = json!({ "name": "p", "facts": { "f": { "columns": columns } }, "check": [check] });
    db.connect().call("canary_install", &[&pack.to_string()]);
}

fn a_fact_costs_nothing_for_the_columns_that_it_lacks(db: &Db) {
    let columns = (0..64).map(|column| (format!("c{column}"), "integer")).collect();
    install_with_fact(db, columns, "SELECT c7 FROM f WHERE c7 IS NOT NULL");
    let rows = format!("[{}]", list(64 * 400, |row| format!(r#"{{"c{}":1}}"#, row % 64)));
    let options = format!(r#"{{"facts": {{"f": {rows}}}}}"#);
    assert_eq!(call_within(db, 30, "canary_check", &["T", &options])["violations"], 400);
    assert_eq!(call_within(db, 30, "canary_report", &["f", &rows])["rows"], 64 * 400);
    assert_eq!(call_within(db, 30, "canary_check", &["T"])["violations"], 400);
}

fn a_large_fact_has_the_values_of_a_small_one(db: &Db) {
    let columns = json!({ "b": "boolean", "i": "integer", "n": "numeric", "r": "real", "t": "text" });
    let query = "SELECT row_number() OVER () AS place, b, i, n, r, substr(t, 1, 20) AS t FROM f LIMIT 3";
    install_with_fact(db, columns, query);
    let rows = r#"{"b": true, "i": -9223372036854775808, "n": 0.10000000000000000001, "r": 0.1, "t": "é\"\\\n{"},
                  {}, {"b": false, "r": -1e300, "t": "NULL"}"#;
    let sample = |more: &str| {
        let options = format!(r#"{{"facts": {{"f": [{rows}{more}]}}}}"#);
        db.connect().call("canary_check", &["T", &options])["sample"].take()
    };
    let small = sample("");
    assert_eq!(small[2]["evidence"]["t"], "NULL");
    assert_eq!(sample(&format!(r#", {{"t": "{}"}}"#, "x".repeat(4200 << 10))), small);
}

fn a_check_remembers_many_wide_rows(db: &Db) {
    let columns: Json = (0..60).map(|column| (format!("c{column}"), "integer")).collect();
    let nulls = list(59, |column| format!("NULL AS c{}", column + 1));
    let remember = format!("SELECT i AS c0, {nulls} FROM {}", numbers(10_000));
    let memory = json!({ "name": "m", "columns": columns, "key": "c0", "remember": remember, "keep": "1h" });
    db.connect().call(
        "canary_define",
        &[
            "T",
            "SELECT c0 FROM m WHERE c0 % 1000 = 0",
            &json!({ "memory": memory, "max_gap": "1h" }).to_string(),
        ],
    );
    for remembered in [0, 10] {
        assert_eq!(call_within(db, 30, "canary_run", &[])["checks"][0]["violations"], remembered);
    }
}

fn a_long_seed_is_probed_in_batches(db: &Db) {
    const ROWS: usize = 60_000;
    let mut conn = db.with(&format!(
        "CREATE TABLE t (id integer PRIMARY KEY, v text, at text); INSERT INTO t (id) SELECT i - 1 FROM {}",
        numbers(ROWS)
    ));
    let rows = list(ROWS, |id| format!("({id},'v',CURRENT_DATE)"));
    let seed = format!("INSERT INTO t VALUES {rows} ON CONFLICT DO NOTHING");
    assert_eq!(call_within(db, 55, "migrate_if_needed", &[&seed])["status"], "up_to_date");
    conn.exec(&format!("DELETE FROM t WHERE id = {}", ROWS - 2));
    assert_eq!(call_within(db, 55, "migrate_if_needed", &[&seed])["status"], "needed");
}

fn a_script_of_many_short_statements_holds_neither_trees_nor_probes(db: &Db) {
    db.with("CREATE TABLE t (id integer PRIMARY KEY)");
    let script: String = (0..20_000).map(|id| format!("DELETE FROM t WHERE id = {id};")).collect();
    assert_eq!(call_within(db, 45, "migrate_if_needed", &[&script])["status"], "up_to_date");
}

fn a_long_list_in_a_check_costs_little_to_read(db: &Db) {
    let rows = list(130_000, |_| "(1)".into());
    assert_eq!(call_within(db, 15, "canary_define", &["T", &format!("VALUES {rows}")])["status"], "defined");
    let query = format!("SELECT 1 WHERE 7 IN ({})", list(30_000, |number| number.to_string()));
    db.connect().call("canary_define", &["T", &query]);
    assert_eq!(db.connect().check("T")["violations"], 1);
}

fn declaration(tables: &str) -> String {
    format!(r#"{{"schema_version":1,"artifacts":{{"tables":[{tables}]}}}}"#)
}

fn declared_table(table: usize, columns: usize) -> String {
    let columns = list(columns, |column| format!(r#"{{"name":"c{column}","type":"text"}}"#));
    format!(r#"{{"name":"t{table}","columns":[{columns}]}}"#)
}

fn a_declaration_is_read_a_table_at_a_time(db: &Db) {
    db.with(&(0..100).map(|table| format!("CREATE TABLE t{table} (c0 text);")).collect::<String>());
    let declared = literal(&declaration(&list(300, |table| declared_table(table, 101))));
    let count = within(db, 30, &format!("SELECT count(*) FROM canary_attest({declared})"));
    // 100 columns of each live table, and 200 tables.
    assert_eq!(count.as_deref(), Ok("10200"));
}

fn a_declaration_of_too_many_short_entries_is_refused(db: &Db) {
    for (limit, tables) in [
        ("20,000 artifacts", list(25_000, |table| format!(r#"{{"name":"t{table}"}}"#))),
        ("100,000 values", declared_table(0, 34_000)),
    ] {
        let message = within(db, 100, &call("canary_attest_report", &[&declaration(&tables)])).unwrap_err();
        assert!(message.contains(&format!("past the limit of {limit}")), "{message}");
    }
}

const PACK_HEAD: &str = "name = 'p'\n[[check]]\nid = 'T'\nquery = 'SELECT id FROM t WHERE id % 1000 = 0'\n";

fn a_pack_of_many_example_rows_is_read_in_parts(db: &Db) {
    const ROWS: usize = 60_000;
    let example = "[[check.example]]\nname = 'many'\nexpect = 'fail'\n";
    let inline = list(ROWS, |id| format!("\n{{ id = {id}, v = 'a' }}"));
    let sections: String =
        (0..ROWS).map(|id| format!("[[check.example.rows.t]]\nid = {id}\nv = 'a'\n")).collect();
    let install = |pack: &str| call_within(db, 60, "canary_install", &[pack])["status"].take();
    assert_eq!(install(&format!("{PACK_HEAD}{example}rows.t = [{inline}]")), "installed");
    assert_eq!(install(&format!("{PACK_HEAD}{example}{sections}")), "unchanged");

    let rows: Vec<_> = (0..ROWS).map(|id| json!({ "id": id, "v": "a" })).collect();
    let example = json!({ "name": "many", "expect": "fail", "rows": { "t": rows } });
    let check = json!({ "id": "T", "query": "SELECT id FROM t WHERE id % 1000 = 0", "example": [example] });
    assert_eq!(install(&json!({ "name": "p", "check": [check] }).to_string()), "unchanged");
}

fn a_fault_in_a_large_pack_is_placed(db: &Db) {
    let rows = list(20_000, |id| format!("\n{{ id = {id} }}"));
    for (expect, last_row, place) in [
        ("fail", "{ id = 1, id = 2 }", "pack: duplicate key on line 20009"),
        ("flail", "{}", "pack, at check[0].example[0].expect: unknown variant `flail`"),
    ] {
        let example =
            format!("[[check.example]]\nname = 'many'\nexpect = '{expect}'\nrows.t = [{rows},\n{last_row}]");
        let message =
            within(db, 30, &call("canary_install", &[&format!("{PACK_HEAD}{example}")])).unwrap_err();
        assert!(message.contains(place), "{message}");
        assert!(!message.contains("at line 1 column"), "{message}");
    }
}

/// A table `t` whose rows each have 8 KB of evidence, and a condition that names all of it.
fn create_wide_rows(db: &Db, rows: usize) -> String {
    let columns = list(8, |column| format!("{} AS c{column}", padding(db, 1000)));
    db.with(&format!("CREATE TABLE t AS SELECT i AS id, {columns} FROM {}", numbers(rows)));
    format!("'' IN ({})", list(8, |column| format!("c{column}")))
}

fn a_cycle_keeps_only_the_evidence_that_it_can_show(db: &Db) {
    let condition = create_wide_rows(db, 800);
    let mut checks = Vec::new();
    for number in 0..12 {
        checks.push(json!({ "id": format!("Q{number}"), "query": "SELECT * FROM t" }));
        checks.push(json!({ "id": format!("R{number}"), "table": "t", "holds": condition }));
        checks.push(json!({ "id": format!("W{number}"), "query": "SELECT * FROM t", "confirm_after": "1h" }));
    }
    db.connect().call("canary_install", &[&json!({ "name": "p", "check": checks }).to_string()]);
    let cycle = call_within(db, 130, "canary_run", &[]);
    for verdict in cycle["checks"].as_array().unwrap() {
        assert_eq!(verdict["violations"], 800, "{}", verdict["message"]);
        assert_eq!(verdict["sample"][9]["evidence"]["id"], 10);
    }
    assert_eq!(cycle["alerts"].as_array().unwrap().len(), 24);
}

fn a_heavy_cycle_alerts_with_the_evidence_of_what_is_new(db: &Db) {
    create_wide_rows(db, 1500);
    let mut conn = db.with("CREATE TABLE excused AS SELECT 1234 AS id");
    let query = "SELECT * FROM t WHERE id NOT IN (SELECT id FROM excused)";
    conn.call("canary_define", &["AT-ONCE", query]);
    conn.call("canary_define", &["WAITS", query, r#"{"confirm_after": "1h"}"#]);
    let first_shown = |hour: u32| {
        let options = json!({ "now": format!("2026-01-01T{hour:02}:00:00Z") }).to_string();
        let cycle = db.connect().call("canary_run", &[&options]);
        let shown =
            |alert: &Json| json!([alert["check_id"], alert["payload"]["sample"][0]["evidence"]["id"]]);
        cycle["alerts"].as_array().unwrap().iter().map(shown).collect::<Json>()
    };
    assert_eq!(first_shown(0), json!([["AT-ONCE", 1]]));
    assert_eq!(first_shown(2), json!([["WAITS", 1]]));
    conn.exec("DELETE FROM excused");
    assert_eq!(first_shown(8), json!([["AT-ONCE", 1234]]));
    assert_eq!(first_shown(16), json!([["WAITS", 1234]]));
}

fn a_cycle_past_its_limit_still_judges_the_other_checks(db: &Db) {
    const NO_ROOM: &str = "all its checks is past the limit of the memory that this process can get";
    // A key is kept whole, so each of these weighs 4 MB.
    let query = format!("SELECT i || {} AS k FROM {}", padding(db, 20_000), numbers(200));
    let mut checks: Vec<_> =
        (10..40).map(|number| json!({ "id": format!("C{number}"), "query": query })).collect();
    checks.push(json!({ "id": "SOUND", "query": "SELECT 1 WHERE 1 = 0" }));
    db.connect().call("canary_install", &[&json!({ "name": "p", "check": checks }).to_string()]);
    let cycle = call_within(db, 80, "canary_run", &[]);
    assert_eq!(cycle["recorded"], true, "{}: {}", cycle["cause"], cycle["message"]);
    assert_eq!(cycle["checks"][0]["violations"], 200);
    assert_eq!(cycle["checks"][29]["status"], "error");
    assert!(cycle["checks"][29]["message"].as_str().unwrap().contains(NO_ROOM), "{}", cycle["checks"][29]);
    assert_eq!(cycle["checks"][30]["status"], "pass");
}

fn past_a_limit_the_answer_is_a_refusal(db: &Db) {
    install_with_fact(db, json!({ "n": "numeric" }), "SELECT * FROM f");
    let exponents = format!("[{}]", list(9000, |_| r#"{"n":1e999}"#.into()));
    let million = format!("[{}]", "1,".repeat(1_000_000) + "1");
    let cases = [
        ("500,000 tokens", call("canary_define", &["U", &format!("SELECT 1{}", "+1".repeat(250_000))])),
        ("8 MiB", call("canary_report", &["f", &exponents])),
        ("100,000 statements", call("migrate_if_needed", &[&"a;".repeat(100_001)])),
        (
            "1,000,000 values",
            call("migrate_if_needed", &["SELECT 1", &format!(r#"{{"params": {{"a": {million}}}}}"#)]),
        ),
        ("1,000,000 values", call("canary_install", &[&format!("name = {million}")])),
        ("4,000,000 values", call("canary_attest_report", &[&format!("{{{}}}", ",".repeat(4_000_000))])),
    ];
    for (limit, sql) in cases {
        let message = within(db, 80, &sql).unwrap_err();
        assert!(message.contains(&format!("past the limit of {limit}")), "{message}");
    }
    let query = format!("SELECT i || {} FROM {}", padding(db, 1 << 20), numbers(300));
    db.connect().call("canary_define", &["U", &query]);
    let verdict = call_within(db, 1300, "canary_check", &["U", r#"{"sample": 1000}"#]);
    assert!(verdict["message"].as_str().unwrap().contains("past the limit of 256 MiB"), "{verdict}");
}

fn what_the_process_has_no_room_for_is_refused(db: &Db) {
    const NO_ROOM: &str = "past the limit of the memory that this process can get";
    let tables = list(60_000, |table| format!(r#"{{"name":"t{table}"}}"#));
    for sql in [
        call(
            "canary_attest_report",
            &[&format!(r#"{{"schema_version":1,"artifacts":{{"tables":[{tables}]}}}}"#)],
        ),
        call("canary_install", &[&(0..60_000).map(|key| format!("k{key} = {{a=1}}\n")).collect::<String>()]),
        call("migrate_if_needed", &[&"DELETE FROM t;".repeat(60_000)]),
    ] {
        let message = within(db, 40, &sql).unwrap_err();
        assert!(message.contains(NO_ROOM), "{message}");
    }
    let query = format!("SELECT i || {} FROM {}", padding(db, 100_000), numbers(1000));
    db.connect().call("canary_define", &["T", &query]);
    let verdict = call_within(db, 60, "canary_check", &["T", r#"{"sample": 1000}"#]);
    assert!(verdict["message"].as_str().unwrap().contains(NO_ROOM), "{verdict}");
}

#[test]
fn the_violations_of_all_the_checks_of_a_call_have_a_limit() {
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let db = Db::new(engine);
        // Each weighs 200 MiB, half of it in its sample.
        let query = format!("SELECT i || {} AS k FROM {}", padding(&db, 10 << 20), numbers(10));
        for id in ["A", "B", "C"] {
            db.connect().call("canary_define", &[id, &query]);
        }
        let verdict =
            within(&db, 2500, "SELECT verdict FROM canary_checks() WHERE status <> 'fail'").unwrap();
        let verdict: Json = serde_json::from_str(&verdict).unwrap();
        assert_eq!(verdict["id"], "C");
        assert!(verdict["message"].as_str().unwrap().contains("past the limit of 512 MiB"), "{verdict}");
    }
}
