//! Places in a timeline, between two steps of the kernel.

use serde::{Deserialize, Serialize};

/// Nodes run a little ahead of each other, so time alone does not order steps. `time_ns` is the
/// latest time that any step has reached, and `step` counts the steps since that last rose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub time_ns: u64,
    pub step: u32,
}

impl Point {
    pub const NEVER: Self = Self { time_ns: u64::MAX, step: u32::MAX };

    /// Before anything that is due at `time_ns`.
    pub fn at(time_ns: u64) -> Self {
        Self { time_ns, step: 0 }
    }

    /// What is due from this time on can have had no effect yet.
    pub fn future_ns(self) -> u64 {
        self.time_ns.saturating_add((self.step > 0).into())
    }

    pub(crate) fn advance(&mut self, time_ns: u64) {
        if time_ns > self.time_ns {
            *self = Self::at(time_ns);
        } else {
            self.step += 1;
        }
    }
}
