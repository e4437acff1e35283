//! The tutorial's commands give what it says they do.

use std::process::Command;

use canary_tests::{Db, Ran, root};

canary_tests::on_every_engine!(the_tutorial_works_as_written);

/// A block of TOML is saved under the name in its first line. In a console block, `$ ` starts a
/// command, and each other line must be in its output, up to any `…`.
fn the_tutorial_works_as_written(db: &Db) {
    let mut tutorial = std::fs::read_to_string(root().join("docs/tutorial.md")).unwrap();
    if !db.is_sqlite() {
        let psql = r#"psql -Xq -v ON_ERROR_STOP=1 "$DATABASE_URL""#;
        tutorial = tutorial
            .replace("sqlite3 shop.db <", &format!("{psql} <"))
            .replace("sqlite3 shop.db", &format!("{psql} -c"))
            .replace("SQLITE-01  pass    major     Rows break a foreign key  ", "PG-01 pass …")
            .replace("5 pass in", "7 pass in")
            .replace("/shop.db", &db.name);
    }
    std::os::unix::fs::symlink(root().join("sql"), db.beside("sql")).unwrap();
    let mut commands = 0;
    for (kind, block) in tutorial.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if kind == "toml" {
            db.write(block.lines().next().unwrap().trim_start_matches("# "), block);
        }
        for step in format!("\n{block}").split("\n$ ").skip(1).filter(|_| kind == "console") {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let mut shell = Command::new("sh");
            shell
                .args(["-c", line])
                .current_dir(db.beside(""))
                .env("HOME", db.beside(""))
                .env_remove("CANARY_WEBHOOK");
            shell
                .env("PATH", format!("{}:{}", root().join("dist").display(), env!("PATH")))
                .env("DATABASE_URL", db.pick("shop.db", &db.dsn()));
            let ran = Ran::of(&mut shell);
            let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            let printed = squeezed(&format!("{} {}", ran.out, ran.err));
            assert!(
                shown.lines().flat_map(|line| line.split('…')).all(|part| printed.contains(&squeezed(part))),
                "{line}: {ran:#?}"
            );
            assert!(ran.code == 0 || !shown.trim().is_empty(), "{line}: {ran:#?}");
            commands += 1;
        }
    }
    assert!(commands >= 10);
}
