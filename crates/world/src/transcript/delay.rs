//! A fault can put off an exit for long after the error that explains it.

use std::ops::Range;

use elsewhen_faults::{AppliedFault, Effect};

use super::RECENT_NS;

/// The latest stretch of time in which faults held a node up, with no long break.
#[derive(Clone, Default)]
pub struct Delay(Option<Range<u64>>);

impl Delay {
    pub fn add(&mut self, fault: &AppliedFault) {
        use Effect::{DiskSlow, Pause, ThreadPause, Throttle};
        if let Pause { .. } | ThreadPause { .. } | Throttle { .. } | DiskSlow { .. } = fault.effect
        {
            let (start_ns, end_ns) = (fault.start_ns.0, fault.end_ns.0);
            let before = self.felt_at(start_ns).unwrap_or(start_ns..end_ns);
            self.0 = Some(before.start..before.end.max(end_ns));
        }
    }

    /// How early an exit at this time might have come with no fault.
    pub fn undelayed_ns(&self, exit_ns: u64) -> u64 {
        self.felt_at(exit_ns).map_or(exit_ns, |it| it.start)
    }

    fn felt_at(&self, time_ns: u64) -> Option<Range<u64>> {
        self.0.clone().filter(|it| time_ns <= it.end.saturating_add(RECENT_NS))
    }
}
