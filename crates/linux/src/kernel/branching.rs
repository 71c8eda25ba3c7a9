//! What a search needs of the kernel: new futures, the cost so far, and signs of new behaviour.

use elsewhen_cpu::{Addressing, SharedPages};
use elsewhen_inputs::Inputs;
use elsewhen_postmortem::{Branching, branching_functions};
use elsewhen_random::{Purpose, Stream};

use super::Kernel;
use crate::api::error::KernelError;
use crate::api::event::NewCode;
use crate::api::point::Point;
use crate::api::site::{HoldPoint, Occurrence};
use crate::base::id::{NodeId, Pid};
use crate::sites::{HoldPoints, SiteLog};

const EFFORT_PER_STEP: u64 = 500;
const EFFORT_PER_ADDRESS_SPACE: u64 = 300_000;

impl Kernel<'_> {
    pub fn point(&self) -> Point {
        self.point
    }

    /// What the timeline has cost the host, in instructions or their like. Unlike real time, it is
    /// the same on every run.
    pub fn effort(&self) -> u64 {
        self.cluster.instructions
            + self.steps * EFFORT_PER_STEP
            + self.cluster.spaces.made * EFFORT_PER_ADDRESS_SPACE
    }

    /// Every later choice, and all that guests take for random, comes from `seed`.
    pub fn reseed(&mut self, seed: u64) {
        self.cpu.next_epoch();
        self.seed.replace(seed);
    }

    /// A stream that restarts with all the others at each [`Self::reseed`].
    pub fn stream(&self, purpose: Purpose) -> Stream {
        self.seed.stream(purpose)
    }

    /// Lets each node's seed choose its style of scheduling, which is otherwise plain.
    pub fn vary_schedules(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.draw_style());
    }

    /// Call this first in a host process that was forked, while its parent waits. Memory that
    /// guests share would otherwise be shared with the parent's guests too.
    pub fn part_from_parent(&mut self) -> Result<(), KernelError> {
        SharedPages::copy_all().map_err(|cause| {
            KernelError::Host(format!("cannot copy the guests' shared memory: {cause}"))
        })
    }

    /// From here on, keeps a sample of the sites that these nodes reach.
    pub fn log_sites(&mut self, is_watched: impl Fn(NodeId) -> bool) {
        let hosts = self.nodes.iter().map(|node| is_watched(node.id).then_some(node.host));
        self.debugger.sites.log = Some(SiteLog::new(hosts.collect()));
    }

    /// Accesses to memory are sites too from here on. That makes the machine slow for good.
    pub fn observe_accesses(&mut self) {
        self.cpu.set_addressing(Addressing::Observed);
        self.debugger.sites.conflicts.get_or_insert_default();
    }

    /// From here on, looks for points at which to hold a thread. That too makes it slow for good.
    pub fn seek_hold_points(&mut self, runners: Vec<Pid>) {
        self.cpu.set_addressing(Addressing::Observed);
        self.debugger.sites.hold_points = Some(HoldPoints::new(runners));
    }

    /// The best come first.
    pub fn take_hold_points(&mut self) -> Vec<HoldPoint> {
        self.debugger.sites.hold_points.take().map(HoldPoints::rank).unwrap_or_default()
    }

    /// See [`crate::InTest::number`].
    pub fn number_test(&mut self, test: u32) {
        self.debugger.sites.log.iter_mut().for_each(|log| log.test = Some(test));
    }

    /// Two timelines have the same if their threads took turns in one order, at the same places.
    pub fn schedule(&self) -> u64 {
        self.nodes.iter().fold(0, |hash: u64, node| hash.rotate_left(1) ^ node.queue.order)
    }

    pub fn take_occurrences(&mut self) -> Vec<Occurrence> {
        self.debugger.sites.log.as_mut().map(SiteLog::take).unwrap_or_default()
    }

    /// See [`Occurrence::is_hub`].
    pub fn is_hub(&self, node: NodeId) -> bool {
        self.debugger.sites.log.as_ref().is_some_and(|log| log.is_hub(node.0, self.now_ns))
    }

    /// The programs with symbols that these nodes have run so far, each with its path.
    pub fn programs(&self, is_wanted: impl Fn(NodeId) -> bool) -> Vec<(String, Vec<Branching>)> {
        let mut programs = Vec::<(String, _)>::new();
        for (_, path, pages) in self.cluster.coverage.programs.iter().filter(|it| is_wanted(it.0)) {
            let path = String::from_utf8_lossy(path);
            if programs.iter().all(|it| it.0 != path) {
                programs.push((path.into(), branching_functions(pages)));
            }
        }
        programs.retain(|it| !it.1.is_empty());
        programs
    }

    pub fn take_new_code(&mut self) -> Vec<NewCode> {
        std::mem::take(&mut self.new_code)
    }

    pub fn inputs(&mut self) -> &mut Inputs {
        self.cluster.images.inputs
    }

    /// From here on, keeps a mark for each system call.
    pub fn keep_marks(&mut self) {
        self.cluster.ledger.marks.get_or_insert_default();
    }

    /// The marks of two timelines agree up to the first call that differs.
    pub fn marks(&self) -> &[u16] {
        self.cluster.ledger.marks.as_deref().unwrap_or_default()
    }

    /// Asks for a description of the call with this number, counting from 0.
    pub fn watch_call(&mut self, number: u64) {
        self.debugger.wanted_call = Some(number);
    }

    pub fn watched_call(&self) -> Option<&str> {
        self.debugger.description.as_deref()
    }
}
