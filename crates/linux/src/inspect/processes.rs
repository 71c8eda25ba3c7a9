//! A look at a node's processes from outside.

use std::cell::Ref;

use elsewhen_cpu::{ADDRESS_LIMIT, Backing, Protection};
use elsewhen_postmortem::{MappedFile, Mapping};
use serde::{Deserialize, Serialize};

use crate::Pid;
use crate::memory::{AddressSpace, Label};
use crate::node::Node;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProcessEntry {
    pub pid: Pid,
    pub name: String,
    pub processor_ns: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProcessState {
    /// The path on its node.
    pub program: Vec<u8>,
    pub auxiliary: Vec<u8>,
    pub threads: Vec<ThreadState>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadState {
    pub tid: Pid,
    pub name: String,
    /// In the order of their encodings.
    pub registers: [u64; 16],
    pub rip: u64,
    pub rflags: u64,
    /// As `xsave` writes it.
    pub extended: Vec<u8>,
}

/// The methods that take a process require one that has not ended.
impl Node {
    pub fn list_processes(&self) -> Vec<ProcessEntry> {
        let entries = self.processes.values().filter_map(|process| {
            let name = self.threads[process.threads.first()?].display_name().into();
            Some(ProcessEntry { pid: process.pid, name, processor_ns: process.processor_ns })
        });
        entries.collect()
    }

    fn space_of(&self, pid: Pid) -> Ref<'_, AddressSpace> {
        self.threads[&self.processes[&pid].threads[0]].space.borrow()
    }

    pub fn process_state(&self, pid: Pid) -> ProcessState {
        let process = &self.processes[&pid];
        let threads = process.threads.iter().map(|&tid| {
            let (thread, context) = (&self.threads[&tid], &self.threads[&tid].context);
            ThreadState {
                tid,
                name: thread.display_name().into(),
                registers: *context.registers(),
                rip: context.rip,
                rflags: context.rflags,
                extended: context.save_extended().into(),
            }
        });
        ProcessState {
            program: process.program.iter().flat_map(|program| program.path.clone()).collect(),
            auxiliary: self.space_of(pid).auxiliary.to_vec(),
            threads: threads.collect(),
        }
    }

    /// As far as it is mapped.
    pub fn read_memory(&self, pid: Pid, address: u64, len: u64) -> Vec<u8> {
        let space = self.space_of(pid);
        let len = space.reach(address..address.saturating_add(len), Protection::READ);
        let mut bytes = vec![0; len as usize];
        space.memory.read(address, &mut bytes).map_or(Vec::new(), |()| bytes)
    }

    /// The process of this thread, which comes first in it.
    pub fn postmortem(&self, tid: Pid) -> elsewhen_postmortem::Process<'_> {
        let (pid, name) = (self.threads[&tid].pid, self.threads[&tid].name.clone());
        let others = self.processes[&pid].threads.iter().copied().filter(|&other| other != tid);
        let threads =
            [tid].into_iter().chain(others).map(|tid| (tid, *self.threads[&tid].context.clone()));
        let space = self.space_of(pid);
        let mappings = space.memory.regions(0..ADDRESS_LIMIT).map(|region| {
            let file = match (&region.label, &region.backing) {
                (Label::File(file), Backing::Private { pages, offset }) => Some(MappedFile {
                    path: file.path.clone(),
                    offset: *offset,
                    pages: pages.clone(),
                }),
                _ => None,
            };
            Mapping { range: region.start..region.end, protection: region.protection, file }
        });
        elsewhen_postmortem::Process {
            pid,
            name,
            arguments: space.arguments.clone(),
            auxiliary: space.auxiliary.to_vec(),
            threads: threads.collect(),
            mappings: mappings.collect(),
            read: Box::new(move |address, bytes| space.memory.read(address, bytes).is_ok()),
        }
    }
}
