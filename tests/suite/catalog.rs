//! The catalog is canonical and complete.

use canary_tests::{Cluster, Conn, Db, Engine, Json, json, on_every_engine, pick};

on_every_engine!(
    a_table_built_by_alter_equals_one_built_afresh,
    what_cannot_be_understood_is_kept_and_says_so,
    an_exclusive_lock_is_a_clear_error
);

fn entries(conn: &mut Conn, artifact: &str, paths: &str) -> String {
    let rows = conn.rows(&format!("SELECT key, fields FROM canary_catalog WHERE artifact = '{artifact}'"));
    rows.iter()
        .map(|row| format!("{} {}", row[0], pick(&row[1].parse().unwrap(), paths)).trim().to_owned())
        .collect::<Vec<_>>()
        .join("; ")
}

fn a_table_built_by_alter_equals_one_built_afresh(db: &Db) {
    let mut altered = db.with(
        "CREATE TABLE old (id INTEGER PRIMARY KEY, gone TEXT, x TEXT NOT NULL UNIQUE CHECK (x <> ''));
         ALTER TABLE old DROP COLUMN gone; ALTER TABLE old RENAME TO t; ALTER TABLE t RENAME COLUMN x TO a;
         ALTER TABLE t ADD COLUMN b INTEGER DEFAULT 1 REFERENCES t; SELECT canary_define('T', 'SELECT 1');
         CREATE VIEW v AS SELECT a AS name FROM t WHERE (b != 1)",
    );
    let other = Db::new(db.engine);
    let mut afresh = other.with(
        "CREATE TABLE t (id INTEGER, a TEXT NOT NULL, b INTEGER DEFAULT 1, PRIMARY KEY (id), FOREIGN KEY (b) REFERENCES t (id), CHECK (a != ''));
         CREATE UNIQUE INDEX t_a_key ON t (a); create view \"v\" as select A name from T -- why\n where b <> 1",
    );
    for sql in ["SELECT canary_catalog_export()", "SELECT * FROM canary_catalog"] {
        assert_eq!(altered.text(sql), afresh.text(sql));
    }
    assert_eq!(
        afresh.text("SELECT artifact || ' ' || key FROM canary_catalog"),
        "check t(a <> ''), column t.a, column t.b, column t.id, foreign_key t(b) -> t, index t(a), table t, view v"
    );
}

fn what_cannot_be_understood_is_kept_and_says_so(db: &Db) {
    let deep = |last: u8| format!("CREATE TABLE t (a INTEGER CHECK (a {} > {last}))", "+ 1 ".repeat(300));
    let mut conn = db.with(&deep(1));
    assert!(entries(&mut conn, "check", "").starts_with("t(unparsed("));
    let declared = conn.export();
    assert_eq!(conn.differences(&declared).len(), 0);
    conn.exec(&format!("DROP TABLE t; {}", deep(2)));
    assert_eq!(conn.differences(&declared).len(), 1);
}

fn an_exclusive_lock_is_a_clear_error(db: &Db) {
    let mut holder = db.with(&format!(
        "{} CREATE TABLE t (a INTEGER PRIMARY KEY DEFAULT 1)",
        db.pick("PRAGMA journal_mode = DELETE;", "")
    ));
    let mut conn = db.connect_read_only();
    holder.exec("BEGIN; INSERT INTO t VALUES (1)");
    conn.export();
    holder.exec(db.pick("ROLLBACK; BEGIN EXCLUSIVE", "LOCK t"));
    let failure = conn.try_call("canary_catalog_export", &[r#"{"lock_timeout_ms": 50}"#]).unwrap_err();
    assert!(failure.message.contains("behind an exclusive lock"), "{failure}");
    assert!(failure.message.contains("held by pid"), "{failure}");
}

#[test]
fn sqlites_ddl_is_read_by_its_grammar() {
    let db = Db::new(Engine::Sqlite);
    let read = |ddl: &str, artifact: &str, paths: &str| {
        crate::catalog_fields::with_schema(&mut db.connect(), ddl, |conn| entries(conn, artifact, paths))
    };
    let job = "CREATE TABLE job(state TEXT CHECK(state<>'),'), tries INT, -- CHECK (n>0), it's off\n CHECK (tries>=0) CHECK (\ntries<9\n))";
    assert_eq!(read(job, "check", ""), "job(state <> '),'); job(tries < 9); job(tries >= 0)");
    let account = "CREATE TABLE a(mail TEXT COLLATE NOCASE UNIQUE, nick TEXT CHECK(nick COLLATE RTRIM<>''), UNIQUE(nick COLLATE NOCASE), UNIQUE (mail))";
    assert_eq!(read(account, "column", "collation"), "a.mail nocase; a.nick null");
    assert_eq!(read(account, "index", ""), "a(mail COLLATE nocase); a(nick COLLATE nocase)");
    let generated =
        "CREATE TABLE b(w UNSIGNED BIG INT, area AS (w*w), vol INT GENERATED ALWAYS AS (w*w*w) STORED)";
    assert_eq!(
        read(generated, "column", "type generated stored"),
        "b.area any w * w false; b.vol integer (w * w) * w true; b.w integer null false"
    );
    let options = "CREATE TABLE kv(k TEXT PRIMARY KEY) STRICT, WITHOUT ROWID; CREATE TABLE decoy(k TEXT PRIMARY KEY DEFAULT ') STRICT')";
    assert_eq!(read(options, "table", "strict without_rowid"), "decoy false false; kv true true");
    assert_eq!(read(options, "column", "nullable"), "decoy.k true; kv.k false");
    let search = "CREATE VIRTUAL TABLE doc USING fts5(body); CREATE TABLE app_config(k INTEGER PRIMARY KEY AUTOINCREMENT); ANALYZE";
    assert_eq!(read(search, "table", ""), "app_config; doc");
    assert_eq!(read(search, "column", ""), "app_config.k; doc.body");
    let defaults = "CREATE TABLE d(a DEFAULT CURRENT_TIMESTAMP, b DEFAULT (current_timestamp), c DEFAULT 'CURRENT_TIMESTAMP', e DEFAULT \"new\", g DEFAULT FALSE, h DEFAULT (0), i DEFAULT (date('now')))";
    assert_eq!(
        read(defaults, "column", "default"),
        "d.a CURRENT_TIMESTAMP; d.b CURRENT_TIMESTAMP; d.c 'CURRENT_TIMESTAMP'; d.e 'new'; d.g 0; d.h 0; d.i date('now')"
    );
    assert!(read(defaults, "table", "ddl").contains("i DEFAULT (date('now'))"));
}

const RICH: &str = "CREATE SCHEMA app; CREATE TYPE app.lvl AS ENUM ('low', 'high'); ALTER TYPE app.lvl ADD VALUE 'mid' BEFORE 'high';
    CREATE DOMAIN app.name AS varchar(9) CHECK (VALUE IN ('a', 'b'));
    CREATE TABLE app.t (id serial PRIMARY KEY, l app.lvl DEFAULT 'low', n app.name, tags text[] DEFAULT '{}', m int DEFAULT NULL,
        s varchar(9) CHECK (s IN ('a', 'b') AND m BETWEEN 1 AND 2 AND m <> 0), at timestamptz DEFAULT '2026-01-02 03:04:05+01',
        r tstzrange, EXCLUDE USING gist (r WITH &&), CHECK (at > '2020-01-01 00:00+00' AND extract(year FROM at AT TIME ZONE 'UTC') < 3000));
    CREATE INDEX ON app.t USING gin (to_tsvector('english', s)) WHERE s IN ('a', 'b');
    CREATE VIEW app.v AS SELECT id, (SELECT max(m) FROM app.t u WHERE u.id > t.id) FROM app.t WHERE s IN ('a', 'b') AND m BETWEEN 1 AND 2 AND m <> 0;
    CREATE TABLE app.u (z int[], a int CHECK (z[1] BETWEEN 1 AND 2 AND a > 0));
    CREATE VIEW app.x AS SELECT count(*) FILTER (WHERE s IN ('a', 'b')) OVER (PARTITION BY s IN ('a', 'b') ORDER BY id) AS n FROM app.t;
    CREATE VIEW app.w AS SELECT a.id FROM app.t a JOIN app.t b ON a.s IN ('a', 'b')";

#[test]
fn postgres_exports_the_same_bytes_under_any_settings_and_after_a_restore() {
    let db = Db::new(Engine::Postgres);
    let copy = Db::new(Engine::Postgres);
    db.connect_as("postgres").exec("CREATE EXTENSION pg_buffercache");
    let mut conn = db.with(RICH);
    let export = conn.text("SELECT canary_catalog_export()");
    assert!(!export.contains("unparsed"), "{export}");
    assert!(!export.contains("buffercache"), "{export}");
    assert!(!export.contains("canary"), "{export}");
    assert_eq!(entries(&mut conn, "type", "labels"), r#"app.lvl ["low","mid","high"]; app.name []"#);
    assert_eq!(
        entries(&mut conn, "view", "definition").split("; ").next(),
        Some(
            "app.v select id, (select max(u.m) max from app.t u where u.id > t.id) max from app.t where CAST(s AS text) IN ('a', 'b') AND m >= 1 AND m <= 2 AND m <> 0"
        )
    );
    conn.exec("SET search_path = app, public; SET timezone = 'Asia/Tokyo'; SET datestyle = German; SET quote_all_identifiers = on");
    assert_eq!(conn.text("SELECT canary_catalog_export(); SHOW timezone"), format!("{export}, Asia/Tokyo"));
    db.dump_into(&copy);
    assert_eq!(copy.connect().differences(&export.parse().unwrap()), [""; 0]);
    assert_eq!(copy.connect().text("SELECT canary_catalog_export()"), export);
    // Every supported version of the server must give these bytes.
    let hash = pick(&export.parse().unwrap(), "artifacts.tables.0.ddl_sha256.postgres");
    assert_eq!(hash, "3a2a35fdb3201af4599d35b445c9dcc399dd6300c71502e0152850b0a7d102d4");
}

#[test]
fn what_an_engine_really_enforces_is_compared_with_the_other() {
    let lite = Db::new(Engine::Sqlite);
    let db = Db::new(Engine::Postgres);
    let shared = "CREATE TABLE p (id INTEGER PRIMARY KEY, v VARCHAR(9), CHECK (CASE WHEN id > 0 THEN v ELSE 'x' END <> ''))";
    let mut lite = lite.with(&format!("{shared}; CREATE TABLE t (a INTEGER, b INTEGER REFERENCES p)"));
    let mut conn = db.with(&format!(
        "{shared}; CREATE DOMAIN k AS int NOT NULL DEFAULT 5; CREATE DOMAIN l AS k; CREATE TABLE t (a l, b int REFERENCES p)"
    ));
    db.connect_as("postgres").exec("ALTER TABLE t DISABLE TRIGGER ALL");
    assert_eq!(
        conn.differences(&lite.export()),
        [
            "column t.a changed default null 5",
            "column t.a changed nullable true false",
            "foreign_key t(b) -> p changed enabled true false"
        ]
    );
    conn.exec(r#"ALTER TABLE t ADD "A" int, ADD c int; CREATE INDEX ON t (c)"#);
    let differences = lite.differences(&conn.export());
    assert!(
        ["column t.a missing", "index t(c) missing"].iter().all(|one| differences.contains(&one.to_string())),
        "{differences:?}"
    );
}

#[test]
fn options_choose_schemas_and_leave_tables_out() {
    let lite = Db::new(Engine::Sqlite);
    let db = Db::new(Engine::Postgres);
    let declared =
        lite.with("CREATE TABLE t (a INTEGER PRIMARY KEY, b INTEGER REFERENCES t)").export().to_string();
    let mut conn = db.with("CREATE SCHEMA app; CREATE TABLE app.t (a int PRIMARY KEY, b int REFERENCES app.t); CREATE TABLE app.log (); CREATE TABLE public.u ()");
    let mut keys = |options: Json| {
        conn.try_rows(&format!("SELECT key || ',' FROM canary_attest('{declared}', '{options}')"))
            .map(|rows| rows.concat().join(" "))
    };
    assert_eq!(keys(json!({})).unwrap(), "app.log, app.t, t, u,");
    assert_eq!(keys(json!({ "default_schema": "app" })).unwrap(), "log, public.u,");
    assert_eq!(keys(json!({ "default_schema": "app", "schemas": ["app"], "exclude": ["log"] })).unwrap(), "");
    assert!(keys(json!({ "schemas": ["ap"] })).unwrap_err().message.contains("did you mean \"app\""));
}

#[test]
fn attestation_works_on_a_standby() {
    let cluster = Cluster::start("");
    let db = Db::create(&cluster);
    let declared = db.with(RICH).export();
    assert_eq!(Db::existing(&cluster.standby(), &db.name).connect().differences(&declared), [""; 0]);
}
