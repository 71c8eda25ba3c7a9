//! One direction between two hosts. It alone decides the fate of a packet.

use std::ops::RangeInclusive;

use rand::Rng;
use rand_pcg::Pcg64Mcg;

const LATENCY_NS: RangeInclusive<u64> = 100_000..=500_000;

/// What is wrong with one direction of a link. The default is healthy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkFaults {
    /// Drops every packet, also those in flight when the cut begins.
    pub cut: bool,
    /// Each packet is held for a uniform time in this range, on top of the base latency.
    pub delay_ns_min: u64,
    pub delay_ns_max: u64,
}

pub(super) struct Link {
    faults: LinkFaults,
    random: Pcg64Mcg,
    /// No packet overtakes another.
    last_arrival_ns: u64,
}

impl Link {
    pub fn new(random: Pcg64Mcg) -> Self {
        Self { faults: LinkFaults::default(), random, last_arrival_ns: 0 }
    }

    pub fn set_faults(&mut self, faults: LinkFaults) {
        self.faults = faults;
        if faults.cut {
            self.last_arrival_ns = 0;
        }
    }

    /// When a packet that is sent now arrives, if it does.
    pub fn carry(&mut self, now_ns: u64) -> Option<u64> {
        let LinkFaults { cut, delay_ns_min, delay_ns_max } = self.faults;
        if cut {
            return None;
        }
        let latency_ns = self.random.random_range(LATENCY_NS);
        let delay_ns = self.random.random_range(delay_ns_min..=delay_ns_max.max(delay_ns_min));
        let arrival_ns = (now_ns + latency_ns).saturating_add(delay_ns);
        self.last_arrival_ns = self.last_arrival_ns.max(arrival_ns);
        Some(self.last_arrival_ns)
    }
}
