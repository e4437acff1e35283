//! The state file: what a watcher must remember while its database can't.

mod held_alert;

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use canary_core::base::time::Instant;
use canary_core::client::{ClientState, fingerprint};
pub use held_alert::HeldAlert;
use serde::{Deserialize, Serialize};

use crate::{output, stop};

const FORMAT: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub written_at: Option<Instant>,
    #[serde(rename = "ledger")]
    pub client_state: ClientState,
    /// Alerts that the database's outbox could not take, oldest first.
    pub outbox: VecDeque<HeldAlert>,
    /// The webhook has asked to be left alone until then.
    pub quiet_until: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u64,
    databases: BTreeMap<String, State>,
}

/// The file's contents, while no other watcher can have them.
struct Opened {
    _lock: File,
    contents: Contents,
}

pub struct StateFile {
    path: Option<PathBuf>,
    database: String,
    /// How long another watcher may keep the file.
    lock_timeout: Duration,
    /// This process's own copy, which is all there is while the file can't be used.
    state: State,
    /// The copy holds something that the file doesn't.
    is_ahead: bool,
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    path.with_added_extension(suffix)
}

/// Evidence may hold users' data.
fn create_private(path: &Path) -> io::Result<File> {
    File::options().create(true).write(true).truncate(true).mode(0o600).open(path)
}

fn is_sqlite_file(path: &Path) -> bool {
    let mut header = [0; 16];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut header));
    read.is_ok() && header == *b"SQLite format 3\0"
}

fn usual_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(of_service) = variable("STATE_DIRECTORY") {
        return Some(of_service);
    }
    let of_user = match variable("XDG_STATE_HOME") {
        Some(folder) => folder,
        None => std::env::home_dir()?.join(".local/state"),
    };
    Some(of_user.join("canary"))
}

/// Why a file's bytes are not its contents.
#[derive(Debug, PartialEq)]
enum Unreadable {
    Newer,
    Damaged,
    /// It was never a state file.
    Foreign,
}

fn parse(bytes: &[u8]) -> Result<Contents, Unreadable> {
    #[derive(Deserialize)]
    struct Head {
        format: u64,
    }

    if bytes.trim_ascii().is_empty() {
        return Ok(Contents { format: FORMAT, databases: BTreeMap::new() });
    }
    // A list would also read as a struct.
    let is_object = bytes.trim_ascii_start().starts_with(b"{");
    match serde_json::from_slice(bytes) {
        Ok(Head { format }) if is_object && format > FORMAT => Err(Unreadable::Newer),
        Ok(Head { format: FORMAT }) if is_object && let Ok(contents) = serde_json::from_slice(bytes) => {
            Ok(contents)
        }
        // A crash can leave a file full of zeros.
        _ if bytes.starts_with(br#"{"format":"#) || bytes[0] == 0 => Err(Unreadable::Damaged),
        _ => Err(Unreadable::Foreign),
    }
}

impl StateFile {
    pub fn new(path: Option<&Path>, database: String, lock_timeout: Duration) -> Self {
        let path = match path {
            Some(path) => Some(path.into()),
            None => usual_folder().map(|folder| folder.join(fingerprint(&database) + ".json")),
        };
        Self { path, database, lock_timeout, state: State::default(), is_ahead: false }
    }

    /// For one of many databases. Each has a file of its own, so that none waits for another's lock.
    pub fn in_folder(folder: Option<&Path>, database: String, lock_timeout: Duration) -> Self {
        let path = folder.map(|folder| folder.join(fingerprint(&database) + ".json"));
        Self::new(path.as_deref(), database, lock_timeout)
    }

    /// Runs `change` on the state, as the only watcher to have it, and writes it back. If that won't
    /// be possible, the client state says so first.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut opened = self.open();
        match &mut opened {
            Ok(Opened { contents, .. }) => {
                if !self.is_ahead
                    && let Some(stored) = contents.databases.remove(&self.database)
                {
                    self.state = stored;
                }
            }
            Err(error) => self.complain(error),
        }
        self.state.client_state.set_persisted(opened.is_ok());
        let result = change(&mut self.state);
        self.state.written_at = Some(Instant::now());
        self.is_ahead = match opened {
            Ok(opened) => self.save(opened).inspect_err(|error| self.complain(error)).is_err(),
            Err(_) => true,
        };
        result
    }

    /// It says so once, until the file has worked again.
    fn complain(&self, error: &io::Error) {
        if !self.is_ahead && stop::signal().is_none() {
            let path = self.path.as_deref().map(|path| format!(" {}", path.display())).unwrap_or_default();
            output::warn(&format!(
                "the state file{path} can't be used, so an outage would alert unconfirmed: {error}"
            ));
        }
    }

    fn path(&self) -> io::Result<&Path> {
        self.path.as_deref().ok_or_else(|| io::Error::other("there is no home directory; give --state"))
    }

    /// It succeeds only once it is known that the contents can be written back.
    fn open(&self) -> io::Result<Opened> {
        let path = self.path()?;
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        // Beside a database, a file `.lock` would be taken for the lock of SQLite's unix-dotfile VFS.
        if is_sqlite_file(path) {
            return Err(io::Error::other("it holds something else"));
        }
        if let Some(folder) = path.parent() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let lock = self.lock(path)?;
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let mut trial = create_private(&beside(path, "new"))?;
        trial.write_all(&vec![b' '; bytes.len() + 4096])?;
        match parse(&bytes) {
            Ok(contents) => Ok(Opened { _lock: lock, contents }),
            Err(Unreadable::Newer) => Err(io::Error::other("it has a newer format; upgrade canary")),
            Err(Unreadable::Foreign) => Err(io::Error::other("it holds something else")),
            // The next cycle starts afresh.
            Err(Unreadable::Damaged) => {
                fs::rename(path, beside(path, "damaged"))?;
                Err(io::Error::other("it was damaged, and has been set aside"))
            }
        }
    }

    fn lock(&self, path: &Path) -> io::Result<File> {
        let lock = create_private(&beside(path, "lock"))?;
        let start = std::time::Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) if start.elapsed() < self.lock_timeout => {
                    let next_try = std::time::Instant::now() + Duration::from_millis(5);
                    stop::sleep_until(next_try).map_err(io::Error::other)?;
                }
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }

    fn save(&self, mut opened: Opened) -> io::Result<()> {
        opened.contents.databases.insert(self.database.clone(), self.state.clone());
        let path = self.path()?;
        let next = beside(path, "new");
        let mut file = create_private(&next)?;
        file.write_all(&serde_json::to_vec(&opened.contents)?)?;
        file.sync_data()?;
        fs::rename(next, path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_was_ours_counts_as_damaged() {
        let problem = |bytes: &[u8]| parse(bytes).err();
        assert_eq!(problem(b" \n"), None);
        assert_eq!(problem(br#"{"format":1,"databases":{}}"#), None);
        assert_eq!(problem(br#"{"format":2,"other":[]}"#), Some(Unreadable::Newer));
        assert_eq!(problem(br#"{"format":1,"databa"#), Some(Unreadable::Damaged));
        assert_eq!(problem(&[0; 8]), Some(Unreadable::Damaged));
        assert_eq!(problem(b"[2]"), Some(Unreadable::Foreign));
        assert_eq!(problem(b"SQLite format 3"), Some(Unreadable::Foreign));
    }
}
