//! Runs one collector, within a time and a size.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant, UNIX_EPOCH};

use canary_core::base::time::Span;
use canary_core::{Error, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::exit::unreachable;
use crate::stop::in_background;
use crate::{input, secrets, stop};

/// The last line that says something, however much came before it.
fn last_words(mut stderr: impl Read) -> String {
    let (mut tail, mut chunk) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = stderr.read(&mut chunk) {
        tail.drain(..tail.len().saturating_sub(chunk.len()));
        tail.extend(&chunk[..length]);
    }
    String::from_utf8_lossy(&tail).trim_end().lines().last().unwrap_or_default().into()
}

fn finish(child: &mut Child, timeout: Duration) -> Result<(Vec<u8>, ExitStatus)> {
    let deadline = Instant::now() + timeout;
    let late = || unreachable(format!("its collector ran past {}", Span::from(timeout)));
    let stdout = child.stdout.take().ok_or_else(|| Error::internal("a collector has no output"))?;
    let bytes = stop::receive(&in_background(|| input::bounded(stdout)), Some(deadline))?.ok_or_else(late)?;
    let bytes = bytes.map_err(|error| unreachable(error.to_string()))?;
    if bytes.len() as u64 > input::MOST {
        return Err(unreachable("its collector's output is past the limit of 64 MiB"));
    }
    loop {
        match child.try_wait().map_err(Error::internal)? {
            Some(status) => return Ok((bytes, status)),
            None if Instant::now() > deadline => return Err(late()),
            None => stop::sleep_until(Instant::now() + Duration::from_millis(1))?,
        }
    }
}

/// A file's text, and when it was written: a job that has stopped writing it must not look alive.
pub fn read(file: &str, timeout: Duration) -> Result<(String, Option<canary_core::base::time::Instant>)> {
    let path = std::path::PathBuf::from(file);
    let written = path
        .metadata()
        .ok()
        .filter(|metadata| metadata.is_file())
        .and_then(|metadata| metadata.modified().ok());
    let written =
        written.and_then(|time| {
            canary_core::base::time::Instant::from_micros(
                time.duration_since(UNIX_EPOCH).ok()?.as_micros() as i64
            )
        });
    let text = stop::receive(&in_background(move || input::file(&path)), Some(Instant::now() + timeout))?;
    Ok((text.ok_or_else(|| unreachable(format!("reading it ran past {}", Span::from(timeout))))??, written))
}

pub fn run(script: &str, timeout: Duration) -> Result<String> {
    let mut command = Command::new("/bin/sh");
    // A group of its own, so that a whole pipeline can be ended.
    command.args(["-c", script]).env_remove("CANARY_WEBHOOK").process_group(0);
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| unreachable(format!("its collector could not start: {error}")))?;
    let stderr = child.stderr.take();
    let complaint = in_background(|| stderr.map(last_words));
    let (bytes, status) = finish(&mut child, timeout).inspect_err(|_| {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let _ = child.wait();
    })?;
    if status.success() {
        return input::decode(bytes);
    }
    let said = complaint.recv_timeout(Duration::from_secs(1)).ok().flatten().filter(|said| !said.is_empty());
    let said = said.map(|said| format!(": {}", secrets::removed_from(&said))).unwrap_or_default();
    Err(unreachable(format!("its collector failed ({status}){said}")))
}
