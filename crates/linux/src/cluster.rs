//! What all nodes share: the network, the wait queues, the journal, the inputs and the digest.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::Read;
use std::rc::Rc;

use elsewhen_inputs::Inputs;
use elsewhen_net::Network;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::disk::Journal;
use crate::file::ClosedFiles;
use crate::fs::inode::Inode;
use crate::fs::quota::Quota;
use crate::fs::watch::Watches;
use crate::inspect::{Probe, Trace};
use crate::ledger::Ledger;
use crate::terminal::Terminal;
use crate::wait::{Key, Waits};
use crate::{Event, VolumeSource};

pub struct Cluster<'host> {
    pub inputs: &'host mut Inputs,
    /// What a process started with [`crate::Streams::Attached`] reads.
    pub standard_input: Option<&'host mut dyn Read>,
    pub network: Network,
    pub waits: Waits,
    pub closed_files: ClosedFiles,
    pub watches: Watches,
    pub volumes: BTreeMap<VolumeSource, Rc<Inode>>,
    pub journal: Journal,
    pub quota: Quota,
    pub events: VecDeque<Event>,
    pub unsupported: BTreeSet<String>,
    pub refusals: Vec<crate::Refusal>,
    pub ledger: Ledger,
    pub instructions: u64,
    /// Every address space holds a clone, so that they can be counted.
    pub spaces: Rc<()>,
    pub spaces_made: u64,
    pub last_id: u64,
    pub keeps_stacks: bool,
    pub probe: Option<Box<Probe>>,
    pub trace: Option<Box<Trace>>,
    pub console: Option<Rc<Terminal>>,
}

impl<'host> Cluster<'host> {
    pub fn new(inputs: &'host mut Inputs, seed: u64) -> Self {
        Self {
            inputs,
            standard_input: None,
            network: Network::new(xxh3_64_with_seed(b"network", seed)),
            waits: Waits::default(),
            closed_files: ClosedFiles::default(),
            watches: Default::default(),
            volumes: BTreeMap::new(),
            journal: Journal::default(),
            quota: Quota::new(),
            events: VecDeque::new(),
            unsupported: BTreeSet::new(),
            refusals: Vec::new(),
            ledger: Ledger::default(),
            instructions: 0,
            spaces: Rc::new(()),
            spaces_made: 0,
            last_id: 15,
            keeps_stacks: false,
            probe: None,
            trace: None,
            console: None,
        }
    }

    /// A number for an inode, an open file, a device or an address space; never used twice.
    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Finishes what the last step set off: files whose last reference went, and socket events.
    pub fn settle(&mut self, now_ns: u64) {
        while let Some(closed) = self.closed_files.pop() {
            closed.release(self, now_ns);
        }
        while let Some((socket, events)) = self.network.pop_wakeup() {
            self.waits.wake(Key::Socket(socket), crate::file::with_synonyms(events));
        }
    }
}
