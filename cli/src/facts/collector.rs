//! Runs one collector, within a time and a size.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant, UNIX_EPOCH};

use canary_core::base::time::{self, TimeSpan};
use canary_core::{Error, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::failure::unreachable;
use crate::stop::in_background;
use crate::{input, secrets, stop};

/// The last line that says something, however much came before it.
fn last_words(mut stderr: impl Read) -> String {
    let mut tail = Vec::new();
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = stderr.read(&mut chunk) {
        tail.drain(..tail.len().saturating_sub(chunk.len()));
        tail.extend(&chunk[..length]);
    }
    String::from_utf8_lossy(&tail).trim_end().lines().last().unwrap_or_default().into()
}

struct Finished {
    output: Vec<u8>,
    status: ExitStatus,
}

/// Reads all that the collector prints, and waits for it to end.
fn finish(child: &mut Child, timeout: Duration) -> Result<Finished> {
    let deadline = Instant::now() + timeout;
    let late = || unreachable(format!("its collector ran past {}", TimeSpan::from(timeout)));
    let stdout = child.stdout.take().ok_or_else(|| Error::internal("a collector has no output"))?;
    let reading = in_background(|| input::bounded(stdout));
    let bytes = stop::receive(&reading, Some(deadline))?.ok_or_else(late)?;
    let bytes = bytes.map_err(|error| unreachable(error.to_string()))?;
    if bytes.len() as u64 > input::MOST_BYTES {
        return Err(unreachable("its collector's output is past the limit of 64 MiB"));
    }
    loop {
        match child.try_wait().map_err(Error::internal)? {
            Some(status) => return Ok(Finished { output: bytes, status }),
            None if Instant::now() > deadline => return Err(late()),
            None => stop::sleep_until(Instant::now() + Duration::from_millis(1))?,
        }
    }
}

/// What a collector gave.
pub struct Collected {
    pub text: String,
    /// For a file, when it was written: a job that has stopped writing it must not look alive.
    pub written_at: Option<time::Instant>,
}

/// `source` is `@FILE`, or a shell command.
pub fn collect(source: &str, timeout: Duration, tenant: Option<&str>) -> Result<Collected> {
    match source.strip_prefix('@') {
        Some(file) => read(file.into(), timeout),
        None => Ok(Collected { text: run(source, timeout, tenant)?, written_at: None }),
    }
}

fn modified_at(path: &Path) -> Option<time::Instant> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let since_epoch = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
    time::Instant::from_micros(since_epoch.as_micros() as i64)
}

fn read(path: PathBuf, timeout: Duration) -> Result<Collected> {
    let written_at = modified_at(&path);
    let reading = in_background(move || input::file(&path));
    match stop::receive(&reading, Some(Instant::now() + timeout))? {
        Some(text) => Ok(Collected { text: text?, written_at }),
        None => Err(unreachable(format!("reading it ran past {}", TimeSpan::from(timeout)))),
    }
}

fn run(script: &str, timeout: Duration, tenant: Option<&str>) -> Result<String> {
    let mut command = Command::new("/bin/sh");
    // A group of its own, so that a whole pipeline can be ended.
    command.args(["-c", script]).env_remove("CANARY_WEBHOOK").process_group(0);
    command.envs(tenant.map(|name| ("CANARY_TENANT", name)));
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| unreachable(format!("its collector could not start: {error}")))?;
    let stderr = child.stderr.take();
    let complaint = in_background(|| stderr.map(last_words));
    let Finished { output, status } = finish(&mut child, timeout).inspect_err(|_| {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let _ = child.wait();
    })?;
    if status.success() {
        return input::decode(output);
    }
    let mut message = format!("its collector failed ({status})");
    if let Ok(Some(words)) = complaint.recv_timeout(Duration::from_secs(1))
        && !words.is_empty()
    {
        message += &format!(": {}", secrets::removed_from(&words));
    }
    Err(unreachable(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_words_are_the_last_line_that_says_something() {
        let complaints = "noise\n".repeat(10_000) + "it is down\n\n";
        assert_eq!(last_words(complaints.as_bytes()), "it is down");
        assert_eq!(last_words(std::io::empty()), "");
    }
}
