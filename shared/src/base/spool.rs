//! Records that are written once and read back in order, from a temporary file of the engine's once
//! they outgrow a little memory.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use crate::base::Result;
use crate::base::limits::{UNSPILLED, no_room};

/// A whole number of Postgres's pages, however it was built, and not too much for one of SQLite's writes.
pub const BLOCK_BYTES: usize = 32 << 10;

/// A small result touches no file.
const BLOCKS_IN_MEMORY: usize = 128;

/// A file that the engine places, limits and removes. Each block has [`BLOCK_BYTES`].
pub trait TemporaryFile {
    /// Blocks are written in order, each once.
    fn write(&mut self, number: usize, block: &[u8]) -> Result<()>;
    fn read(&mut self, number: usize, block: &mut [u8]) -> Result<()>;
}

/// Makes the file, during the call that asked for it. `None` if the engine can't or mayn't.
pub type OpenTemporaryFile = Box<dyn FnOnce() -> Option<Box<dyn TemporaryFile>>>;

/// A clone is another handle on the same records.
#[derive(Clone)]
pub struct Spool(Rc<RefCell<Blocks>>);

/// The bytes are those of `first`, then of the file, then of `last`.
struct Blocks {
    first: Vec<Vec<u8>>,
    open: Option<OpenTemporaryFile>,
    file: Option<Box<dyn TemporaryFile>>,
    in_file: usize,
    /// Never full.
    last: Vec<u8>,
}

impl Spool {
    pub fn new(open: OpenTemporaryFile) -> Self {
        let blocks = Blocks { first: Vec::new(), open: Some(open), file: None, in_file: 0, last: Vec::new() };
        Self(Rc::new(RefCell::new(blocks)))
    }

    /// Where the next record will begin.
    pub fn end(&self) -> u64 {
        let blocks = self.0.borrow();
        (blocks.first.len() + blocks.in_file) as u64 * BLOCK_BYTES as u64 + blocks.last.len() as u64
    }

    pub fn push(&self, record: &[u8]) -> Result<()> {
        let mut blocks = self.0.borrow_mut();
        blocks.append(&(record.len() as u64).to_le_bytes())?;
        blocks.append(record)
    }

    /// The records between two of its earlier ends.
    pub fn read(&self, range: Range<u64>) -> SpoolReader {
        SpoolReader { spool: self.clone(), range, block: Vec::new(), block_number: None, record: Vec::new() }
    }
}

impl Blocks {
    fn append(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (fitting, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - self.last.len()));
            self.last.extend_from_slice(fitting);
            bytes = rest;
            if self.last.len() == BLOCK_BYTES {
                self.put_last_away()?;
            }
        }
        Ok(())
    }

    fn put_last_away(&mut self) -> Result<()> {
        if self.first.len() == BLOCKS_IN_MEMORY
            && let Some(open) = self.open.take()
        {
            self.file = open();
        }
        if let Some(file) = &mut self.file {
            file.write(self.in_file, &self.last)?;
            self.in_file += 1;
        } else {
            self.keep_last_in_memory()?;
        }
        self.last.clear();
        Ok(())
    }

    fn keep_last_in_memory(&mut self) -> Result<()> {
        const WHAT: &str = "a result for which there is no temporary file";
        UNSPILLED.check((self.first.len() + 1) * BLOCK_BYTES, WHAT)?;
        let mut block = Vec::new();
        block.try_reserve_exact(BLOCK_BYTES).map_err(|_| no_room(WHAT))?;
        // What else the call allocates can't fail softly, so this must not take the last of the memory.
        if self.first.len() % BLOCKS_IN_MEMORY == BLOCKS_IN_MEMORY - 1 && self.open.is_none() {
            super::limits::need_room(64 << 20, WHAT)?;
        }
        block.extend_from_slice(&self.last);
        self.first.push(block);
        Ok(())
    }

    fn load(&mut self, number: usize, block: &mut Vec<u8>) -> Result<()> {
        match (number.checked_sub(self.first.len()), &mut self.file) {
            (None, _) => block.clone_from(&self.first[number]),
            (Some(number), Some(file)) if number < self.in_file => {
                block.resize(BLOCK_BYTES, 0);
                file.read(number, block)?;
            }
            _ => block.clone_from(&self.last),
        }
        Ok(())
    }
}

pub struct SpoolReader {
    spool: Spool,
    /// What is still to be read.
    range: Range<u64>,
    block: Vec<u8>,
    block_number: Option<usize>,
    record: Vec<u8>,
}

impl SpoolReader {
    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        if self.range.is_empty() {
            return Ok(None);
        }
        self.take(size_of::<u64>())?;
        let length = self.record.first_chunk().copied().map_or(0, u64::from_le_bytes);
        self.take(length as usize)?;
        Ok(Some(&self.record))
    }

    /// Replaces `record` with the next `length` bytes.
    fn take(&mut self, length: usize) -> Result<()> {
        self.record.clear();
        if length as u64 > self.range.end - self.range.start {
            return Err(super::Error::internal("a temporary file is damaged"));
        }
        while self.record.len() < length {
            let number = (self.range.start / BLOCK_BYTES as u64) as usize;
            if self.block_number != Some(number) {
                self.spool.0.borrow_mut().load(number, &mut self.block)?;
                self.block_number = Some(number);
            }
            let unread = &self.block[(self.range.start % BLOCK_BYTES as u64) as usize..];
            let wanted = &unread[..unread.len().min(length - self.record.len())];
            self.record.extend_from_slice(wanted);
            self.range.start += wanted.len() as u64;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl TemporaryFile for Vec<Vec<u8>> {
        fn write(&mut self, number: usize, block: &[u8]) -> Result<()> {
            assert_eq!(number, self.len());
            self.push(block.into());
            Ok(())
        }

        fn read(&mut self, number: usize, block: &mut [u8]) -> Result<()> {
            block.copy_from_slice(&self[number]);
            Ok(())
        }
    }

    #[test]
    fn records_come_back_whether_or_not_there_is_a_file() {
        let records = [0, 1, BLOCK_BYTES - 25, BLOCKS_IN_MEMORY * BLOCK_BYTES, 3 * BLOCK_BYTES + 1, 5]
            .map(|length| (0..length).map(|at| (at % 251) as u8).collect::<Vec<_>>());
        for has_file in [true, false] {
            let file: Box<dyn TemporaryFile> = Box::new(Vec::<Vec<u8>>::new());
            let spool = Spool::new(Box::new(move || has_file.then_some(file)));
            for record in &records {
                spool.push(record).unwrap();
            }
            assert_eq!(spool.0.borrow().in_file > 0, has_file);
            let mut reader = spool.read(0..spool.end());
            for record in &records {
                assert!(reader.next_record().unwrap() == Some(record), "{} bytes", record.len());
            }
            assert_eq!(reader.next_record().unwrap(), None);
        }
    }
}
