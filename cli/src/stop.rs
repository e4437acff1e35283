//! SIGTERM and SIGINT. Every wait looks here, so that queries are cancelled and collectors ended.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use canary_core::{Error, Kind, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// How often a wait looks.
pub const TICK: Duration = Duration::from_millis(50);

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

static FINISHING: AtomicBool = AtomicBool::new(false);

/// A second signal ends the process at once.
pub fn listen() -> Result<()> {
    let again = Arc::new(AtomicBool::new(false));
    let handle = |signal| {
        flag::register_conditional_default(signal, again.clone())?;
        flag::register(signal, again.clone())?;
        flag::register_usize(signal, SIGNAL.clone(), signal as usize).map(drop)
    };
    [SIGINT, SIGTERM].into_iter().try_for_each(handle).map_err(Error::internal)
}

pub fn signal() -> Option<u8> {
    Some(SIGNAL.load(Ordering::Relaxed) as u8).filter(|signal| *signal != 0)
}

/// Runs something short that must not be left undone, such as noting that an alert was sent.
pub fn regardless<T>(work: impl FnOnce() -> T) -> T {
    FINISHING.store(true, Ordering::Relaxed);
    let _end = canary_core::base::Finally(|| FINISHING.store(false, Ordering::Relaxed));
    work()
}

pub fn check() -> Result<()> {
    signal()
        .filter(|_| !FINISHING.load(Ordering::Relaxed))
        .map_or(Ok(()), |_| Err(Error::new(Kind::Canceled, "stopped by a signal")))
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
