//! A line on a terminal that says what is taking so long.

use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

static SHOWN: AtomicBool = AtomicBool::new(false);

/// What to write to take the line away.
pub(super) fn erase() -> &'static str {
    if SHOWN.swap(false, Ordering::Relaxed) { "\r\x1b[K" } else { "" }
}

/// Shown until it is dropped.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(doing: &'static str) -> Self {
        if !stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
            return Self(None);
        }
        let ((done, finished), start) = (mpsc::channel(), Instant::now());
        let draw = move || {
            let mut frames = "|/-\\".chars().cycle();
            while finished.recv_timeout(Duration::from_millis(250)) == Err(RecvTimeoutError::Timeout) {
                let (frame, seconds) = (frames.next().unwrap_or(' '), start.elapsed().as_secs());
                let _ = write!(stderr(), "\r{frame} {doing}, {seconds} s\x1b[K");
                SHOWN.store(true, Ordering::Relaxed);
            }
            let _ = write!(stderr(), "{}", erase());
        };
        Self(Some((done, std::thread::spawn(draw))))
    }

    pub fn during<T>(doing: &'static str, work: impl FnOnce() -> T) -> T {
        let _progress = Self::start(doing);
        work()
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((done, thread)) = self.0.take() {
            drop(done);
            let _ = thread.join();
        }
    }
}
