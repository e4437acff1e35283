//! A file of the client's own, for rows that don't fit in memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use canary_core::base::spool::{BLOCK_BYTES, TemporaryFile};
use canary_core::{Error, Kind, Result};

struct Blocks(File);

/// It has no name, so it goes when it is closed. `None` if there is no folder for it.
pub fn open() -> Option<Box<dyn TemporaryFile>> {
    Some(Box::new(Blocks(tempfile::tempfile().ok()?)))
}

impl Blocks {
    fn at(&mut self, number: usize, work: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<()> {
        let done =
            self.0.seek(SeekFrom::Start((number * BLOCK_BYTES) as u64)).and_then(|_| work(&mut self.0));
        done.map_err(|error| Error::new(Kind::QueryFailed, format!("the temporary file failed: {error}")))
    }
}

impl TemporaryFile for Blocks {
    fn write(&mut self, number: usize, block: &[u8]) -> Result<()> {
        self.at(number, |file| file.write_all(block))
    }

    fn read(&mut self, number: usize, block: &mut [u8]) -> Result<()> {
        self.at(number, |file| file.read_exact(block))
    }
}
