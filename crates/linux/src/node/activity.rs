//! What a node has done since it booted, which guests can read back.

use super::Node;
use crate::base::clock::SECOND_NS;
use crate::base::id::Pid;
use crate::process::usage::{Switches, Usage};

/// A load of one, in the fixed point that `sysinfo` uses.
pub const LOAD_ONE: u64 = 1 << 16;
const LOAD_PERIOD_NS: u64 = 5 * SECOND_NS;
/// What one period leaves of the averages over 1, 5 and 15 minutes.
const LOAD_DECAYS: [u64; 3] = [60_296, 64_453, 65_173];
/// After this many periods nothing is left of any.
const LOAD_PERIODS_MAX: u64 = 2048;

#[derive(Default)]
pub struct Activity {
    pub usage: Usage,
    pub threads_made: u64,
    pub memory_kills: u64,
    pub peak_bytes: u64,
    loads: [u64; 3],
    /// The node's time and its busy time, when those were brought up to date.
    loads_at_ns: (u64, u64),
}

impl Activity {
    pub fn since(time_ns: u64) -> Self {
        Self { loads_at_ns: (time_ns, 0), ..Self::default() }
    }
}

impl Node {
    /// Adds to the usage of a process and of its node.
    #[inline]
    pub fn count_usage(&mut self, pid: Pid, add: impl Fn(&mut Usage)) {
        add(&mut self.process_mut(pid).usage);
        add(&mut self.activity.usage);
    }

    #[inline]
    pub(super) fn count_switch(&mut self, tid: Pid, add: impl Fn(&mut Switches)) {
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        add(&mut thread.switches);
        let pid = thread.pid;
        self.count_usage(pid, |usage| add(&mut usage.switches));
    }

    /// Averages of the share of time that it was busy. They are worked out only when asked for.
    pub fn loads(&mut self) -> [u64; 3] {
        let Activity { loads, loads_at_ns: (then_ns, busy_then_ns), .. } = &mut self.activity;
        let passed_ns = self.time_ns - *then_ns;
        if passed_ns >= LOAD_PERIOD_NS {
            let share = ((self.busy_ns - *busy_then_ns) / (passed_ns / LOAD_ONE)).min(LOAD_ONE);
            for _ in 0..(passed_ns / LOAD_PERIOD_NS).min(LOAD_PERIODS_MAX) {
                for (load, decay) in loads.iter_mut().zip(LOAD_DECAYS) {
                    *load = (*load * decay + share * (LOAD_ONE - decay)) / LOAD_ONE;
                }
            }
            (*then_ns, *busy_then_ns) = (self.time_ns, self.busy_ns);
        }
        *loads
    }
}
