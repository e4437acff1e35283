//! A private Postgres cluster on a Unix socket, with the built extension and no other copy of it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};

use crate::output;

pub struct Cluster {
    /// Holds the socket, the data, the log and the relocated installation.
    pub dir: PathBuf,
    /// Stops the server and removes `dir` when its input closes, even if this process is killed.
    janitor: Child,
}

fn pg_config(option: &str) -> String {
    output(Command::new(std::env::var("PG_CONFIG").unwrap_or("pg_config".into())).arg(option))
}

/// Postgres refuses to run as root.
fn unprivileged() -> Option<(u32, u32)> {
    let id = |args: &[&str]| output(Command::new("id").args(args)).parse::<u32>().unwrap();
    (id(&["-u"]) == 0).then(|| (id(&["-u", "nobody"]), id(&["-g", "nobody"])))
}

fn link_all(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if !entry.file_name().to_string_lossy().starts_with("canary") && !to.join(entry.file_name()).exists()
        {
            symlink(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

impl Cluster {
    /// The cluster that most tests share, each in a database of its own.
    pub fn shared() -> Arc<Self> {
        static SHARED: OnceLock<Arc<Cluster>> = OnceLock::new();
        // The statistics of all those databases grow to tens of megabytes. Without this, a backend maps them
        // as it goes, and they take the room of a test that has capped its memory.
        SHARED.get_or_init(|| Self::start("min_dynamic_shared_memory = 128MB")).clone()
    }

    /// A new cluster with `settings` added to its configuration.
    pub fn start(settings: &str) -> Arc<Self> {
        Self::with_files(&Self::built(), settings)
    }

    fn built() -> PathBuf {
        crate::root().join(format!("dist/postgres-{}", Self::major()))
    }

    /// The same, with the extension's files from this folder.
    pub fn with_files(files: &Path, settings: &str) -> Arc<Self> {
        let cluster = Self::empty(files);
        cluster.run(
            "initdb",
            &["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"],
        );
        cluster.boot(settings);
        let mut admin = cluster.config("template1", "postgres").connect(postgres::NoTls).unwrap();
        admin
            .batch_execute("CREATE EXTENSION canary; CREATE ROLE app LOGIN; CREATE ROLE other LOGIN")
            .unwrap();
        admin.close().unwrap();
        Arc::new(cluster)
    }

    /// A streaming standby of this cluster.
    pub fn standby(&self) -> Arc<Self> {
        let standby = Self::empty(&Self::built());
        let primary = self.dir.to_str().unwrap();
        standby.run(
            "pg_basebackup",
            &["-h", primary, "-U", "postgres", "-D", "data", "-R", "-c", "fast", "--no-sync"],
        );
        standby.boot("");
        Arc::new(standby)
    }

    /// Postgres finds its files relative to its binary, so a copy of that among links to the rest is
    /// an installation that we can add to.
    fn empty(built: &Path) -> Self {
        let dir = tempfile::Builder::new().prefix("canary-pg-").tempdir_in("/tmp").unwrap().keep();
        let moved = |option| dir.join("root").join(pg_config(option).trim_start_matches('/'));
        let bin = moved("--bindir");
        let lib = moved("--pkglibdir");
        let share = moved("--sharedir");
        fs::create_dir_all(&bin).unwrap();
        fs::copy(Path::new(&pg_config("--bindir")).join("postgres"), bin.join("postgres")).unwrap();
        link_all(&Path::new(&pg_config("--sharedir")).join("extension"), &share.join("extension"));
        link_all(pg_config("--sharedir").as_ref(), &share);
        link_all(pg_config("--pkglibdir").as_ref(), &lib);
        for file in fs::read_dir(built).unwrap_or_else(|_| panic!("{built:?} is missing: run make test")) {
            let file = file.unwrap();
            let folder = if file.file_name() == "canary.so" { lib.clone() } else { share.join("extension") };
            fs::copy(file.path(), folder.join(file.file_name())).unwrap();
        }
        symlink(bin.join("postgres"), dir.join("postgres")).unwrap();
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o700)).unwrap();
        if let Some((user, group)) = unprivileged() {
            output(Command::new("chown").args(["-hRP", &format!("{user}:{group}")]).arg(&dir));
        }
        let mut janitor = Self::command_in(&dir, "sh");
        let script = r#"read -r _; "$1/pg_ctl" stop -D "$2/data" -m immediate; rm -rf "$2" 2>/dev/null"#;
        janitor.args(["-c", script, "janitor", &pg_config("--bindir")]).arg(&dir).process_group(0);
        let janitor =
            janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Self { dir, janitor }
    }

    pub fn major() -> u32 {
        pg_config("--version").split([' ', '.']).nth(1).unwrap().parse().unwrap()
    }

    fn boot(&self, settings: &str) {
        let file = self.dir.join("data/postgresql.conf");
        let ours =
            format!("listen_addresses = ''\nunix_socket_directories = '{}'\nfsync = off", self.dir.display());
        fs::write(&file, format!("{}\n{ours}\n{settings}\n", fs::read_to_string(&file).unwrap())).unwrap();
        self.resume();
    }

    pub fn stop(&self, mode: &str) {
        self.run("pg_ctl", &["stop", "-w", "-D", "data", "-m", mode]);
    }

    /// Starts the server again after [`Self::stop`].
    pub fn resume(&self) {
        self.run(
            "pg_ctl",
            &["start", "-w", "-D", "data", "-l", "log", "-p", self.dir.join("postgres").to_str().unwrap()],
        );
    }

    /// A command that runs in `dir`, and never as root.
    pub fn command_in(dir: &Path, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(dir)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("PGHOST", dir)
            .env("PGUSER", "postgres");
        command.env("LD_LIBRARY_PATH", pg_config("--libdir"));
        if let Some((user, group)) = unprivileged() {
            command.uid(user).gid(group);
        }
        command
    }

    /// One of Postgres's programs, aimed at this cluster and run in its directory.
    pub fn command(&self, program: &str) -> Command {
        Self::command_in(&self.dir, Path::new(&pg_config("--bindir")).join(program))
    }

    pub fn run(&self, program: &str, args: &[&str]) -> String {
        output(self.command(program).args(args))
    }

    pub fn config(&self, database: &str, role: &str) -> postgres::Config {
        let mut config = postgres::Config::new();
        config.host_path(&self.dir).user(role).dbname(database);
        config
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.join("log")).unwrap()).into()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.janitor.stdin.take());
        let _ = self.janitor.wait();
    }
}
