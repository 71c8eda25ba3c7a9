//! What the tests on a node are doing, as their system calls show it.

use std::collections::BTreeSet;

use elsewhen_faults::CallKind;
use syscalls::Sysno;

use crate::base::id::Pid;
use crate::base::stop::*;
use crate::sites::{SiteCall, path_at};
use crate::task::Task;

const REPORTS_MAX: usize = 10_000;
const STARTS_MAX: usize = 100_000;
const ARGUMENTS_KEPT: u64 = 4;

#[derive(Default)]
pub struct Notes {
    /// When the node began to send, if it has received nothing since.
    pub asked_ns: Option<u64>,
    /// When it last sent anything.
    pub sent_ns: u64,
    /// The paths of the XML files that it has written.
    pub reports: BTreeSet<String>,
    pub starts: Vec<Start>,
}

/// A node has started a thread, a process or a program.
pub struct Start {
    /// The beginning of the step that did so.
    pub time_ns: u64,
    /// The process that made the call, and its parent.
    pub pid: Pid,
    pub parent: Pid,
    /// A program has its first few arguments here.
    pub arguments: Vec<Vec<u8>>,
}

impl Notes {
    /// The arguments of a program are gone once it has started.
    pub(crate) fn before_call(&mut self, task: &Task, time_ns: u64) {
        let argument = |index: u64| {
            let (mut word, list) = ([0; 8], task.call.args[1]);
            task.space.borrow().memory.read(list.wrapping_add(8 * index), &mut word).ok()?;
            Some(u64::from_le_bytes(word)).filter(|&it| it != 0).map(|it| path_at(task, it))
        };
        let arguments = match Sysno::new(task.call.number as usize) {
            _ if task.call.resumed || self.starts.len() >= STARTS_MAX => return,
            Some(Sysno::execve) => (0..ARGUMENTS_KEPT).map_while(argument).collect(),
            Some(Sysno::clone | Sysno::clone3 | Sysno::fork | Sysno::vfork) => Vec::new(),
            _ => return,
        };
        self.starts.push(Start {
            time_ns,
            pid: task.pid,
            parent: task.process().parent,
            arguments,
        });
    }

    pub(crate) fn after_call(&mut self, call: &SiteCall, outcome: &Outcome, time_ns: u64) {
        match (call.kind, outcome) {
            (CallKind::Send, Ok(1..)) => {
                self.asked_ns.get_or_insert(time_ns);
                self.sent_ns = time_ns;
            }
            (CallKind::Receive, Ok(_)) => self.asked_ns = None,
            (CallKind::Write | CallKind::Rename, Ok(_)) if self.reports.len() < REPORTS_MAX => {
                self.reports.extend(Some(call.exact_name()).filter(|it| it.ends_with(".xml")));
            }
            _ => {}
        }
    }
}
