//! A file of the client's own, for rows that don't fit in memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use canary_core::base::spool::{BLOCK_BYTES, TemporaryFile};
use canary_core::{Error, Kind, Result};

struct Blocks(File);

/// It has no name, so it goes when it is closed. `None` if there is no folder for it.
pub fn open() -> Option<Box<dyn TemporaryFile>> {
    Some(Box::new(Blocks(tempfile::tempfile().ok()?)))
}

fn failure(error: std::io::Error) -> Error {
    Error::new(Kind::QueryFailed, format!("the temporary file failed: {error}"))
}

impl TemporaryFile for Blocks {
    fn write(&mut self, number: usize, block: &[u8]) -> Result<()> {
        self.0.write_all_at(block, (number * BLOCK_BYTES) as u64).map_err(failure)
    }

    fn read(&mut self, number: usize, block: &mut [u8]) -> Result<()> {
        self.0.read_exact_at(block, (number * BLOCK_BYTES) as u64).map_err(failure)
    }
}
