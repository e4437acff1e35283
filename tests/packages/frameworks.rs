//! The real frameworks, with a Python and a Node from conda-forge that are newer than Debian's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use canary_tests::manual::{NEED_PACKAGES, Reader};
use canary_tests::{Db, Engine, Ran, output, root};

use crate::{in_folder, npm_package, wheel};

canary_tests::on_every_engine!(the_guides_work_as_written);

/// The folder of those programs. That Python has the wheel and the frameworks.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = root().join("target/runtimes");
    if !prefix.join("bin/node").exists() {
        let create =
            ["create", "--quiet", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"];
        output(Command::new("micromamba").args(create).arg(&prefix).args([
            "python=3.12",
            "pip",
            "nodejs=24",
        ]));
    }
    let pip = || {
        let mut pip = Command::new(prefix.join("bin/python"));
        pip.args(["-m", "pip", "install", "--quiet"]);
        pip
    };
    output(pip().arg("--requirement").arg(root().join("tests/packages/requirements.txt")));
    output(pip().arg("--force-reinstall").arg(wheel()));
    prefix.join("bin")
});

/// Django makes one for its tests.
fn let_app_create_databases() -> Db {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let db = Db::new(Engine::Postgres);
    db.connect_as("postgres").exec("ALTER ROLE app CREATEDB");
    db
}

fn the_guides_work_as_written(like: &Db) {
    let _server = let_app_create_databases();
    for page in NEED_PACKAGES {
        let db = Db::new(like.engine);
        if page.ends_with("node.md") {
            output(in_folder(&db, "npm").args(["install", "--prefix=.", "--offline"]).arg(npm_package()));
        }
        let mut reader = Reader::new(&db, &[&PROGRAMS]);
        reader.follow(Path::new(page));
        assert!(reader.steps > 0 || db.engine == Engine::Plain, "{page} has no example");
    }
}

#[test]
fn the_python_package_passes_its_own_tests() {
    let server = let_app_create_databases();
    let mut pytest = in_folder(&server, PROGRAMS.join("pytest"));
    pytest.args(["-q", "-p", "no:cacheprovider"]).arg(root().join("tests/packages/python"));
    println!("{}", output(pytest.env("CANARY_TEST_PGHOST", &server.cluster().dir)));
}

#[test]
fn node_sqlite_says_that_extensions_must_be_allowed() {
    let folder = Db::new(Engine::Sqlite);
    output(in_folder(&folder, "npm").args(["install", "--prefix=.", "--offline"]).arg(npm_package()));
    let script = "require('canary-sqlite').load(new (require('node:sqlite').DatabaseSync)(':memory:'))";
    Ran::of(in_folder(&folder, PROGRAMS.join("node")).args(["-e", script]))
        .gave(1, "{ allowExtension: true }");
}
