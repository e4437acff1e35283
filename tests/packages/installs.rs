//! What each install gives a user who isn't root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Once;

use canary_tests::{Cluster, Db, Engine, Ran, output, root};

use crate::{artefact, in_folder, npm_package, wheel};

/// Those who build from it start with the dependencies that the checkout has built. They can't share its
/// folder, since cargo would take their crates for the checkout's own.
fn git_url() -> String {
    static SEEDED: Once = Once::new();
    SEEDED.call_once(|| {
        let (built, copy) = (root().join("target/debug"), root().join("target/from-git/debug"));
        if built.exists() && !copy.exists() {
            fs::create_dir_all(&copy).unwrap();
            let parts = [".fingerprint", "build", "deps"].map(|part| built.join(part));
            output(Command::new("cp").arg("-a").args(parts).arg(&copy));
        }
    });
    format!("file://{}", root().display())
}

fn fleet(engine: Engine) -> Db {
    let db = Db::new(engine);
    db.fleet();
    db
}

/// A fleet on SQLite, whose folder any user may write to.
fn home() -> Db {
    let db = fleet(Engine::Sqlite);
    fs::set_permissions(db.beside(""), fs::Permissions::from_mode(0o777)).unwrap();
    db
}

fn as_user(home: &Db, program: impl AsRef<Path>) -> Command {
    let mut command = Cluster::command_in(&home.beside(""), program.as_ref());
    command.env_remove("LD_LIBRARY_PATH").env_remove("PGUSER").env_remove("PGHOST");
    command.env("HOME", home.beside("")).env("PATH", std::env::var_os("PATH").unwrap());
    command
}

/// The user may not be able to read the checkout.
fn download(home: &Db, file: &Path) -> String {
    let name = file.file_name().unwrap().to_str().unwrap();
    fs::copy(file, home.beside(name)).unwrap();
    format!("./{name}")
}

/// On SQLite, and on Postgres without the extension. `canary` is the program, with any first arguments.
fn assert_first_check(home: &Db, canary: &[&str]) {
    let table = "CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (-1)";
    home.write("first.toml", "name = 'first'\n[[check]]\nid = 'positive'\ntable = 't'\nholds = 'n > 0'");
    output(as_user(home, "sqlite3").args(["first.db", "DROP TABLE IF EXISTS t", table]));
    let postgres = Db::new(Engine::Plain);
    postgres.with(table);
    for dsn in ["first.db", &postgres.dsn()] {
        let run = |args: &[&str]| {
            Ran::of(as_user(home, canary[0]).args(&canary[1..]).args(args).env("DATABASE_URL", dsn))
        };
        run(&["install", "first.toml"]).gave(0, "1 check");
        run(&["check"]).gave(4, "1 violation");
    }
}

fn assert_python_client_works(home: &Db) {
    home.write("client.py", include_str!("client.py"));
    let postgres = fleet(Engine::Postgres);
    let url = postgres.dsn().replace("postgres:", "postgresql:");
    assert_eq!(output(in_folder(home, home.beside("venv/bin/python")).args(["client.py", &url])), "done");
    assert_first_check(home, &["venv/bin/canary"]);
}

const VENV: [&str; 4] = ["-m", "venv", "--system-site-packages", "venv"];

#[test]
fn the_wheel_brings_the_library_and_the_command() {
    let home = home();
    output(as_user(&home, "/usr/bin/python3").args(VENV));
    output(as_user(&home, "venv/bin/pip").args(["install", "--no-index", &download(&home, &wheel())]));
    assert_python_client_works(&home);
}

#[test]
fn auditwheel_agrees_with_the_wheels_tag() {
    let name = wheel().file_stem().unwrap().to_str().unwrap().to_owned();
    let tag = name.rsplit('-').next().unwrap();
    assert!(tag.starts_with("manylinux_"), "{name}");
    let shown = output(Command::new(root().join("target/venv/bin/auditwheel")).arg("show").arg(wheel()));
    let shown = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(shown.contains(&format!("is consistent with the following platform tag: \"{tag}\"")), "{shown}");
}

#[test]
fn pip_builds_the_same_from_git() {
    let home = home();
    output(in_folder(&home, "/usr/bin/python3").args(VENV));
    output(in_folder(&home, home.beside("venv/bin/pip")).args([
        "install",
        "--no-cache-dir",
        &format!("git+{}", git_url()),
    ]));
    assert_python_client_works(&home);
}

const NPX: [&str; 4] = ["npx", "--offline", "--no-install", "canary"];

#[test]
fn the_npm_package_brings_the_command() {
    let home = home();
    output(as_user(&home, "npm").args([
        "install",
        "--prefix=.",
        "--offline",
        &download(&home, &npm_package()),
    ]));
    assert_first_check(&home, &NPX);
}

#[test]
fn the_npm_package_works_with_better_sqlite3_also_from_git() {
    let home = home();
    home.write("package.json", r#"{"private": true, "allowScripts": {"better-sqlite3": true}}"#);
    home.write("client.mjs", include_str!("client.mjs"));
    let npm = |args: &[&str]| {
        output(in_folder(&home, "npm").args(args).env("CFLAGS", "-O0").env("CXXFLAGS", "-O0"))
    };
    // Unless it is told where Node's own headers are, node-gyp downloads them.
    let prefix = output(in_folder(&home, "node").args(["-p", "path.resolve(process.execPath, '../..')"]));
    let nodedir = format!("--nodedir={prefix}");
    let mut install = vec!["install", "--build-from-source", "better-sqlite3@12"];
    if Path::new(&prefix).join("include/node/node.h").exists() {
        install.push(&nodedir);
    }
    npm(&install);
    for source in [npm_package().display().to_string(), format!("git+{}", git_url())] {
        npm(&["install", &source]);
        assert_eq!(output(in_folder(&home, "node").arg("client.mjs")), "done");
        assert_first_check(&home, &NPX);
        npm(&["uninstall", "canary-sqlite"]);
    }
}

#[test]
fn cargo_installs_the_command_from_git() {
    let home = home();
    output(in_folder(&home, "cargo").args([
        "install",
        "--locked",
        "--debug",
        "--root",
        ".",
        "--git",
        &git_url(),
        "canary-cli",
    ]));
    assert_first_check(&home, &["bin/canary"]);
}

#[test]
fn the_commands_deb_has_completions_man_pages_and_a_unit() {
    let home = home();
    output(as_user(&home, "dpkg-deb").args([
        "--extract",
        &download(&home, &artefact("canary_", ".deb")),
        "files",
    ]));
    assert_first_check(&home, &["files/usr/bin/canary"]);

    let manual = output(as_user(&home, "man").args(["--manpath=files/usr/share/man", "canary-watch"]));
    assert!(manual.contains("--every"), "{manual}");
    let complete = "source files/usr/share/bash-completion/completions/canary
                    COMP_WORDS=(canary sus) COMP_CWORD=1; _canary canary sus canary; echo $COMPREPLY";
    assert_eq!(output(as_user(&home, "bash").args(["-c", complete])), "suspend");
    for script in ["zsh/vendor-completions/_canary", "fish/vendor_completions.d/canary.fish"] {
        assert!(fs::read_to_string(home.beside("files/usr/share").join(script)).unwrap().contains("suspend"));
    }
    let unit = fs::read_to_string(home.beside("files/usr/lib/systemd/system/canary.service")).unwrap();
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/")).unwrap();
    Ran::of(as_user(&home, "sh").args(["-c", &format!("files/{start}")])).gave(2, "DATABASE_URL");
}

#[test]
fn the_extensions_deb_works_with_psql() {
    let (scratch, major) = (Db::new(Engine::Sqlite), Cluster::major());
    let deb = artefact(&format!("postgresql-{major}"), ".deb");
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
