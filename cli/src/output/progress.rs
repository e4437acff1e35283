//! A line on a terminal that says what is taking so long.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

static SHOWN: AtomicBool = AtomicBool::new(false);

/// What to write to take the line away.
pub(super) fn erase() -> &'static str {
    if SHOWN.swap(false, Ordering::Relaxed) { "\r\x1b[K" } else { "" }
}

fn can_show() -> bool {
    stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// How many of the databases are done. It is shown until it is dropped.
pub struct ProgressBar {
    total: usize,
    done: AtomicUsize,
}

impl ProgressBar {
    pub fn start(total: usize) -> Self {
        let bar = Self { total, done: AtomicUsize::new(0) };
        bar.draw(0);
        bar
    }

    pub fn advance(&self) {
        self.draw(self.done.fetch_add(1, Ordering::Relaxed) + 1);
    }

    fn draw(&self, done: usize) {
        const WIDTH: usize = 30;
        if self.total > 0 && can_show() {
            let filled = "#".repeat(WIDTH * done / self.total);
            let _ =
                stderr().write_all(format!("\r[{filled:-<WIDTH$}] {done}/{}\x1b[K", self.total).as_bytes());
            SHOWN.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        let _ = write!(stderr(), "{}", erase());
    }
}

/// Shown until it is dropped.
pub struct Progress(Option<Spinner>);

struct Spinner {
    /// Dropping it ends the thread.
    done: Sender<()>,
    thread: JoinHandle<()>,
}

fn spin(doing: &str, finished: &Receiver<()>) {
    let start = Instant::now();
    for frame in "|/-\\".chars().cycle() {
        if finished.recv_timeout(Duration::from_millis(250)) != Err(RecvTimeoutError::Timeout) {
            break;
        }
        let _ = write!(stderr(), "\r{frame} {doing}, {} s\x1b[K", start.elapsed().as_secs());
        SHOWN.store(true, Ordering::Relaxed);
    }
    let _ = write!(stderr(), "{}", erase());
}

impl Progress {
    pub fn start(doing: &'static str) -> Self {
        // Among many databases, the work of each is done by a thread of its own.
        if !can_show() || std::thread::current().name() != Some("main") {
            return Self(None);
        }
        let (done, finished) = mpsc::channel();
        Self(Some(Spinner { done, thread: std::thread::spawn(move || spin(doing, &finished)) }))
    }

    pub fn during<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
        let _progress = Self::start(doing);
        work()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Spinner { done, thread }) = self.0.take() {
            drop(done);
            let _ = thread.join();
        }
    }
}
