//! The processes that have a SQLite database open, from Linux's /proc.
//!
//! The database's files are only ever given to `stat`. Opening and closing one, even to read it,
//! would drop every lock that this process holds on it, and that corrupts databases.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;

use super::ranges::{FileId, Range};
use crate::engine::locks::{FileLock, Holder, Lock, mask};

/// The inode of the PID namespace that has every process: the kernel's `PROC_PID_INIT_INO`.
const FIRST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Main,
    Log,
    SharedMemory,
}

/// One of a database's files. It is known by device and inode, since names can differ, or lie.
struct File {
    /// Its database's place in the list of paths.
    database: usize,
    part: Part,
    id: FileId,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Opener {
    pid: i64,
    database: usize,
}

/// The strongest lock that each process has been seen to hold on each database.
struct Survey<'a> {
    files: &'a [File],
    strongest: BTreeMap<Opener, FileLock>,
}

pub fn holders(paths: &[String]) -> Vec<Holder> {
    let Ok(processes) = fs::read_dir("/proc") else {
        return vec![Holder::unseen("/proc can't be read, so the holders are unknown".into())];
    };
    let files = files_of(paths);
    let mut survey = Survey { files: &files, strongest: BTreeMap::new() };
    let mut denied = 0;
    for entry in processes.flatten() {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        if survey.inspect(pid).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            denied += 1;
        }
    }
    survey.read_system_list();

    let mut holders = Vec::new();
    for (opener, lock) in survey.strongest {
        holders.push(holder(opener.pid, &paths[opener.database], lock));
    }
    for (database, path) in paths.iter().enumerate() {
        if !has_part(&files, database, Part::Main) {
            let why = format!("{path} has been moved or deleted, so its holders are unknown");
            holders.push(Holder::unseen(why));
        }
        if fs::metadata(format!("{path}.lock")).is_ok_and(|metadata| metadata.is_dir()) {
            let why = format!("{path}.lock exists: the VFS unix-dotfile locks so, and doesn't say for whom");
            holders.push(Holder::unseen(why));
        }
    }
    if denied > 0 && !files.is_empty() {
        let why = format!("some processes could not be inspected ({denied}), and may have it open");
        holders.push(Holder::unseen(why));
    }
    if is_in_nested_namespace() && !files.is_empty() {
        let why = "processes outside this PID namespace can't be seen, and may have it open";
        holders.push(Holder::unseen(why.into()));
    }
    holders
}

/// There, as in a container, /proc leaves out the processes outside, and /proc/locks their locks.
fn is_in_nested_namespace() -> bool {
    fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() != FIRST_PID_NAMESPACE)
}

/// As /proc numbers it, which may have been mounted in an outer namespace.
fn own_pid() -> Option<i64> {
    fs::read_link("/proc/self").ok()?.to_str()?.parse().ok()
}

fn files_of(paths: &[String]) -> Vec<File> {
    let mut files = Vec::new();
    for (database, path) in paths.iter().enumerate() {
        for (part, suffix) in [(Part::Main, ""), (Part::Log, "-wal"), (Part::SharedMemory, "-shm")] {
            if let Ok(metadata) = fs::metadata(format!("{path}{suffix}")) {
                files.push(File { database, part, id: id_of(&metadata) });
            }
        }
    }
    files
}

fn id_of(metadata: &fs::Metadata) -> FileId {
    FileId {
        device_major: libc::major(metadata.dev()).into(),
        device_minor: libc::minor(metadata.dev()).into(),
        inode: metadata.ino(),
    }
}

fn has_part(files: &[File], database: usize, part: Part) -> bool {
    files.iter().any(|file| file.database == database && file.part == part)
}

fn holder(pid: i64, path: &str, lock: FileLock) -> Holder {
    let arguments = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    Holder {
        pid: Some(pid),
        command: mask::command_line(&String::from_utf8_lossy(&arguments)),
        lock: Lock::File(lock),
        object: Some(path.into()),
        granted: Some(true),
        is_self: own_pid() == Some(pid),
        blocked_by: Vec::new(),
    }
}

impl<'a> Survey<'a> {
    fn file(&self, id: FileId) -> Option<&'a File> {
        self.files.iter().find(|file| file.id == id)
    }

    /// Notes each of the files that a process has open, with the locks on its descriptor.
    fn inspect(&mut self, pid: i64) -> io::Result<()> {
        for descriptor in fs::read_dir(format!("/proc/{pid}/fd"))?.flatten() {
            let target = match fs::metadata(descriptor.path()) {
                Ok(target) => target,
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
                Err(_) => continue,
            };
            let Some(file) = self.file(id_of(&target)) else { continue };
            self.note(pid, file, FileLock::Open);
            let info_path = format!("/proc/{pid}/fdinfo/{}", descriptor.file_name().display());
            let info = fs::read_to_string(info_path).unwrap_or_default();
            for range in info.lines().filter(|line| line.starts_with("lock:")).filter_map(Range::parse) {
                self.note_range(pid, file, &range);
            }
        }
        Ok(())
    }

    /// Anyone can read this list, so it shows the locks of processes that can't be inspected.
    fn read_system_list(&mut self) {
        let list = fs::read_to_string("/proc/locks").unwrap_or_default();
        for range in list.lines().filter_map(Range::parse) {
            if let (Some(pid), Some(file)) = (range.pid, self.file(range.file)) {
                self.note_range(pid, file, &range);
            }
        }
    }

    fn note_range(&mut self, pid: i64, file: &File, range: &Range) {
        let lock = if file.part == Part::SharedMemory {
            range.in_shared_memory()
        } else {
            range.in_main_file(has_part(self.files, file.database, Part::SharedMemory))
        };
        self.note(pid, file, lock);
    }

    fn note(&mut self, pid: i64, file: &File, lock: FileLock) {
        let strongest = self.strongest.entry(Opener { pid, database: file.database }).or_insert(lock);
        *strongest = lock.max(*strongest);
    }
}
