//! Names the places in programs' code, for triggers and for a search. It only reads guests.

mod authorship;
mod calls;
mod conflicts;
mod hold_points;
mod log;
mod stops;
mod words;

pub use authorship::{Author, Authors, Trail, WRAPPER_REACH};
pub use calls::{SiteCall, path_at};
pub use conflicts::Conflicts;
use elsewhen_cpu::Cpu;
use elsewhen_faults::Place;
use elsewhen_postmortem::Unwinder;
pub use hold_points::HoldPoints;
pub use log::SiteLog;
pub use stops::Stops;
pub use words::{Word, Words};
use xxhash_rust::xxh3::xxh3_64;

use crate::api::site::HoldPoint;
use crate::task::Task;

/// Names keep 48 bits, which survive JSON tools that use floats.
const NAME_SHIFT: u32 = 16;
const FUNCTIONS_DESCRIBED: usize = 8;
/// The functions that languages put between every program and the kernel or its locks.
const PLUMBING: [&str; 30] = [
    "_",
    "pthread_",
    "sync.",
    "syscall",
    "internal/",
    "runtime",
    "golang.org/x/sys",
    "os.",
    "io.",
    "net.",
    "bufio.",
    "context.",
    "fmt.",
    "time.",
    "testing.",
    "test::",
    "<test::",
    "alloc::",
    "<alloc::",
    "std::",
    "<std::",
    "core::",
    "<core::",
    "Java_",
    "java.",
    "jdk.",
    "sun.",
    "org.junit.",
    "org.apache.maven.",
    "org.codehaus.plexus.",
];

#[derive(Default)]
pub struct Sites {
    unwinder: Unwinder,
    /// Only a search keeps these three.
    pub hold_points: Option<HoldPoints>,
    pub log: Option<SiteLog>,
    pub conflicts: Option<Conflicts>,
    /// When the step in hand began.
    pub step_ns: u64,
    /// When its quantum began, with the count of instructions then.
    pub quantum: (u64, u64),
    pub lookups: stops::Lookups,
}

fn name(words: &[u64]) -> u64 {
    xxh3_64(bytemuck::cast_slice(words)) >> NAME_SHIFT
}

pub fn is_plumbing(function: &str) -> bool {
    PLUMBING.iter().any(|start| function.starts_with(start))
}

impl Sites {
    /// Takes in the accesses of a step, if they are being watched.
    #[inline]
    pub fn record_accesses(&mut self, task: &Task, cpu: &Cpu) {
        if let Self { log: Some(log), conflicts: Some(conflicts), step_ns, unwinder, .. } = self
            && log.watches(task.node.id)
        {
            conflicts.add(task, cpu.accesses(), *step_ns, (log, unwinder));
        }
        if let Self { hold_points: Some(points), step_ns, quantum, unwinder, .. } = self {
            let (time_ns, offset) = (quantum.0, task.cluster.instructions - quantum.1);
            let start =
                HoldPoint { time_ns, offset, step_ns: *step_ns, is_contested: false, promise: 0.0 };
            points.add(task, cpu.accesses(), start, unwinder);
        }
    }

    pub fn site_of(&mut self, task: &Task, call: &SiteCall) -> u64 {
        let thread = task.thread();
        let stack = self.unwinder.hash(&task.space.borrow().memory, &thread.context);
        let thread_name =
            Vec::from_iter(thread.name.iter().copied().filter(u8::is_ascii_alphabetic));
        name(&[call.object(), stack, xxh3_64(&thread_name), call.size_class.into()])
    }

    pub fn record(&mut self, task: &Task, call: &SiteCall) {
        let site = self.site_of(task, call);
        self.log.iter_mut().for_each(|log| log.add_call(task, call, site, self.step_ns));
    }

    pub fn is_at(&mut self, place: &Place, task: &Task, call: &SiteCall) -> bool {
        if let Some(site) = place.site {
            return site == self.site_of(task, call);
        }
        if place.file.as_ref().is_some_and(|part| !call.is_on(part)) {
            return false;
        }
        place.functions.is_empty() || {
            let stack =
                self.unwinder.functions(&task.space.borrow().memory, &task.thread().context);
            place.functions.iter().all(|part| stack.iter().any(|function| function.contains(part)))
        }
    }

    /// Names the file and the program's own functions, for a person or for another build.
    pub fn describe(&mut self, place: &Place, task: &Task, call: Option<&SiteCall>) -> Place {
        let stack = self.unwinder.functions(&task.space.borrow().memory, &task.thread().context);
        let own = stack.into_iter().skip_while(|name| is_plumbing(name));
        let functions = own.take(FUNCTIONS_DESCRIBED).map(String::from).collect();
        Place { site: place.site, file: call.map(SiteCall::object_name), functions }
    }
}
