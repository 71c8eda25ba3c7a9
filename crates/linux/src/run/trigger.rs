//! Spots the points in system calls at which a fault may be waiting to start.

use elsewhen_faults::TriggerEvent;
use elsewhen_faults::TriggerEvent::*;
use syscalls::Sysno;

use crate::api::event::Event;
use crate::base::readiness::READABLE;
use crate::fs::inode::Kind;
use crate::task::Task;

/// The events on either side of this attempt, if it has them.
pub(super) fn trigger_points(task: &Task) -> [Option<TriggerEvent>; 2] {
    use Sysno::*;
    if task.node.watched.is_empty() {
        return [None; 2];
    }
    let file = task.call.file.clone().or_else(|| task.file(task.call.args[0]).ok());
    let file = file.filter(
        |file| matches!(file.inode.kind, Kind::Socket(it) if task.cluster.network.is_internet(it)),
    );
    let is_first = !task.call.resumed;
    match (Sysno::new(task.call.number as usize), file) {
        (Some(fsync | fdatasync | msync | sync | syncfs), _) => {
            [is_first.then_some(BeforeFsync), Some(AfterFsync)]
        }
        (Some(write | writev | sendto | sendmsg | sendmmsg | sendfile), Some(_)) => {
            [is_first.then_some(BeforeSend), Some(AfterSend)]
        }
        (Some(read | readv | recvfrom | recvmsg | recvmmsg), Some(file)) => {
            let has_data = task.readiness(&file) & READABLE != 0;
            [has_data.then_some(BeforeReceive), Some(AfterReceive)]
        }
        _ => [None; 2],
    }
}

/// Tells the kernel's caller if it asked for this event, and says whether it did.
pub(super) fn reach_trigger(task: &mut Task, event: Option<TriggerEvent>) -> bool {
    let Some(event) = event.filter(|event| task.node.watched.remove(event)) else {
        return false;
    };
    task.cluster.events.push_back(Event::Triggered { node: task.node.id, event });
    true
}
