//! Each package from `make dist`, and each from a git URL, installed outside the checkout and used
//! by real clients and frameworks. The git URL has what is committed.

mod frameworks;
mod installs;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use canary_tests::{Db, root};

/// The file in `dist` whose name begins and ends so.
fn artefact(beginning: &str, ending: &str) -> PathBuf {
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with(beginning) && name.ends_with(ending) && name.contains(env!("CARGO_PKG_VERSION"))
    };
    let mut files = fs::read_dir(root().join("dist")).unwrap().map(|entry| entry.unwrap().path());
    files.find(is_wanted).expect("run make dist")
}

fn wheel() -> PathBuf {
    artefact("canary_sqlite", ".whl")
}

fn npm_package() -> PathBuf {
    artefact("canary-sqlite", ".tgz")
}

/// Builds from source are unoptimized and share their dependencies, to be quick.
fn in_folder(db: &Db, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(db.beside("")).env_remove("CANARY_LIBRARY").env_remove("CANARY_COMMAND");
    command.env("CANARY_PROFILE", "dev").env("CARGO_TARGET_DIR", root().join("target/from-git"));
    command
}
