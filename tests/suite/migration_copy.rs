//! `COPY … FROM stdin` in a script, held against psql.

use canary_tests::{Conn, Db, Engine, json, output};

const WHILE_EMPTY: &str = "-- canary:probe SELECT NOT EXISTS (SELECT FROM t)\n";

fn run_in_psql(db: &Db, script: &str) {
    let file = format!("{}.sql", db.name);
    let mut command = db.cluster().command("psql");
    let path = command.get_current_dir().unwrap().join(&file);
    std::fs::write(path, script).unwrap();
    output(command.args(["-Xq", "-v", "ON_ERROR_STOP=1", "-U", "app", "-d", &db.name, "-f", &file]));
}

/// Loads the table `t` both ways, and returns canary's connection.
#[track_caller]
fn assert_loads_as_psql(setup: &str, copy: &str) -> (Db, Conn) {
    let bare = Db::new(Engine::Postgres);
    run_in_psql(&bare, &format!("{setup};\n{copy}"));
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(setup);
    let script = format!("{WHILE_EMPTY}{copy}");
    conn.converges(&script);
    let rows = "SELECT t::text FROM t";
    assert_eq!(conn.rows(rows), bare.connect().rows(rows));
    (db, conn)
}

#[test]
fn the_data_is_read_as_copy_reads_it() {
    let values = [
        "it's",
        r"\N",
        r"\\N",
        r"x\N",
        "",
        r"a\tb\nc\rd\\e\b\f\v",
        r"\101\x41\x4g\xz\8\303\251\u0041\U1\'\é",
        "a\\\tb",
        "a\\\nb",
        r"\\.",
        "'); DROP TABLE t; -- :name $1 /* (",
        "-- +goose Down",
        "-- canary:probe SELECT 1",
    ];
    let data: String = values.iter().map(|value| format!("{value}\n")).collect();
    assert_loads_as_psql("CREATE TABLE t (v text)", &format!("COPY t (v) FROM stdin;\n{data}\\.\n"));
    assert_loads_as_psql(
        "CREATE TABLE t (v text, n int)",
        "COPY t FROM STDIN; -- two\r\na\t1\r\n\t\\N\r\n\\.\r\n",
    );
    for options in ["WITH (FORMAT text, DELIMITER '|', NULL '')", "DELIMITER AS '|' NULL ''"] {
        let copy = format!("COPY t FROM stdin {options};\na\\|b|\n\\N|2\n\\.\n");
        assert_loads_as_psql("CREATE TABLE t (v text, n int)", &copy);
    }
    assert_loads_as_psql("CREATE TABLE t ()", "COPY t FROM stdin;\n\n\n\\.\n");
}

#[test]
fn each_value_goes_through_its_input_function() {
    let setup = "CREATE DOMAIN code AS varchar(3) NOT NULL;
        CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, twice int GENERATED ALWAYS AS (id * 2) STORED,
            c code, n numeric(4, 1), i interval hour, b bytea, a int[], j json, f bool, later text DEFAULT 'd')";
    let row = "7\tab   \t1.26\t3\t\\\\x00ff\t{1,NULL}\t{\"a\":  1}\tt";
    let columns = "(id, c, n, i, b, a, j, f)";
    assert_loads_as_psql(setup, &format!("COPY t {columns} FROM stdin;\n{row}\n{row}\n\\.\n"));
    let (_db, mut conn) = assert_loads_as_psql(setup, &format!("COPY t FROM stdin;\n{row}\t\\N\n\\.\n"));
    conn.exec("DELETE FROM t");
    let message = conn.refuses(&format!("{WHILE_EMPTY}COPY t (c) FROM stdin;\nabcd\n\\.\n"));
    assert!(message.contains("too long"), "{message}");
}

#[test]
fn a_long_copy_is_one_statement_to_its_triggers_and_foreign_keys() {
    let data: String = (1..=20_000).map(|id| format!("{id}\t20000\n")).collect();
    let copy = format!("COPY t FROM stdin;\n{data}\\.\n");
    assert_loads_as_psql("CREATE TABLE t (id int, boss int)", &copy);
    assert_loads_as_psql("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)", &copy);
    let counted = "CREATE TABLE t (id int, boss int); CREATE TABLE fired (rows bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO fired SELECT count(*) FROM t; RETURN NULL; END';
        CREATE TRIGGER g AFTER INSERT ON t EXECUTE FUNCTION note()";
    let (_db, mut conn) = assert_loads_as_psql(counted, &copy);
    assert_eq!(conn.text("SELECT * FROM fired"), "20000");
    let empty = "-- canary:probe SELECT count(*) < 2 FROM fired\nCOPY t FROM stdin;\n\\.\n";
    assert_eq!(conn.apply(empty), "applied");
    assert_eq!(conn.text("SELECT * FROM fired"), "20000, 20000");
}

#[test]
fn what_cannot_be_loaded_as_copy_would_is_refused() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with(
        "CREATE TABLE t (v text); CREATE VIEW w AS TABLE t;
         CREATE TABLE ruled (v text); CREATE RULE r AS ON INSERT TO ruled DO INSTEAD INSERT INTO t VALUES ('r');
         CREATE TRIGGER g BEFORE INSERT ON ruled FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
         CREATE TABLE guarded (v text); CREATE POLICY p ON guarded USING (true);
         ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
    );
    for (copy, expected) in [
        ("COPY t FROM stdin;\nsecret\nsecret\tb\n\\.\n", "line 4: this row has 2 values for 1 columns"),
        ("COPY t FROM stdin;\na\r\nb\n\\.\n", "line 4: the data has both"),
        ("COPY t FROM stdin;\na\\.\n\\.\n", "line 3: the end marker"),
        ("COPY t FROM stdin;\nsecret\n", "doesn't end with"),
        ("COPY t FROM stdin", "needs a semicolon"),
        ("COPY t FROM stdin; SELECT 1;\n\\.\n", "must begin on the next line"),
        ("COPY t FROM stdin (FORMAT csv);\na\n\\.\n", "format csv"),
        ("COPY t FROM stdin CSV HEADER;\na\n\\.\n", "format csv"),
        ("COPY t FROM stdin (FREEZE);\na\n\\.\n", "option FREEZE"),
        ("COPY t FROM stdin WHERE v <> 'a';\na\n\\.\n", "option WHERE"),
        ("COPY t (x) FROM stdin;\na\n\\.\n", "does not exist"),
        ("COPY w FROM stdin;\na\n\\.\n", "is not a table"),
        ("COPY ruled FROM stdin;\na\n\\.\n", "has a rule"),
        ("COPY guarded FROM stdin;\na\n\\.\n", "row-level security"),
    ] {
        let message = conn.refuses(&format!("{WHILE_EMPTY}{copy}"));
        assert!(message.contains(expected), "{copy}: {message}");
        assert!(!message.contains("secret"), "{message}");
    }
    let unprobed = conn.try_apply("COPY t FROM stdin;\na\n\\.\n", json!({})).unwrap_err().message;
    assert!(unprobed.contains("no sound probe"), "{unprobed}");
    assert_eq!(conn.text("SELECT count(*) FROM t"), "0");
}

#[test]
fn the_data_is_part_of_what_runs_once() {
    let db = Db::new(Engine::Postgres);
    let mut conn = db.with("CREATE TABLE t (v text)");
    let mut apply = |row: &str| {
        conn.try_apply(&format!("COPY t (v) FROM stdin;\n{row}\n\\.\n"), json!({"unprobed": "once"})).unwrap()
    };
    assert_eq!(apply("it's"), "applied");
    assert_eq!(apply("it's"), "up_to_date");
    assert_eq!(apply("IT'S"), "applied");
    assert_eq!(conn.text("TABLE t"), "it's, IT'S");
}

#[test]
fn what_pg_dump_writes_is_applied_once() {
    let source = Db::new(Engine::Postgres);
    source.with(
        r"CREATE SCHEMA shop; CREATE TABLE shop.t (id serial PRIMARY KEY, parent int REFERENCES shop.t, v text);
          CREATE TABLE shop.unused (id int GENERATED ALWAYS AS IDENTITY);
          INSERT INTO shop.t (v) VALUES ('it''s'), (E'a\t\\b\n'), (NULL); CREATE VIEW shop.w AS TABLE shop.t",
    );
    let dump = |db: &Db| db.cluster().run("pg_dump", &["--schema=shop", &db.name]);
    let db = Db::new(Engine::Postgres);
    let mut conn = db.connect();
    for status in ["applied", "up_to_date"] {
        assert_eq!(conn.try_apply(&dump(&source), json!({"unprobed": "once"})).unwrap(), status);
    }
    let without_keys = |db| dump(db).lines().filter(|line| !line.contains("restrict ")).collect::<String>();
    assert_eq!(without_keys(&db), without_keys(&source));
}
