//! Each package from `make dist`, and each from a git URL, installed outside the checkout and used
//! by a real client. The git URL has what is committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use canary_tests::{Cluster, Db, Engine, output, root};

fn artefact(ending: &str) -> PathBuf {
    let mut files = fs::read_dir(root().join("dist")).unwrap().map(|entry| entry.unwrap().path());
    let name = |path: &Path| path.to_string_lossy().into_owned();
    files
        .find(|path| name(path).ends_with(ending) && name(path).contains(env!("CARGO_PKG_VERSION")))
        .expect("run make dist")
}

fn git_url() -> String {
    format!("file://{}", root().display())
}

/// Builds from source are unoptimized and share their dependencies, to be quick.
fn in_folder(db: &Db, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(db.beside("")).env_remove("CANARY_LIBRARY").env("CANARY_PROFILE", "dev");
    command.env("CARGO_TARGET_DIR", root().join("target/from-git"));
    command
}

fn fleet(engine: Engine) -> Db {
    let db = Db::new(engine);
    db.fleet();
    db
}

#[test]
fn the_wheel_works_with_sqlite3_and_sqlalchemy() {
    for source in [artefact(".whl").display().to_string(), format!("git+{}", git_url())] {
        let (db, postgres) = (fleet(Engine::Sqlite), fleet(Engine::Postgres));
        output(in_folder(&db, "/usr/bin/python3").args(["-m", "venv", "--system-site-packages", "venv"]));
        output(in_folder(&db, db.beside("venv/bin/pip")).args(["install", "--no-cache-dir", &source]));
        db.write("client.py", include_str!("client.py"));
        let url = postgres.dsn().replace("postgres:", "postgresql:");
        assert_eq!(output(in_folder(&db, db.beside("venv/bin/python")).args(["client.py", &url])), "done");
    }
}

#[test]
fn the_npm_package_works_with_better_sqlite3() {
    let db = fleet(Engine::Sqlite);
    db.write("package.json", r#"{"private": true, "allowScripts": {"better-sqlite3": true}}"#);
    db.write("client.mjs", include_str!("client.mjs"));
    let npm =
        |args: &[&str]| output(in_folder(&db, "npm").args(args).env("CFLAGS", "-O0").env("CXXFLAGS", "-O0"));
    // Unless it is told where Node's own headers are, node-gyp downloads them.
    let prefix = output(in_folder(&db, "node").args(["-p", "path.resolve(process.execPath, '../..')"]));
    let nodedir = format!("--nodedir={prefix}");
    let mut install = vec!["install", "--build-from-source", "better-sqlite3@12"];
    if Path::new(&prefix).join("include/node/node.h").exists() {
        install.push(&nodedir);
    }
    npm(&install);
    for source in [artefact(".tgz").display().to_string(), format!("git+{}", git_url())] {
        npm(&["install", &source]);
        assert_eq!(output(in_folder(&db, "node").arg("client.mjs")), "done");
        npm(&["uninstall", "canary-sqlite"]);
    }
}

#[test]
fn the_command_works_when_copied_and_from_cargo_install() {
    let db = fleet(Engine::Sqlite);
    output(in_folder(&db, "cp").arg(root().join("dist/canary")).arg("copied"));
    output(in_folder(&db, "cargo").args([
        "install",
        "--locked",
        "--debug",
        "--root",
        ".",
        "--git",
        &git_url(),
        "canary-cli",
    ]));
    for program in ["copied", "bin/canary"] {
        assert!(
            output(in_folder(&db, db.beside(program)).args(["check", "B-01", "--db", "app.db"]))
                .contains("1 pass")
        );
    }
}

#[test]
fn the_deb_works_with_psql() {
    let (scratch, major) = (Db::new(Engine::Sqlite), Cluster::major());
    let deb = artefact(".deb");
    assert!(
        output(Command::new("dpkg-deb").arg("--field").arg(&deb))
            .contains(&format!("Depends: postgresql-{major},"))
    );
    output(in_folder(&scratch, "dpkg-deb").arg("--extract").arg(&deb).arg("."));
    let files = scratch.beside(&format!("usr/share/postgresql/{major}/extension"));
    fs::rename(scratch.beside(&format!("usr/lib/postgresql/{major}/lib/canary.so")), files.join("canary.so"))
        .unwrap();
    let db = Db::create(&Cluster::with_files(&files, ""));
    db.fleet();
    assert_eq!(output(&mut db.shell("SELECT canary_check('B-01') ->> 'status'")), "pass");
}
