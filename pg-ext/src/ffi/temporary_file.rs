//! A temporary file of the server's, which obeys `temp_tablespaces` and `temp_file_limit`.

use canary_core::base::spool::{BLOCK_BYTES, TemporaryFile};
use canary_core::{Error, Result};
use pgrx::pg_sys;

use super::catch;

/// The resource owner and the memory of a call, which outlast its subtransactions.
#[derive(Clone, Copy)]
pub struct FileOwner {
    resources: pg_sys::ResourceOwner,
    memory: pg_sys::MemoryContext,
}

/// Postgres raises if it can't be used. If that fails the call, the abort removes the file.
struct BufferedFile {
    file: *mut pg_sys::BufFile,
    owner: FileOwner,
}

impl FileOwner {
    /// Call it before the first subtransaction. Its files must be dropped before the function returns.
    pub fn current() -> Self {
        // SAFETY: plain reads of two variables.
        unsafe { Self { resources: pg_sys::CurrentResourceOwner, memory: pg_sys::CurrentMemoryContext } }
    }

    pub fn open(self) -> Box<dyn TemporaryFile> {
        // SAFETY: we are in a transaction.
        let file = self.owning(|| unsafe { pg_sys::BufFileCreateTemp(false) });
        Box::new(BufferedFile { file, owner: self })
    }

    fn owning<T>(self, body: impl FnOnce() -> T) -> T {
        let inner = Self::current();
        // SAFETY: both outlast the call. After an error, the rollback sets each anew.
        unsafe {
            pg_sys::CurrentResourceOwner = self.resources;
            pg_sys::CurrentMemoryContext = self.memory;
            let value = body();
            pg_sys::CurrentResourceOwner = inner.resources;
            pg_sys::CurrentMemoryContext = inner.memory;
            value
        }
    }
}

impl BufferedFile {
    fn seek(&mut self, number: usize) -> Result<()> {
        let page = number * (BLOCK_BYTES / pg_sys::BLCKSZ as usize);
        // SAFETY: the file is open.
        match self.owner.owning(|| unsafe { pg_sys::BufFileSeekBlock(self.file, page as _) }) {
            0 => Ok(()),
            _ => Err(Error::internal("could not seek in a temporary file")),
        }
    }
}

impl TemporaryFile for BufferedFile {
    fn write(&mut self, number: usize, block: &[u8]) -> Result<()> {
        self.seek(number)?;
        // SAFETY: the file is open, and Postgres only reads the block's bytes.
        self.owner.owning(|| unsafe {
            pg_sys::BufFileWrite(self.file, block.as_ptr().cast_mut().cast(), block.len());
        });
        Ok(())
    }

    fn read(&mut self, number: usize, block: &mut [u8]) -> Result<()> {
        pgrx::check_for_interrupts!();
        self.seek(number)?;
        // SAFETY: the file is open, and the block has room for that many bytes.
        let length = unsafe { pg_sys::BufFileRead(self.file, block.as_mut_ptr().cast(), block.len()) };
        if length == block.len() { Ok(()) } else { Err(Error::internal("a temporary file is too short")) }
    }
}

impl Drop for BufferedFile {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        // Closing writes what is left, so it fails again after a write that failed. That error stands.
        let _ = catch(|| {
            // SAFETY: the file is open, and is not used again.
            unsafe { pg_sys::BufFileClose(self.file) };
            Ok(())
        });
    }
}
