//! The faults that hold on a node, and what they add up to.

use elsewhen_faults::{Effect, MemoryLimit};

use super::Node;
use super::jitter::Jittering;
use crate::base::id::FaultId;
use crate::base::wait::{ANY, Key, Waits};
use crate::cluster::Cluster;

/// The monotonic clock must keep going forward, however many drifts add up.
const DRIFT_PPM_MAX: i64 = 900_000;

impl Node {
    /// The node counts down a thread pause's instructions in its own copy of the effect.
    pub fn begin_fault(&mut self, cluster: &mut Cluster, id: FaultId, mut effect: Effect) {
        if let Effect::Memory { limit, .. } = &mut effect
            && let MemoryLimit::HeadroomBytes(bytes) = *limit
        {
            *limit = MemoryLimit::TotalBytes(self.memory_in_use().saturating_add(bytes));
        }
        if let Effect::Pause { catch_up_ns: 1.., .. } = effect
            && !self.shares_host
        {
            cluster.network.withhold_input(self.time_ns, self.host);
        }
        if let Effect::ThreadPause { jitter: Some(jitter), .. } = effect {
            self.queue.jitter = Some(Jittering::new(id, jitter, &mut self.schedule));
            return;
        }
        self.drive.begin_fault(id, &effect);
        let holds_at_once = matches!(effect, Effect::ThreadPause { after_instructions: 0, .. });
        self.faults.push((id, effect));
        if let Some(tid) =
            self.queue.triggered.filter(|&it| holds_at_once && self.queue.running == Some(it))
        {
            self.hold(cluster, id, tid);
        }
        self.follow_faults(&mut cluster.waits);
        // A node that is already past its limit has nothing to refuse, but may lose a process.
        let _ = self.claim_memory(cluster, 0);
    }

    pub fn end_fault(&mut self, cluster: &mut Cluster, id: FaultId) {
        for (_, effect) in self.faults.extract_if(.., |(each, _)| *each == id) {
            if let Effect::Pause { catch_up_ns: span_ns @ 1.., .. } = effect {
                cluster.network.release_input(self.time_ns, self.host, span_ns);
            }
        }
        self.drive.end_fault(id);
        self.queue.release(id);
        self.follow_faults(&mut cluster.waits);
    }

    /// A frozen node is paused, and its clocks stand still too.
    pub fn freeze(&mut self, waits: &mut Waits, is_frozen: bool) {
        self.is_frozen = is_frozen;
        self.follow_faults(waits);
        self.set_clocks(waits, self.clocks.with_stop(self.time_ns, is_frozen));
    }

    fn follow_faults(&mut self, waits: &mut Waits) {
        let (mut drift_ppm, mut jump_ns) = (0, 0_i64);
        if self.paused {
            self.queue.wake_in_any_order();
        }
        (self.paused, self.speed_percent) = (self.is_frozen, self.spec.limits.speed_percent());
        for (_, effect) in &self.faults {
            match *effect {
                Effect::Pause { .. } => self.paused = true,
                Effect::Throttle { percent, .. } => {
                    self.speed_percent = self.speed_percent.min(percent.into());
                }
                Effect::ClockDrift { parts_per_million: ppm, .. } => drift_ppm += i64::from(ppm),
                Effect::ClockJump { offset_ns, .. } => jump_ns = jump_ns.saturating_add(offset_ns),
                _ => {}
            }
        }
        self.adjust_clocks(waits, drift_ppm.clamp(-DRIFT_PPM_MAX, DRIFT_PPM_MAX), jump_ns);
        waits.wake(Key::Disk(self.id), ANY);
    }

    /// Each thread pause that has yet to strike, with the instructions until it does.
    pub(super) fn thread_pauses(&mut self) -> impl Iterator<Item = (FaultId, &mut u64)> {
        self.faults.iter_mut().filter_map(|(id, effect)| match effect {
            Effect::ThreadPause { after_instructions, .. } => Some((*id, after_instructions)),
            _ => None,
        })
    }

    /// Each limit in bytes, with whether it kills.
    pub fn memory_limits(&self) -> impl Iterator<Item = (u64, bool)> {
        self.faults.iter().filter_map(|(_, effect)| match *effect {
            Effect::Memory { limit: MemoryLimit::TotalBytes(bytes), kills, .. } => {
                Some((bytes, kills))
            }
            _ => None,
        })
    }
}
