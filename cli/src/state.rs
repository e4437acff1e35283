//! The state file: what a watcher must remember while its database can't.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use canary_core::base::time::Instant;
use canary_core::client::{ClientState, fingerprint};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{output, stop};

const FORMAT: u64 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub written_at: Option<Instant>,
    pub ledger: ClientState,
    /// Alerts that the database's outbox could not take, oldest first.
    pub outbox: Vec<Json>,
    /// The webhook has asked to be left alone until then.
    pub quiet_until: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u64,
    databases: BTreeMap<String, State>,
}

pub struct StateFile {
    path: Option<PathBuf>,
    database: String,
    /// How long another watcher may keep the file.
    patience: Duration,
    /// This process's own copy, which is all there is while the file can't be used.
    state: State,
    /// The copy holds something that the file doesn't.
    ahead: bool,
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    path.with_added_extension(suffix)
}

/// Evidence may hold users' data.
fn private(path: &Path) -> io::Result<File> {
    File::options().create(true).write(true).truncate(true).mode(0o600).open(path)
}

impl StateFile {
    pub fn new(given: Option<&Path>, database: String, patience: Duration) -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let own = variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let folder = variable("STATE_DIRECTORY").or(own.map(|folder| folder.join("canary")));
        let usual = folder.map(|folder| folder.join(fingerprint(&database) + ".json"));
        Self {
            path: given.map(PathBuf::from).or(usual),
            database,
            patience,
            state: State::default(),
            ahead: false,
        }
    }

    /// Runs `change` on the state, as the only watcher to have it, and writes it back. If that won't
    /// be possible, the ledger says so first.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut opened = self.open().inspect_err(|error| self.complain(error)).ok();
        if let Some((_, contents)) = opened.as_mut().filter(|_| !self.ahead) {
            self.state = contents.databases.remove(&self.database).unwrap_or_else(|| self.state.clone());
        }
        self.state.ledger.set_persisted(opened.is_some());
        let result = change(&mut self.state);
        self.state.written_at = Some(Instant::now());
        let saved = opened.map(|(_lock, mut contents)| {
            contents.databases.insert(self.database.clone(), self.state.clone());
            self.save(&contents).inspect_err(|error| self.complain(error))
        });
        self.ahead = !matches!(saved, Some(Ok(())));
        result
    }

    fn complain(&self, error: &io::Error) {
        if !self.ahead && stop::signal().is_none() {
            let path = self.path.as_deref().map(|path| format!(" {}", path.display())).unwrap_or_default();
            output::warn(&format!(
                "the state file{path} can't be used, so an outage would alert unconfirmed: {error}"
            ));
        }
    }

    fn path(&self) -> io::Result<&Path> {
        self.path.as_deref().ok_or_else(|| io::Error::other("there is no home directory; give --state"))
    }

    /// The lock, and the file's contents, once it is known that they can be written back.
    fn open(&self) -> io::Result<(File, Contents)> {
        let path = self.path()?;
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        path.parent()
            .map(|folder| fs::DirBuilder::new().recursive(true).mode(0o700).create(folder))
            .transpose()?;
        let lock = self.lock(path)?;
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let mut trial = private(&beside(path, "new"))?;
        trial.write_all(&vec![b' '; bytes.len() + 4096])?;
        if bytes.trim_ascii().is_empty() {
            return Ok((lock, Contents { format: FORMAT, databases: BTreeMap::new() }));
        }
        let format = serde_json::from_slice::<Json>(&bytes).ok().map(|json| json["format"].as_u64());
        match (format, serde_json::from_slice(&bytes)) {
            (Some(Some(FORMAT)), Ok(contents)) => Ok((lock, contents)),
            (Some(Some(newer)), _) if newer > FORMAT => {
                Err(io::Error::other("it has a newer format; upgrade canary"))
            }
            // The next cycle starts afresh. A file that was never ours stays where it is.
            _ if bytes.starts_with(br#"{"format":"#) || bytes[0] == 0 => {
                fs::rename(path, beside(path, "damaged"))?;
                Err(io::Error::other("it was damaged, and has been set aside"))
            }
            _ => Err(io::Error::other("it holds something else")),
        }
    }

    fn lock(&self, path: &Path) -> io::Result<File> {
        let (lock, start) = (private(&beside(path, "lock"))?, std::time::Instant::now());
        loop {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) if start.elapsed() < self.patience => {
                    stop::sleep_until(std::time::Instant::now() + Duration::from_millis(5))
                        .map_err(io::Error::other)?
                }
                locked => return locked.map(|()| lock).map_err(io::Error::other),
            }
        }
    }

    fn save(&self, contents: &Contents) -> io::Result<()> {
        let (path, next) = (self.path()?, beside(self.path()?, "new"));
        let mut file = private(&next)?;
        file.write_all(&serde_json::to_vec(contents)?)?;
        file.sync_data()?;
        fs::rename(next, path)
    }
}
