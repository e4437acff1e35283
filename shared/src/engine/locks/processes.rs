//! The processes that have a SQLite database open, from Linux's /proc.
//!
//! The database's files are only ever given to `stat`. Opening and closing one, even to read it,
//! would drop every lock that this process holds on it, and that corrupts databases.

use super::Holder;

fn unseen(why: String) -> Holder {
    Holder {
        pid: None,
        command: why,
        lock: "unknown".into(),
        object: None,
        granted: None,
        is_self: false,
        blocked_by: Vec::new(),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn holders(_: &[String]) -> Vec<Holder> {
    vec![unseen("the holders can be found only on Linux; try lsof or fuser".into())]
}

#[cfg(target_os = "linux")]
pub use linux::holders;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeMap;
    use std::fs;
    use std::io::ErrorKind;
    use std::os::unix::fs::MetadataExt;

    use super::{Holder, unseen};
    use crate::engine::locks::ranges::{Lock, Range};

    /// A database's main file, `-wal` or `-shm`, by device and inode: names can differ, or lie.
    struct File {
        database: usize,
        suffix: &'static str,
        device: u64,
        inode: u64,
    }

    pub fn holders(databases: &[String]) -> Vec<Holder> {
        let file = |(database, suffix): (usize, &'static str)| {
            let found = fs::metadata(format!("{}{suffix}", databases[database])).ok()?;
            Some(File { database, suffix, device: found.dev(), inode: found.ino() })
        };
        let files: Vec<_> = (0..databases.len())
            .flat_map(|database| ["", "-wal", "-shm"].map(|suffix| (database, suffix)))
            .filter_map(file)
            .collect();
        let mut held: BTreeMap<(i64, usize), Lock> = BTreeMap::new();
        let mut note = |pid: i64, file: &File, range: Option<&Range>| {
            let wal = files.iter().any(|other| other.database == file.database && other.suffix == "-shm");
            let lock = range.map_or(Lock::Open, |range| {
                if file.suffix == "-shm" { range.in_shared_memory() } else { range.in_main_file(wal) }
            });
            held.entry((pid, file.database)).and_modify(|held| *held = lock.max(*held)).or_insert(lock);
        };

        let Ok(processes) = fs::read_dir("/proc") else {
            return vec![unseen("/proc can't be read, so the holders are unknown".into())];
        };
        let mut denied = 0;
        for pid in processes.flatten().filter_map(|entry| entry.file_name().to_str()?.parse::<i64>().ok()) {
            match open_files(pid, &files) {
                Ok(open) => {
                    for (file, info) in open {
                        note(pid, file, None);
                        info.lines()
                            .filter(|line| line.starts_with("lock:"))
                            .filter_map(Range::parse)
                            .for_each(|range| note(pid, file, Some(&range)));
                    }
                }
                Err(error) => denied += usize::from(error.kind() == ErrorKind::PermissionDenied),
            }
        }
        // Anyone can read this list, so it shows the locks of processes that can't be inspected.
        for range in fs::read_to_string("/proc/locks").unwrap_or_default().lines().filter_map(Range::parse) {
            let is_it = |file: &&File| {
                range.file == (libc::major(file.device).into(), libc::minor(file.device).into(), file.inode)
            };
            if let Some((pid, file)) = range.pid.zip(files.iter().find(is_it)) {
                note(pid, file, Some(&range));
            }
        }

        let holder = |((pid, database), lock): ((i64, usize), Lock)| Holder {
            pid: Some(pid),
            command: crate::engine::locks::mask::command_line(&String::from_utf8_lossy(
                &fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default(),
            )),
            lock: format!("{lock:?}").to_lowercase(),
            object: Some(databases[database].clone()),
            granted: Some(true),
            is_self: pid == i64::from(std::process::id()),
            blocked_by: Vec::new(),
        };
        let missing = databases.iter().enumerate().filter(|(database, _)| {
            !files.iter().any(|file| file.database == *database && file.suffix.is_empty())
        });
        let gaps =
            missing.map(|(_, path)| format!("{path} has been moved or deleted, so its holders are unknown"));
        let gaps = gaps.chain(
            (denied > 0 && !files.is_empty())
                .then(|| format!("some processes could not be inspected ({denied}), and may have it open")),
        );
        held.into_iter().map(holder).chain(gaps.map(unseen)).collect()
    }

    /// Those of `files` that a process has open, each with the text of its `fdinfo`.
    fn open_files(pid: i64, files: &[File]) -> std::io::Result<Vec<(&File, String)>> {
        let mut open = Vec::new();
        for descriptor in fs::read_dir(format!("/proc/{pid}/fd"))?.flatten() {
            let target = match fs::metadata(descriptor.path()) {
                Ok(target) => target,
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
                Err(_) => continue,
            };
            if let Some(file) =
                files.iter().find(|file| (file.device, file.inode) == (target.dev(), target.ino()))
            {
                open.push((
                    file,
                    fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", descriptor.file_name().display()))
                        .unwrap_or_default(),
                ));
            }
        }
        Ok(open)
    }
}
