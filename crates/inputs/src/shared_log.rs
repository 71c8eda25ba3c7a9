//! A file of values that several processes append to. The first value of each key stands.
//!
//! A file for each value would be simpler. But Go's build cache alone gives tens of thousands of
//! them, and some disks take a minute to delete so many.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub type Key = [u8; 32];

/// A record is its key, the length of its value, and that value.
const HEADER_BYTES: u64 = (size_of::<Key>() + size_of::<u64>()) as u64;

pub struct SharedLog {
    path: PathBuf,
    /// Where the values lie, of the records before `end`.
    values: BTreeMap<Key, Range<u64>>,
    end: u64,
}

impl SharedLog {
    /// The file must be there already.
    pub fn new(path: PathBuf) -> Self {
        Self { path, values: BTreeMap::new(), end: 0 }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn get(&mut self, key: &Key) -> io::Result<Option<Vec<u8>>> {
        let file = self.lock()?;
        self.read(&file, key)
    }

    /// Appends `value`, unless the key has one already. Then it gives that one.
    pub fn offer(&mut self, key: &Key, value: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let file = self.lock()?;
        let earlier = self.read(&file, key)?;
        if earlier.is_none() {
            let length = (value.len() as u64).to_le_bytes();
            file.write_all_at(&[key.as_slice(), &length, value].concat(), self.end)?;
        }
        Ok(earlier)
    }

    fn read(&self, file: &File, key: &Key) -> io::Result<Option<Vec<u8>>> {
        let Some(place) = self.values.get(key) else { return Ok(None) };
        let mut value = vec![0; (place.end - place.start) as usize];
        file.read_exact_at(&mut value, place.start)?;
        Ok(Some(value))
    }

    /// Also notes the new records. It opens the file afresh, since forks would share a lock.
    fn lock(&mut self) -> io::Result<File> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        file.lock()?;
        let (size, mut reader) = (file.metadata()?.len(), BufReader::new(&file));
        reader.seek(SeekFrom::Start(self.end))?;
        while self.end + HEADER_BYTES <= size {
            let (mut key, mut length) = (Key::default(), [0; size_of::<u64>()]);
            reader.read_exact(&mut key)?;
            reader.read_exact(&mut length)?;
            let (start, length) = (self.end + HEADER_BYTES, u64::from_le_bytes(length));
            if length > size - start {
                break;
            }
            reader.seek_relative(length as i64)?;
            self.end = start + length;
            self.values.insert(key, start..self.end);
        }
        // A process that was killed as it wrote has left a part of a record.
        if self.end < size {
            file.set_len(self.end)?;
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_that_race_agree_on_the_first_value() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let write = |writer: u8| {
            let mut log = SharedLog::new(file.path().into());
            let own = vec![writer; usize::from(writer) * 5_000];
            let offer = |key| log.offer(&[key; 32], &own).unwrap().unwrap_or(own.clone());
            Vec::from_iter((0..200).map(offer))
        };
        let seen = std::thread::scope(|scope| {
            [0, 1, 2].map(|writer| scope.spawn(move || write(writer))).map(|it| it.join().unwrap())
        });
        assert!(seen.iter().all(|values| *values == write(3)));
    }

    #[test]
    fn a_torn_record_is_dropped() {
        for kept in [1, HEADER_BYTES, HEADER_BYTES + 99] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let open = || SharedLog::new(file.path().into());
            open().offer(&[1; 32], &[0; 100]).unwrap();
            file.as_file().set_len(kept).unwrap();
            assert_eq!(open().offer(&[1; 32], b"whole").unwrap(), None);
            assert_eq!(open().get(&[1; 32]).unwrap().unwrap(), b"whole");
            assert_eq!(open().get(&[0; 32]).unwrap(), None);
        }
    }
}
