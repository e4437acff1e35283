//! Reading Linux's list of locked bytes, and what SQLite means by each.

use std::ops::RangeInclusive;

use crate::engine::locks::FileLock;

// The bytes of the `-shm` file that SQLite locks. Every connection also holds byte 128.
const WRITER: RangeInclusive<u64> = 120..=120;
const CHECKPOINT: RangeInclusive<u64> = 121..=121;
const RECOVERY: RangeInclusive<u64> = 122..=122;
const READERS: RangeInclusive<u64> = 123..=127;

/// In the main file, it lies between the pending byte and the readers' range.
const RESERVED: RangeInclusive<u64> = 0x4000_0001..=0x4000_0001;

/// Which file it is, whatever its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileId {
    pub device_major: u64,
    pub device_minor: u64,
    pub inode: u64,
}

impl FileId {
    /// Reads `fd:00:1234`.
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(':');
        Some(Self {
            device_major: u64::from_str_radix(parts.next()?, 16).ok()?,
            device_minor: u64::from_str_radix(parts.next()?, 16).ok()?,
            inode: parts.next()?.parse().ok()?,
        })
    }
}

/// One line of /proc/locks, or of a descriptor's `fdinfo`.
#[derive(Debug, PartialEq)]
pub struct Range {
    /// Absent for a lock that belongs to an open file rather than a process.
    pub pid: Option<i64>,
    pub file: FileId,
    is_exclusive: bool,
    bytes: RangeInclusive<u64>,
}

impl Range {
    /// Reads `1: POSIX ADVISORY WRITE 4242 fd:00:1234 120 120`. A waiter's line has `->`, and is `None`.
    pub fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.trim_start_matches("lock:").split_whitespace().collect();
        let [_, _, _, mode, pid, file, start, end] = fields[..] else { return None };
        Some(Self {
            pid: pid.parse().ok().filter(|pid| *pid > 0),
            file: FileId::parse(file)?,
            is_exclusive: mode == "WRITE",
            bytes: start.parse().ok()?..=end.parse().unwrap_or(u64::MAX),
        })
    }

    fn touches(&self, bytes: RangeInclusive<u64>) -> bool {
        self.bytes.start() <= bytes.end() && bytes.start() <= self.bytes.end()
    }

    pub fn in_shared_memory(&self) -> FileLock {
        if self.is_exclusive && self.touches(RECOVERY) {
            FileLock::Exclusive
        } else if self.is_exclusive && self.touches(CHECKPOINT) {
            FileLock::Checkpoint
        } else if self.is_exclusive && self.touches(WRITER) {
            FileLock::Write
        } else if self.touches(READERS) {
            FileLock::Read
        } else {
            FileLock::Open
        }
    }

    /// In WAL mode even an idle connection holds the readers' range of the main file.
    pub fn in_main_file(&self, is_wal: bool) -> FileLock {
        if self.is_exclusive && self.bytes == RESERVED {
            FileLock::Write
        } else if self.is_exclusive {
            FileLock::Exclusive
        } else if is_wal {
            FileLock::Open
        } else {
            FileLock::Read
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{FileLock, Range};

    #[test]
    fn no_damage_to_a_line_panics_or_makes_a_shared_lock_a_writers() {
        let line = "lock:\t1: POSIX ADVISORY WRITE 7 fd:01:99 120 EOF";
        for start in 0..line.len() {
            for end in start..=line.len() {
                for filler in ["", " ", ":", "-1", "é", "99999999999999999999"] {
                    let damaged = [&line[..start], filler, &line[end..]].concat();
                    if let Some(shared) = Range::parse(&damaged).filter(|range| !range.is_exclusive) {
                        assert!(shared.in_shared_memory() <= FileLock::Read, "{damaged}");
                        assert!(shared.in_main_file(false) <= FileLock::Read, "{damaged}");
                    }
                }
            }
        }
    }

    #[test]
    fn locks_that_last_only_a_moment_are_named_too() {
        for (bytes, lock) in [
            ("121 121", FileLock::Checkpoint),
            ("120 121", FileLock::Checkpoint),
            ("120 122", FileLock::Exclusive),
            ("0 EOF", FileLock::Exclusive),
        ] {
            let line = format!("lock:\t1: POSIX  ADVISORY  WRITE 7 fd:01:99 {bytes}");
            assert_eq!(Range::parse(&line).unwrap().in_shared_memory(), lock, "{bytes}");
        }
    }

    #[test]
    fn a_waiter_holds_nothing() {
        assert_eq!(Range::parse("1: -> POSIX ADVISORY WRITE 7 fd:01:99 0 0"), None);
    }
}
