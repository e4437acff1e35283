//! SIGTERM and SIGINT. Every wait looks here, so that queries are cancelled and collectors ended.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use canary_core::base::Finally;
use canary_core::{Error, Kind, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// How often a wait looks.
pub const TICK: Duration = Duration::from_millis(50);

/// The number of the signal that has come, or zero.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// How many threads are inside [`regardless`].
static FINISHING: AtomicUsize = AtomicUsize::new(0);

/// A second signal ends the process at once.
pub fn listen() -> Result<()> {
    let has_come = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, has_come.clone()).map_err(Error::internal)?;
        flag::register(signal, has_come.clone()).map_err(Error::internal)?;
        flag::register_usize(signal, SIGNAL.clone(), signal as usize).map_err(Error::internal)?;
    }
    Ok(())
}

pub fn signal() -> Option<u8> {
    match SIGNAL.load(Ordering::Relaxed) {
        0 => None,
        signal => Some(signal as u8),
    }
}

/// Runs something short that must not be left undone, such as noting that an alert was sent.
pub fn regardless<T>(work: impl FnOnce() -> T) -> T {
    FINISHING.fetch_add(1, Ordering::Relaxed);
    let _end = Finally(|| {
        FINISHING.fetch_sub(1, Ordering::Relaxed);
    });
    work()
}

/// Fails once a signal has come.
pub fn check() -> Result<()> {
    if signal().is_some() && FINISHING.load(Ordering::Relaxed) == 0 {
        return Err(Error::new(Kind::Canceled, "stopped by a signal"));
    }
    Ok(())
}

pub fn sleep_until(time: Instant) -> Result<()> {
    while let Some(left) = time.checked_duration_since(Instant::now()) {
        check()?;
        std::thread::sleep(left.min(TICK));
    }
    check()
}

/// For work that can't be interrupted, and so must be left behind instead.
pub fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver
}

/// What another thread sends; `None` if it has gone, or the deadline has passed.
pub fn receive<T>(receiver: &Receiver<T>, deadline: Option<Instant>) -> Result<Option<T>> {
    loop {
        match receiver.recv_timeout(TICK) {
            Err(RecvTimeoutError::Timeout) if deadline.is_none_or(|at| Instant::now() < at) => check()?,
            received => return Ok(received.ok()),
        }
    }
}
