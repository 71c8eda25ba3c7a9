//! Lends a process to the crate that walks stacks and writes core files.

use std::cell::Ref;

use elsewhen_cpu::{ADDRESS_LIMIT, Backing};
use elsewhen_postmortem::{MappedFile, Mapping};

use super::Node;
use crate::base::id::Pid;
use crate::memory::space::{AddressSpace, Label};

impl Node {
    /// The process must not have ended.
    pub fn space_of(&self, pid: Pid) -> Ref<'_, AddressSpace> {
        self.threads[&self.processes[&pid].threads[0]].space.borrow()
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
