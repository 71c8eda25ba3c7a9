//! What a node keeps on disk, and the rules for changing it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::protocol::{List, Reply};

pub struct Replica {
    folder: PathBuf,
    /// The highest term seen. Leaders of earlier terms are refused.
    term: u64,
    list: List,
}

impl Replica {
    pub fn load(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let (term, list) = match fs::read(folder.join("state")) {
            Ok(bytes) => serde_json::from_slice(&bytes)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Default::default(),
            Err(error) => return Err(error),
        };
        Ok(Self { folder: folder.to_owned(), term, list })
    }

    pub fn term(&self) -> u64 {
        self.term
    }

    pub fn orders(&self) -> usize {
        self.list.orders.len()
    }

    pub fn learn_term(&mut self, term: u64) -> io::Result<()> {
        if term > self.term { self.save(term, self.list.clone()) } else { Ok(()) }
    }

    /// A node votes once in a term, so no term has two leaders.
    pub fn vote(&mut self, term: u64) -> io::Result<Reply> {
        if term <= self.term {
            return Ok(Reply::No { term: self.term });
        }
        self.save(term, self.list.clone())?;
        Ok(Reply::Yes(self.list.clone()))
    }

    pub fn keep(&mut self, list: List) -> io::Result<Reply> {
        if list.term < self.term {
            return Ok(Reply::No { term: self.term });
        }
        // A delayed message must not undo a later one.
        if list.is_newer_than(&self.list) {
            if list.orders.len() < self.orders() {
                println!(
                    "term {} replaces my {} orders with {}",
                    list.term,
                    self.orders(),
                    list.orders.len()
                );
            }
            self.save(list.term, list)?;
        }
        Ok(Reply::Yes(self.list.clone()))
    }

    /// A crash leaves the old state or the new one, never a mix.
    fn save(&mut self, term: u64, list: List) -> io::Result<()> {
        let draft = self.folder.join("state.new");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(&(term, &list))?)?;
        file.sync_all()?;
        fs::rename(draft, self.folder.join("state"))?;
        File::open(&self.folder)?.sync_all()?;
        (self.term, self.list) = (term, list);
        Ok(())
    }
}
