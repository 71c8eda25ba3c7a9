//! A random sample of a search's timelines, whose logs a replay can make again.

use std::collections::BTreeMap;

use elsewhen_world::{MACHINE_REVISION, Outcome, Timeline};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const KEPT_MAX: usize = 400;

/// Failures are sampled apart, since they are rare.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TimelineSample {
    pub machine_revision: u32,
    pub passed: Stratum,
    pub failed: Stratum,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stratum {
    pub total: u64,
    /// Those with the lowest hashes, so that the samples of shards can be merged.
    pub kept: BTreeMap<u64, Sampled>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sampled {
    pub timeline: Timeline,
    /// How far it ran.
    pub until_ns: u64,
}

impl TimelineSample {
    pub fn add(&mut self, timeline: &Timeline, outcome: &Outcome) {
        self.machine_revision = MACHINE_REVISION;
        let stratum =
            if outcome.violations().next().is_some() { &mut self.failed } else { &mut self.passed };
        let key = xxh3_64_with_seed(outcome.digest.as_bytes(), timeline.seed);
        stratum.total += 1;
        if stratum.kept.len() < KEPT_MAX
            || stratum.kept.last_key_value().is_some_and(|(&last, _)| key < last)
        {
            let until_ns = if outcome.is_over { u64::MAX } else { outcome.simulated_ns };
            stratum.keep([(key, Sampled { timeline: timeline.clone(), until_ns })]);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.machine_revision = self.machine_revision.max(other.machine_revision);
        for (own, other) in [(&mut self.passed, other.passed), (&mut self.failed, other.failed)] {
            own.total += other.total;
            own.keep(other.kept);
        }
    }
}

impl Stratum {
    fn keep(&mut self, more: impl IntoIterator<Item = (u64, Sampled)>) {
        self.kept.extend(more);
        while self.kept.len() > KEPT_MAX {
            self.kept.pop_last();
        }
    }
}
