//! Postgres databases side by side, for comparing a migration with the bare script.

use canary_tests::{Conn, Db, Engine};

pub const SCHEMA: &str = "
    CREATE SCHEMA s; GRANT ALL ON SCHEMA public, s TO other;
    CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN code AS text CONSTRAINT short CHECK (VALUE < 'z');
    CREATE TABLE t (k int PRIMARY KEY, n text DEFAULT '1', v varchar(10), price numeric(8, 2), tags varchar[],
                    m text, at timestamp, c code, CONSTRAINT positive CHECK (k > 0));
    INSERT INTO t (k, price, m) VALUES (1, 1.25, 'ok');
    CREATE TABLE parent (a int); CREATE TABLE child () INHERITS (parent);
    CREATE TABLE whole (a int) PARTITION BY RANGE (a); CREATE TABLE piece (a int);
    CREATE INDEX whole_a ON ONLY whole (a);
    CREATE TABLE s.one (a int NOT NULL); CREATE TABLE s.two (a int); CREATE SEQUENCE s.q; CREATE SEQUENCE q;
    CREATE VIEW w AS SELECT k FROM t; CREATE MATERIALIZED VIEW mw AS SELECT k FROM t;
    CREATE FUNCTION s.f(a int, OUT b int) LANGUAGE sql AS 'SELECT 1';
    CREATE FUNCTION s.f(text) RETURNS int LANGUAGE sql AS 'SELECT 1';
    CREATE PROCEDURE s.p(a int) LANGUAGE sql AS 'SELECT 1';
    CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER g AFTER INSERT ON s.two EXECUTE FUNCTION g(); CREATE POLICY mine ON t USING (true)";

const WRITER: &str = "BEGIN; LOCK t, parent, whole, piece, s.one, s.two, w IN EXCLUSIVE MODE";

/// Databases that start alike. The extension migrates one and a client another, and the third gets each script bare.
pub struct Twins {
    pub migrated: Db,
    pub bare: Db,
    pub plain: Db,
    role: &'static str,
    pub conn: Conn,
}

impl Twins {
    pub fn new(role: &'static str) -> Self {
        let [migrated, bare] = [(); 2].map(|()| Db::new(Engine::Postgres));
        migrated.with(SCHEMA);
        bare.with(SCHEMA);
        let plain = Db::new(Engine::Plain);
        plain.with(SCHEMA);
        Self { conn: migrated.connect_as(role), migrated, bare, plain, role }
    }

    /// The script has work, ends as it does bare, and then has none.
    #[track_caller]
    pub fn apply(&mut self, script: &str) {
        assert_eq!(self.conn.probe(script), "needed", "{script}");
        assert_eq!(self.conn.apply(script), "applied", "{script}");
        assert_eq!(self.plain.connect_as(self.role).apply(script), "applied", "{script}");
        self.bare.connect_as(self.role).exec(script);
        let expected = dump(&self.bare);
        assert_eq!(dump(&self.migrated), expected, "{script}");
        assert_eq!(dump(&self.plain), expected, "{script}");
        self.finds_done(script);
    }

    #[track_caller]
    pub fn finds_done(&mut self, script: &str) {
        let mut writer = self.migrated.connect_as("postgres");
        writer.exec(&format!("{WRITER}; SELECT pg_advisory_xact_lock(109270114857593)"));
        // The last of these runs from the probes that an earlier one kept.
        for _ in 0..3 {
            assert_eq!(self.conn.apply(script), "up_to_date", "{script}");
        }
        writer.exec("ROLLBACK");
        assert_eq!(self.plain.connect_as(self.role).probe(script), "up_to_date", "{script}");
    }
}

/// Without comments, psql's commands and the extension.
pub fn dump(db: &Db) -> String {
    let text = db.cluster().run("pg_dump", &["-s", "-U", "postgres", "-N", "canary", &db.name]);
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with(['-', '\\']) && !line.contains("canary"));
    lines.collect::<Vec<_>>().join("\n")
}

/// Each script is an edit of those before it.
pub fn apply_in_turn(role: &'static str, scripts: &[&str]) -> Twins {
    let mut twins = Twins::new(role);
    for script in scripts {
        twins.apply(script);
    }
    twins
}
