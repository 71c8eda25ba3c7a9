//! Spots the points in system calls at which a fault may be waiting to start.

use elsewhen_faults::TriggerEvent::{self, *};
use syscalls::Sysno;

use crate::Event;
use crate::file::READABLE;
use crate::fs::inode::Kind;
use crate::task::Task;

impl Task<'_, '_> {
    /// The events on either side of this attempt, if it has them.
    pub(super) fn trigger_points(&self) -> [Option<TriggerEvent>; 2] {
        use Sysno::*;
        if self.node.watched.is_empty() {
            return [None; 2];
        }
        let file = self.call.file.clone().or_else(|| self.file(self.call.args[0]).ok());
        let file = file.filter(|file| {
            matches!(file.inode.kind, Kind::Socket(it) if self.cluster.network.is_internet(it))
        });
        let is_first = !self.call.resumed;
        match (Sysno::new(self.call.number as usize), file) {
            (Some(fsync | fdatasync | msync | sync | syncfs), _) => {
                [is_first.then_some(BeforeFsync), Some(AfterFsync)]
            }
            (Some(write | writev | sendto | sendmsg | sendmmsg | sendfile), Some(_)) => {
                [is_first.then_some(BeforeSend), Some(AfterSend)]
            }
            (Some(read | readv | recvfrom | recvmsg | recvmmsg), Some(file)) => {
                let has_data = file.readiness(self) & READABLE != 0;
                [has_data.then_some(BeforeReceive), Some(AfterReceive)]
            }
            _ => [None; 2],
        }
    }

    /// Tells the kernel's caller if it asked for this event, and says whether it did.
    pub(super) fn reach_trigger(&mut self, event: Option<TriggerEvent>) -> bool {
        let Some(event) = event.filter(|event| self.node.watched.remove(event)) else {
            return false;
        };
        self.cluster.events.push_back(Event::Triggered { node: self.node.id, event });
        true
    }
}
