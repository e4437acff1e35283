//! What a process holds, from /proc.

use std::fs;

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub peak_mb: f64,
    /// Without files and shared memory, which come and go.
    pub private_mb: f64,
    pub descriptors: usize,
}

impl Usage {
    /// `process` is a pid, or `self`.
    pub fn of(process: &str) -> Self {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let megabytes = |field: &str| {
            let kibibytes = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
            kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
        };
        let descriptors = fs::read_dir(format!("/proc/{process}/fd")).unwrap().count();
        Self { peak_mb: megabytes("VmHWM:"), private_mb: megabytes("RssAnon:"), descriptors }
    }
}
