//! A line on a terminal that says what is taking so long.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

static SHOWN: AtomicBool = AtomicBool::new(false);

/// What to write to take the line away.
pub(super) fn erase() -> &'static str {
    if SHOWN.swap(false, Ordering::Relaxed) { "\r\x1b[K" } else { "" }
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
        if !stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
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
