//! Running the built command, and other programs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::Json;

/// What a program that must succeed prints.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let ran = Ran::of(command);
    assert_eq!(ran.code, 0, "{command:?}: {}{}", ran.out, ran.err);
    ran.out.trim().into()
}

/// It inherits nothing that could name a database, a proxy or a webhook.
fn isolated(program: &Path, home: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).current_dir(home).env_clear().env("HOME", home).env("PATH", "/usr/bin:/bin");
    command.stdin(Stdio::null());
    command
}

pub fn canary(home: &Path, args: &[&str]) -> Command {
    isolated(&crate::root().join("dist/canary"), home, args)
}

/// What a terminal shows for a line of shell that must succeed. `$CANARY` is the built command.
#[track_caller]
pub fn on_a_terminal(home: &Path, line: &str) -> String {
    let mut script = isolated(Path::new("script"), home, &["-qec", line, "/dev/null"]);
    output(script.env("TERM", "xterm").env("CANARY", crate::root().join("dist/canary")))
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { code: output.status.code().unwrap_or(-1), out, err }
    }

    /// Asserts the exit code, and that either stream has this text.
    #[track_caller]
    pub fn gave(self, code: i32, text: &str) -> Self {
        assert_eq!(self.code, code, "the exit code of {self:#?}");
        assert!(self.out.contains(text) || self.err.contains(text), "{text:?} is not in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn pick(&self, paths: &str) -> String {
        crate::pick(&self.json(), paths)
    }
}

/// A program in the background, which is killed when this is dropped.
pub struct Running {
    pub child: Child,
    log: PathBuf,
}

impl Running {
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits until it has printed `text` this many more times.
    pub fn says(&mut self, text: &str, times: usize) {
        let goal = self.log().matches(text).count() + times;
        crate::eventually(&format!("it says {text:?}"), || {
            assert_eq!(self.child.try_wait().unwrap(), None, "it has ended");
            self.log().matches(text).count() >= goal
        });
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn terminate(&mut self) -> Option<i32> {
        output(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]));
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{:.1500}", self.log());
        }
    }
}
