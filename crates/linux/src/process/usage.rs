//! Counts of what a thread, a process or a node has done, which guests can read back.

#[derive(Clone, Copy, Default)]
pub struct Switches {
    /// Counted as the wait ends.
    pub voluntary: u64,
    pub involuntary: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Transfers {
    pub calls: u64,
    pub bytes: u64,
}

impl Transfers {
    /// A long call moves its bytes in pieces, and `done` came before this one.
    pub fn add(&mut self, done: u64, bytes: usize) {
        self.calls += u64::from(done == 0);
        self.bytes += bytes as u64;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub switches: Switches,
    pub reads: Transfers,
    pub writes: Transfers,
    /// Every file is in the cache, so no read reaches the disk.
    pub disk_writes: Transfers,
}
