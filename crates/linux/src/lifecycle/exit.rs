//! A thread ends itself or its process.

use crate::api::event::{Ending, Event};
use crate::base::stop::*;
use crate::task::Task;

/// What would follow is our failure and not the program's.
pub fn report_unrunnable(task: &mut Task, description: String) {
    task.cluster.events.push_back(Event::Unrunnable { node: task.node.id, description });
}

pub fn exit_process(task: &mut Task, ending: Ending) -> Stop {
    if task.process().traces_exit && matches!(ending, Ending::Exited(1..)) {
        let call_path = task.node.postmortem(task.tid).call_path(&task.thread().context);
        task.node.process_mut(task.pid).exit_call_path = Some(call_path);
    }
    task.node.end_process(task.cluster, task.pid, ending);
    Stop::Diverted
}

pub fn exit_thread(task: &mut Task, status: u8) -> Stop {
    if task.process().threads.len() == 1 {
        return exit_process(task, Ending::Exited(status));
    }
    task.node.end_thread(task.cluster, task.tid);
    task.node.choose_receivers(&mut task.cluster.waits, task.pid);
    Stop::Diverted
}
