//! All that is kept only for someone who looks into a timeline. The kernel's state holds none of it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::notes::Notes;
use super::probe::Probe;
use super::trace;
use super::trace::Tracer;
use crate::base::clock::SECOND_NS;
use crate::base::id::NodeId;
use crate::base::stop::*;
use crate::file::terminal::Terminal;
use crate::process::call::name_of;
use crate::recorder::Recorder;
use crate::sites::Sites;
use crate::task::Task;

#[derive(Default)]
pub struct Debugger {
    /// A crash comes with its stack.
    pub keeps_stacks: bool,
    pub sites: Sites,
    /// Only the nodes that may run tests have these.
    pub notes: BTreeMap<NodeId, Notes>,
    pub recorder: Option<Box<Recorder>>,
    pub probe: Option<Box<Probe>>,
    pub tracer: Option<Tracer>,
    /// The terminal of the user's shell.
    pub console: Option<Rc<Terminal>>,
    /// Each attempt at a call is printed to standard error.
    pub prints_calls: bool,
    /// The number of a call to describe, counting from 0.
    pub wanted_call: Option<u64>,
    pub description: Option<String>,
}

impl Debugger {
    /// Comes after an attempt at a call, and before the ledger counts it.
    #[inline]
    pub fn observe_call(&mut self, task: &Task, outcome: &Outcome) {
        if self.tracer.is_some() || self.prints_calls || self.wanted_call.is_some() {
            self.describe_call(task, outcome);
        }
    }

    #[cold]
    fn describe_call(&mut self, task: &Task, outcome: &Outcome) {
        let ledger = &task.cluster.ledger;
        if let (Some(tracer), Some(copies)) = (&mut self.tracer, &ledger.copies) {
            tracer(
                task.now_ns(),
                task.node.id,
                trace::describe(task.tid, &task.call, copies, outcome),
            );
        }
        if self.wanted_call == Some(ledger.calls()) {
            self.description = Some(describe_exactly(task, outcome));
        }
        if self.prints_calls {
            eprintln!("{}", describe_exactly(task, outcome));
        }
    }
}

/// Gives all that the digest takes in of a call, so that two calls which differ read differently.
fn describe_exactly(task: &Task, outcome: &Outcome) -> String {
    let (name, args) = (name_of(task.call.number), task.call.args);
    let (host, tid, instructions) = (&task.node.hostname, task.tid, task.cluster.instructions);
    let (seconds, ns) = (task.now_ns() / SECOND_NS, task.now_ns() % SECOND_NS);
    format!(
        "{name}{args:x?} = {outcome:?}, by thread {tid} on {host}, at {seconds}.{ns:09}s \
         and instruction {instructions}"
    )
}
