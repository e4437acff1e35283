//! Runs the examples of a page of the manual, in order, in a fresh folder that has the tutorial's shop.
//! docs/internals/testing.md says how they are written.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::{Db, Engine, Ran, root, sqlite_library};

/// The tests of the packages follow these pages, and the suite all the others.
pub const NEED_PACKAGES: [&str; 5] = [
    "docs/guides/django.md",
    "docs/guides/node.md",
    "docs/guides/pytest.md",
    "docs/guides/python.md",
    "docs/guides/alembic.md",
];

const PSQL: &str = r#"psql -XqAt "$DATABASE_URL""#;
const APPENDING: &str = "At the end of ";

/// A fenced block of Markdown.
struct Block<'a> {
    /// The language, and then any other words of its first line.
    words: Vec<&'a str>,
    text: &'a str,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(words, text)| Block { words: words.split_whitespace().collect(), text }).collect()
}

impl Block<'_> {
    fn is_for(&self, engine: Engine) -> bool {
        let has = |word| self.words.contains(&word);
        let needs_extension = has("extension") || (has("sql") && self.file().is_none());
        let other = if engine == Engine::Sqlite { "postgres" } else { "sqlite" };
        let is_left_out = has("no-run") || has(other) || (needs_extension && engine == Engine::Plain);
        !is_left_out
    }

    /// Where it is to be saved, perhaps after [`APPENDING`].
    fn file(&self) -> Option<&str> {
        let in_fence = self.words.iter().find_map(|word| word.strip_prefix("file="));
        let (mark, comment) = self.text.lines().next()?.split_once(' ')?;
        let name = comment.strip_prefix(APPENDING).unwrap_or(comment);
        let is_a_name =
            !name.contains(' ') && Path::new(name).extension().is_some_and(|ending| !ending.is_empty());
        in_fence.or(Some(comment).filter(|_| is_a_name && ["#", "--", "//"].contains(&mark)))
    }
}

pub struct Reader<'a> {
    db: &'a Db,
    /// The value of `PATH`.
    programs: OsString,
    /// How many commands and blocks of SQL it has run.
    pub steps: usize,
}

impl<'a> Reader<'a> {
    /// `programs` are searched before the usual folders.
    pub fn new(db: &'a Db, programs: &[&Path]) -> Self {
        let usual = std::env::var_os("PATH").unwrap();
        let programs =
            programs.iter().map(|folder| folder.to_path_buf()).chain(std::env::split_paths(&usual));
        std::os::unix::fs::symlink(root().join("sql"), db.beside("sql")).unwrap();
        std::os::unix::fs::symlink(root().join("dist"), db.beside("dist")).unwrap();
        Self { db, programs: std::env::join_paths(programs).unwrap(), steps: 0 }
    }

    /// `page` is a path in the repository.
    pub fn follow(&mut self, page: &Path) {
        const LOAD_SHOP: &str = "sqlite3 shop.db < sql/demo/shop.sql";
        let text = fs::read_to_string(root().join(page)).unwrap();
        if !text.contains(LOAD_SHOP) {
            assert_eq!(self.shell(LOAD_SHOP).err, "");
        }
        for block in blocks(&text).iter().filter(|block| block.is_for(self.db.engine)) {
            match (block.file(), block.words.first()) {
                (Some(name), _) => self.save(name, block.text),
                (None, Some(&"console")) => self.console(page, block.text),
                (None, Some(&"sql")) => self.sql(page, block.text),
                (None, Some(&"toml")) => {
                    panic!("{page:?}: name its file, or mark it no-run:\n{}", block.text)
                }
                _ => {}
            }
        }
    }

    fn save(&self, name: &str, text: &str) {
        let appended = name.strip_prefix(APPENDING);
        let path = self.db.beside(appended.unwrap_or(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let file =
            if appended.is_some() { File::options().append(true).open(path) } else { File::create(path) };
        file.and_then(|mut file| file.write_all(text.as_bytes())).unwrap();
    }

    fn shell(&self, line: &str) -> Ran {
        let db = self.db;
        let for_postgres = line
            .replace("sqlite3 shop.db <", &format!("{PSQL} <"))
            .replace("sqlite3 shop.db", &format!("{PSQL} -c"));
        let mut shell = Command::new("bash");
        shell.args(["-c", db.pick(line, &for_postgres)]).current_dir(db.beside("")).env_clear();
        shell.env("PATH", &self.programs).env("HOME", db.beside("")).env("LANG", "C.UTF-8");
        shell.envs(std::env::var_os("LD_LIBRARY_PATH").map(|folders| ("LD_LIBRARY_PATH", folders)));
        shell
            .env("DATABASE_URL", db.pick("sqlite:///shop.db", &db.dsn().replace("postgres:", "postgresql:")));
        Ran::of(&mut shell)
    }

    fn console(&mut self, page: &Path, text: &str) {
        for step in format!("\n{text}").split("\n$ ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let ran = self.shell(line);
            assert_shows(page, line, &ran, shown.lines());
            assert!(ran.code == 0 || !shown.trim().is_empty(), "{page:?}: {line}: {ran:#?}");
            self.steps += 1;
        }
    }

    fn sql(&mut self, page: &Path, text: &str) {
        self.db.write(".example.sql", text);
        let sqlite = format!("sqlite3 -init /dev/null -cmd '.load {}' shop.db", sqlite_library().display());
        let ran = self.shell(&format!("{} < .example.sql", self.db.pick(&*sqlite, PSQL)));
        let shown: Vec<_> = text.lines().filter_map(|line| Some(line.split_once("--> ")?.1)).collect();
        assert_shows(page, text, &ran, shown.iter().map(|line| line.trim_start_matches("ERROR:")));
        let errors = ran
            .err
            .lines()
            .filter(|line| {
                ["ERROR:", "rror near line", "rror: near line"].iter().any(|words| line.contains(words))
            })
            .count();
        let expected = shown.iter().filter(|line| line.starts_with("ERROR:")).count();
        assert_eq!(errors, expected, "{page:?}: {text}: {ran:#?}");
        self.steps += 1;
    }
}

/// Each piece of a line between its `…` must be somewhere in the output, whatever the spacing.
fn assert_shows<'t>(page: &Path, example: &str, ran: &Ran, lines: impl Iterator<Item = &'t str>) {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let printed = squeezed(&format!("{}{}", ran.out, ran.err));
    for piece in lines.flat_map(|line| line.split('…')) {
        assert!(
            printed.contains(&squeezed(piece)),
            "{page:?}: {example}\ndoesn't show {piece:?}, but:\n{}{}",
            ran.out,
            ran.err
        );
    }
}
