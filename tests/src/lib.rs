//! Real SQLite and real Postgres with the built extensions loaded, and Postgres with none, behind one interface.
//! `make test` builds the extensions first. A missing engine or library panics; nothing is skipped.

mod cluster;
mod command;
mod connection;
mod database;
mod fields;
pub mod invariants;
pub mod manual;
mod pick;
mod plain;
mod postgres_rows;
mod usage;
mod webhook;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use command::{Ran, Running, canary, on_a_terminal, output};
pub use connection::{Conn, Failure, call, literal};
pub use database::{Db, Engine};
pub use fields::{ABSENT, assert_has_fields};
pub use pick::pick;
pub use serde_json::{Value as Json, json};
pub use usage::Usage;
pub use webhook::{Post, Webhook};

pub const FLEET_SCHEMA: &str = include_str!("../../sql/fleet-schema.sql");

/// Every call that works on both engines, one to a line, on an empty database.
pub const TOUR: &str = include_str!("../fixtures/tour.sql");

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Every file in a folder and in those below it, sorted. Given a file, just that.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.into()];
    }
    let entries = path.read_dir().unwrap();
    let mut files: Vec<_> = entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect();
    files.sort();
    files
}

pub fn sqlite_library() -> PathBuf {
    root().join("dist/canary").with_extension(std::env::consts::DLL_EXTENSION)
}

/// The file in `dist` whose name begins and ends so.
pub fn artefact(beginning: &str, ending: &str) -> PathBuf {
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with(beginning) && name.ends_with(ending) && name.contains(env!("CARGO_PKG_VERSION"))
    };
    let mut files = root().join("dist").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.find(is_wanted).expect("run make dist")
}

pub fn wheel() -> PathBuf {
    artefact("canary_sqlite", ".whl")
}

/// The number in this variable of the environment, if it is set.
pub fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Waits for something that another process or thread is about to do.
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(150), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Makes two tests out of each function that takes a fresh Postgres database: with the extension, and without.
#[macro_export]
macro_rules! on_postgres {
    ($($test:ident),* $(,)?) => {
        $crate::on_every_engine!(@on with_extension Postgres $($test)*);
        $crate::on_every_engine!(@on without_extension Plain $($test)*);
    };
}

/// Makes a test for each engine out of each function that takes a fresh database. Those after
/// `not_plain:` can't apply to Postgres without the extension; docs/internals/testing.md says why.
#[macro_export]
macro_rules! on_every_engine {
    ($($test:ident),* $(,)? $(; not_plain: $($other:ident),* $(,)?)?) => {
        $crate::on_every_engine!(@on on_sqlite Sqlite $($test)* $($($other)*)?);
        $crate::on_every_engine!(@on on_postgres Postgres $($test)* $($($other)*)?);
        $crate::on_every_engine!(@on on_plain Plain $($test)*);
    };
    (@on $module:ident $engine:ident $($test:ident)*) => {
        mod $module {
            $(#[test] fn $test() { super::$test(&$crate::Db::new($crate::Engine::$engine)) })*
        }
    };
}
