//! A look at a node's processes from outside.

use elsewhen_cpu::Protection;
use serde::{Deserialize, Serialize};

use crate::base::id::Pid;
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
}
