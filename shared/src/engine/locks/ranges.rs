//! Reading Linux's list of locked bytes, and what SQLite means by each.

/// From weakest to strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    Open,
    Read,
    Checkpoint,
    Write,
    Exclusive,
}

/// One line of /proc/locks, or of a descriptor's `fdinfo`.
#[derive(Debug, PartialEq)]
pub struct Range {
    /// Absent for a lock that belongs to an open file rather than a process.
    pub pid: Option<i64>,
    /// The device's major and minor numbers, and the inode.
    pub file: (u64, u64, u64),
    exclusive: bool,
    bytes: std::ops::RangeInclusive<u64>,
}

impl Range {
    /// `1: POSIX ADVISORY WRITE 4242 fd:00:1234 120 120`. A line with `->` is a waiter's.
    pub fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.trim_start_matches("lock:").split_whitespace().collect();
        let [_, _, _, mode, pid, file, start, end] = fields[..] else { return None };
        let mut file = file.split(':');
        let mut next = |radix| u64::from_str_radix(file.next()?, radix).ok();
        Some(Self {
            pid: pid.parse().ok().filter(|pid| *pid > 0),
            file: (next(16)?, next(16)?, next(10)?),
            exclusive: mode == "WRITE",
            bytes: start.parse().ok()?..=end.parse().unwrap_or(u64::MAX),
        })
    }

    fn touches(&self, first: u64, last: u64) -> bool {
        *self.bytes.start() <= last && first <= *self.bytes.end()
    }

    /// In the `-shm` file: byte 120 is the writer's, 121 a checkpoint's, 122 recovery's, 123 to 127
    /// the readers', and 128 is held by every connection.
    pub fn in_shared_memory(&self) -> Lock {
        match self.exclusive {
            true if self.touches(122, 122) => Lock::Exclusive,
            true if self.touches(121, 121) => Lock::Checkpoint,
            true if self.touches(120, 120) => Lock::Write,
            _ if self.touches(123, 127) => Lock::Read,
            _ => Lock::Open,
        }
    }

    /// In the main file: the pending byte, the reserved byte, and then the readers' range. In WAL
    /// mode even an idle connection holds the last.
    pub fn in_main_file(&self, wal: bool) -> Lock {
        const RESERVED: u64 = 0x4000_0001;
        match self.exclusive {
            true if self.bytes == (RESERVED..=RESERVED) => Lock::Write,
            true => Lock::Exclusive,
            false if wal => Lock::Open,
            false => Lock::Read,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Lock, Range};

    #[test]
    fn no_damage_to_a_line_panics() {
        let line = "lock:\t1: POSIX ADVISORY WRITE 7 fd:01:99 120 EOF";
        for (start, end) in
            (0..line.len()).flat_map(|start| (start..=line.len()).map(move |end| (start, end)))
        {
            for filler in ["", " ", ":", "-1", "é", "99999999999999999999"] {
                if let Some(range) = Range::parse(&[&line[..start], filler, &line[end..]].concat()) {
                    assert!(
                        range.exclusive
                            || range.in_shared_memory().max(range.in_main_file(false)) <= Lock::Read
                    );
                }
            }
        }
    }

    #[test]
    fn locks_that_last_only_a_moment_are_named_too() {
        let lock = |bytes: &str| {
            Range::parse(&format!("lock:\t1: POSIX  ADVISORY  WRITE 7 fd:01:99 {bytes}"))
                .unwrap()
                .in_shared_memory()
        };
        assert_eq!(
            [lock("121 121"), lock("120 121"), lock("120 122"), lock("0 EOF")],
            [Lock::Checkpoint, Lock::Checkpoint, Lock::Exclusive, Lock::Exclusive]
        );
        assert_eq!(Range::parse("1: -> POSIX ADVISORY WRITE 7 fd:01:99 0 0"), None);
    }
}
