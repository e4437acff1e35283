//! Each package from `make dist`, and each from a git URL, installed outside the checkout and used
//! by real clients and frameworks. The git URL has what is committed.

mod frameworks;
mod installs;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use canary_tests::{Db, artefact, root, wheel};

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
