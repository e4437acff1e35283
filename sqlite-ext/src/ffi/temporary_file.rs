//! A temporary file from the connection's VFS, opened as SQLite's own sorter opens one.

use std::ffi::c_int;
use std::ptr;

use canary_core::base::spool::{BLOCK_BYTES, TemporaryFile};
use canary_core::{Error, Result};
use sqlite3ext_sys::{sqlite3_file, sqlite3_vfs};

use super::{Connection, ERROR, OK, sqlite};

const VFS_POINTER: c_int = 27;

const READ_WRITE: c_int = 0x2;
const CREATE: c_int = 0x4;
const DELETE_ON_CLOSE: c_int = 0x8;
const EXCLUSIVE: c_int = 0x10;
const TEMP_JOURNAL: c_int = 0x1000;

/// Zeroed memory of the size that the VFS asks for. It has methods if it must be closed.
struct VfsFile(*mut sqlite3_file);

impl Connection {
    /// `None` if the VFS can make none, as when no temporary folder can be written.
    pub fn open_temporary_file(self) -> Option<Box<dyn TemporaryFile>> {
        let flags = READ_WRITE | CREATE | DELETE_ON_CLOSE | EXCLUSIVE | TEMP_JOURNAL;
        let mut vfs: *mut sqlite3_vfs = ptr::null_mut();
        // SAFETY: the connection is open, and this control writes one pointer. The VFS outlasts the
        // connection's cursors, and gets as much memory as it asks for. A null name asks it to choose one.
        unsafe {
            sqlite!(file_control(self.0, c"main".as_ptr(), VFS_POINTER, (&raw mut vfs).cast()));
            let size = vfs.as_ref()?.szOsFile as usize;
            let memory = ptr::NonNull::new(sqlite!(malloc64(size as u64)))?.as_ptr();
            memory.cast::<u8>().write_bytes(0, size);
            let file = VfsFile(memory.cast());
            let mut granted = 0;
            let code = (*vfs).xOpen?(vfs, ptr::null(), file.0, flags, &mut granted);
            if code == OK && !(*file.0).pMethods.is_null() { Some(Box::new(file)) } else { None }
        }
    }
}

fn offset(number: usize) -> i64 {
    number as i64 * BLOCK_BYTES as i64
}

fn outcome(code: Option<c_int>, verb: &str) -> Result<()> {
    match code.unwrap_or(ERROR) {
        OK => Ok(()),
        code => Err(Error::from_sqlite(code, format!("could not {verb} a temporary file"))
            .hint("Make room in SQLite's temporary folder, or set SQLITE_TMPDIR.")),
    }
}

impl TemporaryFile for VfsFile {
    fn write(&mut self, number: usize, block: &[u8]) -> Result<()> {
        // SAFETY: the file is open, and the block has that many bytes.
        let code = unsafe {
            let write = (*(*self.0).pMethods).xWrite;
            write.map(|write| write(self.0, block.as_ptr().cast(), block.len() as c_int, offset(number)))
        };
        outcome(code, "write")
    }

    fn read(&mut self, number: usize, block: &mut [u8]) -> Result<()> {
        // SAFETY: the file is open, and the block has room for that many bytes.
        let code = unsafe {
            let read = (*(*self.0).pMethods).xRead;
            read.map(|read| read(self.0, block.as_mut_ptr().cast(), block.len() as c_int, offset(number)))
        };
        outcome(code, "read")
    }
}

impl Drop for VfsFile {
    fn drop(&mut self) {
        // SAFETY: a file that has methods must be closed, even if opening it failed. The memory is SQLite's.
        unsafe {
            if let Some(close) = (*self.0).pMethods.as_ref().and_then(|methods| methods.xClose) {
                close(self.0);
            }
            sqlite!(free(self.0.cast()));
        }
    }
}
