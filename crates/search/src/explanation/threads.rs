//! Where every thread stands in a hang.

use std::collections::{BTreeMap, BTreeSet};

use elsewhen_project::Role;
use elsewhen_world::{Frame, Point, ThreadSketch, built_in};
use serde::{Deserialize, Serialize};

use super::goroutines::{self, Goroutine};
use super::wording::{node, who};
use crate::Finding;
use crate::worker::{Goal, Halt, Look, Worker};

const GROUPS_MAX: usize = 100;
const DUMP_LINES_MAX: usize = 1_500;
const DUMP_NS: u64 = 2_000_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hang {
    pub time_ns: u64,
    pub threads: Vec<ThreadGroup>,
    /// What the runtimes of Go and Java printed of their own stacks, when asked in a branch.
    pub dump: Vec<String>,
}

/// Threads of one node that have the same stack, and wait for the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadGroup {
    pub node: String,
    pub names: Vec<String>,
    pub state: String,
    pub stack: Vec<Frame>,
}

/// The worker must stand in the hang.
pub(super) fn look(finding: &Finding, worker: &mut Worker) -> Result<Option<Hang>, Halt> {
    let (name, services) = (&*finding.property.name, &finding.project.services);
    if finding.hung_from_ns().is_none() && name != built_in::DEADLOCKS {
        return Ok(None);
    }
    let is_suspect = |&index: &usize| match name {
        built_in::SERVICE => services[index].role() == Some(Role::Server),
        _ => services[index].name == finding.property.sighting.node,
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for index in (0..services.len()).filter(is_suspect) {
        for ThreadSketch { actor, state, stack } in
            worker.look::<Vec<_>>(Look::SketchThreads(index))?
        {
            groups.entry((index, stack, state)).or_default().push(actor);
        }
    }
    let stacks: Vec<Vec<Frame>> =
        worker.look(Look::NameStacks(groups.keys().map(|it| it.1).collect()))?;
    let (mut threads, mut runtimes) = (Vec::new(), BTreeSet::new());
    for (((index, _, state), actors), stack) in groups.into_iter().zip(stacks) {
        let is_go = stack
            .iter()
            .any(|it| it.function.as_deref().is_some_and(|it| it.starts_with("runtime.mstart")));
        runtimes.extend(
            actors.iter().filter(|it| is_go || it.name == "VM Thread").map(|it| (index, it.pid)),
        );
        let (node, names) = (node(finding, index).into(), actors.iter().map(who).collect());
        threads.push(ThreadGroup { node, names, state, stack });
    }
    let time_ns = worker.run(Goal::Effort(0))?.point.time_ns;
    let mut dump = Vec::new();
    for &(index, pid) in &runtimes {
        // Go exits once it has printed, and that would end the timeline while others still print.
        let (mut branch, name) = (worker.fork()?, node(finding, index));
        branch.look::<()>(Look::Signal(index, pid, libc::SIGQUIT as u8))?;
        branch.run(Goal::Point(Point::at(time_ns + DUMP_NS)))?;
        let lines = branch.take_lines()?;
        let own = lines.iter().filter(|it| it.node.as_deref() == Some(name));
        add_goroutines(&mut threads, name, goroutines::read(own.clone().map(|it| &*it.text)));
        dump.extend(
            own.take(DUMP_LINES_MAX / runtimes.len()).map(|it| format!("{name} | {}", it.text)),
        );
    }
    // A stack that the replicas all have is most likely how they idle.
    let all = threads.clone();
    threads.sort_by_cached_key(|own| all.iter().filter(|it| it.stack == own.stack).count());
    threads.truncate(GROUPS_MAX);
    Ok(Some(Hang { time_ns, threads, dump }))
}

/// They take the place of the node's threads that are only in the runtime.
fn add_goroutines(threads: &mut Vec<ThreadGroup>, node: &str, goroutines: Vec<Goroutine>) {
    if !goroutines.is_empty() {
        let is_in_runtime =
            |it: &Frame| it.function.as_ref().is_some_and(|it| it.starts_with("runtime."));
        threads.retain(|it| it.node != node || !it.stack.iter().all(is_in_runtime));
    }
    for Goroutine { name, state, stack } in goroutines {
        match threads
            .iter_mut()
            .find(|it| (&*it.node, &it.state, &it.stack) == (node, &state, &stack))
        {
            Some(group) => group.names.push(name),
            None => {
                threads.push(ThreadGroup { node: node.into(), names: vec![name], state, stack })
            }
        }
    }
}
