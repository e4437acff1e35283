//! A fresh database of either engine.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use canary_pg_client::{Connection, Patience, Settings};
use rusqlite::OpenFlags;
use tempfile::TempDir;

use crate::{Cluster, Conn, Json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Sqlite,
    Postgres,
    /// Postgres without the extension.
    Plain,
}

pub struct Db {
    pub engine: Engine,
    /// The file's path, or the database's name.
    pub name: String,
    cluster: Option<Arc<Cluster>>,
    dir: TempDir,
}

impl Db {
    /// A SQLite file in WAL mode, or a Postgres database that the ordinary role `app` owns.
    pub fn new(engine: Engine) -> Self {
        if engine == Engine::Postgres {
            return Self::create(&Cluster::shared());
        }
        if engine == Engine::Plain {
            return Self::create_plain(&Cluster::shared());
        }
        let dir = tempfile::tempdir().unwrap();
        let name = dir.path().canonicalize().unwrap().join("app.db").to_str().unwrap().into();
        let db = Self { engine, name, cluster: None, dir };
        db.connect().exec("PRAGMA journal_mode = WAL");
        db
    }

    pub fn create(cluster: &Arc<Cluster>) -> Self {
        Self::copy_of(cluster, "template1")
    }

    pub fn create_plain(cluster: &Arc<Cluster>) -> Self {
        Self { engine: Engine::Plain, ..Self::copy_of(cluster, "template0") }
    }

    /// A database of the same engine and server, into which this one can be restored.
    pub fn empty_sibling(&self) -> Self {
        match &self.cluster {
            Some(cluster) => Self { engine: self.engine, ..Self::copy_of(cluster, "template0") },
            None => Self::new(self.engine),
        }
    }

    fn copy_of(cluster: &Arc<Cluster>, template: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("db{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::existing(cluster, "postgres")
            .connect_as("postgres")
            .exec(&format!("CREATE DATABASE {name} OWNER app TEMPLATE {template}"));
        Self::existing(cluster, &name)
    }

    pub fn existing(cluster: &Arc<Cluster>, name: &str) -> Self {
        Self {
            engine: Engine::Postgres,
            name: name.into(),
            cluster: Some(cluster.clone()),
            dir: tempfile::tempdir().unwrap(),
        }
    }

    pub fn is_sqlite(&self) -> bool {
        self.engine == Engine::Sqlite
    }

    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        if self.is_sqlite() { sqlite } else { postgres }
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        self.cluster.as_ref().expect("a Postgres database")
    }

    /// A path in a folder of this database's own, which holds the SQLite file.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.beside(name), contents).unwrap();
    }

    pub fn dsn(&self) -> String {
        match &self.cluster {
            Some(cluster) => format!("postgres://app@/{}?host={}", self.name, cluster.dir.display()),
            None => self.name.clone(),
        }
    }

    /// The built command, in this database's folder and with this as its `DATABASE_URL`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = crate::canary(&self.beside(""), args);
        command.env("DATABASE_URL", self.dsn());
        command
    }

    pub fn canary(&self, args: &[&str]) -> crate::Ran {
        crate::Ran::of(&mut self.command(args))
    }

    /// SQLite gets no busy timeout, so a call that needs a held lock fails.
    pub fn connect(&self) -> Conn {
        if self.is_sqlite() { Conn::sqlite(&self.name, OpenFlags::default()) } else { self.connect_as("app") }
    }

    /// A connection that has not loaded canary, and whose calls the client doesn't answer.
    pub fn connect_bare(&self) -> Conn {
        if self.is_sqlite() {
            return Conn::Sqlite(rusqlite::Connection::open(&self.name).unwrap());
        }
        Conn::postgres(self.cluster().config(&self.name, "app"))
    }

    pub fn connect_as(&self, role: &str) -> Conn {
        if self.engine == Engine::Plain {
            return Conn::Plain(Box::new(self.plain_connection(role)));
        }
        Conn::postgres(self.cluster().config(&self.name, role))
    }

    pub fn plain_connection(&self, role: &str) -> Connection {
        let keywords =
            format!("host={} port=5432 dbname={} user='{role}'", self.cluster().dir.display(), self.name);
        let patience = Patience { limit: None, check: || Ok(()) };
        Connection::open(&Settings::from_keywords(&keywords).unwrap(), "canary_state", patience).unwrap()
    }

    pub fn connect_read_only(&self) -> Conn {
        if self.is_sqlite() {
            return Conn::sqlite(&self.name, OpenFlags::SQLITE_OPEN_READ_ONLY);
        }
        let mut conn = self.connect();
        conn.exec("SET default_transaction_read_only = on");
        conn
    }

    /// The engine's own command-line client, ready to run `sql` in a process of its own.
    pub fn shell(&self, sql: &str) -> Command {
        let mut command;
        if self.is_sqlite() {
            command = Command::new("sqlite3");
            command.args([
                "-bail",
                "-init",
                "/dev/null",
                &self.name,
                &format!(".load {}", crate::sqlite_library().display()),
            ]);
            // Recent SQLite reads the schema for its first SELECT. After that, all waiting is canary's own.
            command.args([".timeout 5000", "SELECT 1 WHERE 0", ".timeout 0", sql]);
        } else {
            command = self.cluster().command("psql");
            command.args(["-XqAt", "-U", "app", "-d", &self.name, "-c", sql]);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The JSON that `sql` gives in each of several processes, started together. None may fail.
    pub fn together(&self, processes: usize, sql: &str) -> Vec<Json> {
        if self.engine == Engine::Plain {
            return std::thread::scope(|scope| {
                let call = |mut conn: Conn| scope.spawn(move || conn.text(sql).parse().unwrap());
                let connections: Vec<_> = (0..processes).map(|_| self.connect()).collect();
                let calls: Vec<_> = connections.into_iter().map(call).collect();
                calls.into_iter().map(|call| call.join().unwrap()).collect()
            });
        }
        let mut commands: Vec<_> = (0..processes).map(|_| self.shell(sql)).collect();
        let children: Vec<_> = commands.iter_mut().map(|command| command.spawn().unwrap()).collect();
        let result = |child: Child| {
            let output = child.wait_with_output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            serde_json::from_slice(&output.stdout).unwrap()
        };
        children.into_iter().map(result).collect()
    }

    /// Dumps this database with its engine's own tool, and restores that into `target`.
    pub fn dump_into(&self, target: &Self) {
        if self.is_sqlite() {
            let arguments = ["-init", "/dev/null", &self.name, ".timeout 5000", ".dump"];
            return target.connect_bare().exec(&crate::output(Command::new("sqlite3").args(arguments)));
        }
        let file = format!("{}.dump", self.name);
        self.cluster().run("pg_dump", &["-Fc", "-f", &file, &self.name]);
        self.cluster().run("pg_restore", &["--exit-on-error", "-d", &target.name, &file]);
    }

    /// A connection that has run `sql`.
    pub fn with(&self, sql: &str) -> Conn {
        let mut conn = self.connect();
        conn.exec(sql);
        conn
    }

    /// On Postgres, commits `change` after `call` has taken its snapshot, and before it reads the table.
    pub fn racing<T: Send>(&self, change: &str, call: impl FnOnce() -> T + Send) -> T {
        let mut racer = self.with(&format!("BEGIN; {change}"));
        std::thread::scope(|scope| {
            let call = scope.spawn(call);
            crate::eventually("the call waits for the table", || racer.is_waited_for());
            racer.exec("COMMIT");
            call.join().unwrap()
        })
    }

    /// The fleet's tables, with the agents a1 and a2, and one queued execution for a1.
    pub fn fleet(&self) -> Conn {
        let mut conn = self.with(crate::FLEET_SCHEMA);
        conn.exec(
            "INSERT INTO agent_ownership (agent_name) VALUES ('a1'), ('a2');
             INSERT INTO schedule_executions (id, agent_name, status, started_at, queued_at, backlog_metadata)
             VALUES ('e1', 'a1', 'queued', '2026-01-01T00:00:00Z', '2026-01-01T00:00:00Z', '{}')",
        );
        conn
    }
}
