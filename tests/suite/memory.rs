//! Large results and large inputs, in a process that can get little more memory than it has. A failed
//! allocation would end it, and on Postgres every other session too.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use canary_tests::{Cluster, Db, Engine, Json, json, literal, on_both_engines, output};

on_both_engines!(
    findings_of_every_kind_are_more_than_memory_holds,
    findings_that_spill_keep_their_order_and_can_be_read_again,
    history_is_more_than_memory_holds,
    a_fact_costs_nothing_for_the_columns_that_it_lacks,
    a_large_fact_has_the_values_of_a_small_one,
    a_check_remembers_many_wide_rows,
    a_long_seed_is_probed_in_batches,
    a_long_list_in_a_check_costs_little_to_read,
    a_declaration_is_read_a_table_at_a_time,
    a_declaration_of_too_many_short_entries_is_refused,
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

fn call(function: &str, args: &[&str]) -> String {
    let args: Vec<_> = args.iter().map(|arg| literal(arg)).collect();
    format!("SELECT {function}({})", args.join(", "))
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
    assert_eq!(call_within(db, 40, "migrate_if_needed", &[&seed])["status"], "up_to_date");
    conn.exec(&format!("DELETE FROM t WHERE id = {}", ROWS - 2));
    assert_eq!(call_within(db, 40, "migrate_if_needed", &[&seed])["status"], "needed");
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
        call("canary_install", &[&format!("name = [{}]", list(60_000, |_| "{a=1}".into()))]),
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
