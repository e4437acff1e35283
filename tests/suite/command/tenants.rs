//! `--each-db` and `--each-schema`.

use canary_tests::{Conn, Db, Engine, Ran, Running, Webhook, assert_fields, eventually, on_a_terminal};

canary_tests::on_every_engine!(
    each_tenant_has_its_own_row_state_and_alerts,
    a_tenant_that_hangs_stops_no_other,
    each_tenant_is_migrated_and_attested_by_itself,
    a_watcher_takes_on_new_tenants,
    no_match_is_no_pass,
);

const PACK: &str = "name = 'p'\n[[check]]\nid = 'T'\nquery = 'SELECT id FROM bad'";

/// Files or schemas whose names begin with `t_`.
struct Tenants<'a>(&'a Db);

impl Tenants<'_> {
    fn add(&self, name: &str, sql: &str) -> Conn {
        let mut conn = if self.0.is_sqlite() {
            Conn::sqlite(self.0.beside(name).to_str().unwrap(), Default::default())
        } else {
            self.0.with(&format!("CREATE SCHEMA IF NOT EXISTS \"{name}\"; SET search_path = \"{name}\""))
        };
        conn.exec(self.0.pick("PRAGMA journal_mode = WAL", ""));
        conn.exec(sql);
        conn
    }

    fn args<'a>(&self, args: &[&'a str]) -> Vec<&'a str> {
        self.0.write("p.toml", PACK);
        [args, &[self.0.pick("--each-db=t_*", "--each-schema=t_*")]].concat()
    }

    fn canary(&self, args: &[&str]) -> Ran {
        self.0.canary(&self.args(args))
    }
}

fn statuses(ran: &Ran) -> String {
    let json = ran.json();
    let rows = json["databases"].as_array().unwrap().iter().map(|row| canary_tests::pick(row, "name status"));
    rows.collect::<Vec<_>>().join(", ")
}

fn each_tenant_has_its_own_row_state_and_alerts(db: &Db) {
    let tenants = Tenants(db);
    // An empty table of the same name, which must stand in for nobody's.
    let mut main = db.with("CREATE TABLE bad (id INTEGER)");
    let _open = tenants.add("t_b", "CREATE TABLE bad (id INTEGER); INSERT INTO bad VALUES (1)");
    tenants.add("t_a", "CREATE TABLE bad (id INTEGER); INSERT INTO bad VALUES (1)");
    tenants.add("t_C d", "CREATE TABLE other (id INTEGER)");
    tenants.canary(&["install", "p.toml"]).gave(0, "3 databases: 3 installed");
    db.canary(&["accept", "T", "--why=old", db.pick("--each-db=t_a", "--each-schema=t_a")])
        .gave(0, "accepted 1");

    let hook = Webhook::answering(&[]);
    let expected = "t_C d blind, t_a pass, t_b fail";
    assert_eq!(statuses(&tenants.canary(&["check", "--format=json"]).gave(4, "")), expected);
    assert_eq!(
        statuses(&tenants.canary(&["run", "--format=json", "--webhook", &hook.url]).gave(4, "")),
        expected
    );
    assert_eq!(statuses(&tenants.canary(&["status", "--format=json"]).gave(4, "")), expected);
    assert_eq!(hook.posts().len(), 1);
    assert_fields!(hook.posts()[0].body, { "tenant": "t_b", "kind": "fired" });
    assert_eq!(main.text("SELECT count(*) FROM canary_invariants"), "0");

    let metrics = tenants.canary(&["check", "--format=prometheus"]).gave(4, r#"tenant="t_b"} 1"#).out;
    assert_eq!(metrics.matches("# TYPE canary_up").count(), 1);
    tenants
        .canary(&["check", "--format=junit"])
        .gave(4, r#"<testsuite name="canary.t_b" tests="1" failures="1""#);
    tenants.canary(&["findings", "T", "--format=csv"]).gave(4, "t_b,1,major");
    tenants.canary(&["check", "--tag=none"]).gave(2, "no check has the tag");

    tenants.canary(&["accept", "--pack=p.toml", "--baseline=known"]).gave(3, "");
    tenants.add("t_e", "CREATE TABLE bad (id INTEGER); INSERT INTO bad VALUES (1)");
    let ran = tenants.canary(&["check", "--pack=p.toml", "--baseline=known", "--format=json"]);
    assert_eq!(statuses(&ran), "t_C d blind, t_a pass, t_b pass, t_e fail");
}

fn a_tenant_that_hangs_stops_no_other(db: &Db) {
    let tenants = Tenants(db);
    tenants.add("t_a", "CREATE VIEW bad AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n) SELECT id FROM n WHERE id = 0");
    tenants.add("t_b", "CREATE TABLE bad (id INTEGER)");
    let ran = tenants.canary(&["check", "--pack=p.toml", "--tenant-timeout=3s", "--format=json"]).gave(3, "");
    assert_eq!(statuses(&ran), "t_a error, t_b pass");
}

fn each_tenant_is_migrated_and_attested_by_itself(db: &Db) {
    let tenants = Tenants(db);
    let mut main = db.with("CREATE TABLE bad (id INTEGER)");
    let mut a = tenants.add("t_a", "CREATE TABLE bad (id INTEGER)");
    let mut b = tenants.add("t_b", "CREATE TABLE bad (id INTEGER)");
    tenants.add("t_c", "CREATE TABLE other (id INTEGER)");
    db.write(
        "up.sql",
        "ALTER TABLE bad ADD COLUMN note TEXT;\n-- canary:once seed\nINSERT INTO bad (id) VALUES (1);",
    );
    let migrated = tenants.canary(&["migrate", "up.sql", "--apply", "--format=json"]).gave(3, "");
    assert_eq!(statuses(&migrated), "t_a applied, t_b applied, t_c error");
    assert_eq!(
        statuses(&tenants.canary(&["migrate", "up.sql", "--format=json"])).matches("up_to_date").count(),
        2
    );
    assert_eq!([&mut a, &mut b, &mut main].map(|conn| conn.text("SELECT id FROM bad")), ["1", "1", ""]);
    main.fails("SELECT note FROM bad");

    main.exec("ALTER TABLE bad ADD COLUMN note TEXT");
    db.write(
        "schema.json",
        main.call("canary_catalog_export", &[db.pick("{}", r#"{"schemas": ["public"]}"#)]).to_string(),
    );
    let attested = tenants.canary(&["attest", "--compare=schema.json"]).gave(4, "");
    assert_eq!(statuses(&attested), "t_a equal, t_b equal, t_c different");
}

fn a_watcher_takes_on_new_tenants(db: &Db) {
    let tenants = Tenants(db);
    tenants.add("t_a", "CREATE TABLE bad (id INTEGER)");
    let hook = Webhook::answering(&[]);
    let args =
        tenants.args(&["watch", "--pack=p.toml", "--every=100ms", "--state=kept", "--webhook", &hook.url]);
    let mut watcher = Running::start(&mut db.command(&args), db.beside("log"));
    watcher.says("t_a: 1 pass", 2);
    tenants.add("t_b", "CREATE TABLE bad AS SELECT 1 AS id");
    eventually("the new tenant alerts", || hook.posts().iter().any(|post| post.body["tenant"] == "t_b"));
    watcher.says("t_b: 1 fail", 3);
    assert_eq!(watcher.terminate(), Some(0));
    assert_eq!(hook.taken(), ["fired T"]);
}

fn no_match_is_no_pass(db: &Db) {
    let ran = Tenants(db).canary(&["check", "--pack=p.toml", "--format=json"]).gave(3, "matches no database");
    assert_fields!(ran.json(), { "status": "error", "databases": [] });
}

#[test]
fn a_tenant_finds_functions_along_the_usual_path() {
    let db = Db::new(Engine::Plain);
    db.with("CREATE FUNCTION twice(int) RETURNS int RETURN 2 * $1; CREATE TABLE bad (id int)");
    let mut tenant = Tenants(&db).add("t_a", "");
    db.write("up.sql", "CREATE TABLE bad (id int CHECK (twice(id) < 9)); INSERT INTO bad VALUES (2)");
    Tenants(&db).canary(&["migrate", "up.sql", "--apply", "--unprobed=once"]).gave(0, "applied");
    assert_eq!(tenant.text("SELECT id FROM bad"), "2");
    db.write("q.toml", PACK.replace("bad", "bad WHERE twice(id) = 4"));
    Tenants(&db).canary(&["check", "--pack=q.toml"]).gave(4, "1 violation");
}

#[test]
fn a_list_may_mix_engines_and_a_bad_line_is_a_row_that_hides_its_text() {
    let [sqlite, postgres] = [Engine::Sqlite, Engine::Postgres].map(Db::new);
    sqlite.with("CREATE TABLE bad (id INTEGER)");
    postgres.with("CREATE TABLE bad (id INTEGER)");
    sqlite.write("p.toml", PACK);
    sqlite.write("junk.db", "This is no database, though it is long enough to have a header.".repeat(9));
    sqlite.write(
        "list",
        format!("# ours\r\napp.db\r\n\r\n {}\r\nmysql://me:secret@h/d\r\njunk.db\r\ngone.db", postgres.dsn()),
    );
    let ran =
        sqlite.canary(&["check", "--pack=p.toml", "--each-db=@list"]).gave(3, "5 databases: 3 error, 2 pass");
    assert!(ran.out.contains("line 5 of list"), "{ran:?}");
    assert!(!format!("{ran:?}").contains("secret"));
}

#[test]
fn a_terminal_gets_a_bar_and_a_collector_its_tenants_name() {
    let db = Db::new(Engine::Sqlite);
    Tenants(&db).add("t_a", "");
    Tenants(&db).add("t_b", "");
    db.write("p.toml", "name = 'p'\nfacts.me.columns.name = 'text'\n[[check]]\nid = 'T'\nneeds = 'me'\nquery = 'SELECT name FROM me'");
    let line = r#""$CANARY" check --pack p.toml --each-db 't_*' --fact 'me=echo name; echo is $CANARY_TENANT'; true"#;
    let shown = on_a_terminal(&db.beside(""), line);
    for expected in ["] 1/2", "is t_a", "is t_b"] {
        assert!(shown.contains(expected), "{shown}");
    }
}

#[test]
fn a_list_that_names_one_database_in_two_ways_drops_neither() {
    let db = Db::new(Engine::Postgres);
    db.with("CREATE TABLE bad (id INTEGER); CREATE SCHEMA other; CREATE TABLE other.bad AS SELECT 1 AS id");
    db.write("p.toml", PACK);
    db.write("list", format!("{0}&options=-csearch_path%3Dother\n{0}", db.dsn()));
    let ran = db.canary(&["check", "--pack=p.toml", "--each-db=@list"]);
    assert!(ran.out.contains("2 databases"), "{ran:?}");
    assert!(ran.out.contains("an earlier line also names"), "{ran:?}");
}
