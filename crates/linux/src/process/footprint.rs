//! How much memory a process holds.
//!
//! Which pages the host has made resident must not reach a guest. So a process holds its anonymous
//! pages that are not all zero, and the code that it maps. Counting those pages means reading them,
//! and some servers ask many times a second. So counts are rationed by simulated time, and the last
//! one stands in between.

use crate::base::stop::*;
use crate::memory::space::AddressSpace;

/// So many counts may follow each other at once.
const BURST: u64 = 8;
/// A further count is earned by a nanosecond of work for each byte, and by no less than this.
const PRICE_NS_MIN: u64 = 1 << 20;
/// Time that only passes is worth this much less than work.
const IDLE_DISCOUNT: u64 = 256;
/// Mappings that change by a sixteenth of what was counted, and by this, are counted at once.
const CHANGE_BYTES_MIN: u64 = 256 << 10;

/// Where an address space that `fork` made came from.
#[derive(Clone, Copy)]
pub struct Origin {
    pub space: u64,
    /// The id of its oldest ancestor. Only those of one family can share pages.
    pub family: u64,
    /// No fewer than it got from its parent.
    pub inherited_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    pub anonymous_bytes: u64,
    pub code_bytes: u64,
    /// The most that any count has found.
    pub peak_bytes: u64,
    /// Of the children that it has waited for.
    pub children_peak_bytes: u64,
    pub forked: Option<Origin>,
    /// These three are as of the last count.
    space: u64,
    charged_bytes: u64,
    processor_ns: u64,
    /// The earnings that counts have used up.
    spent_ns: u64,
}

impl Footprint {
    pub fn resident_bytes(&self) -> u64 {
        self.anonymous_bytes + self.code_bytes
    }

    pub fn origin_of(&self, space: &AddressSpace) -> Origin {
        let own = Origin { space: space.id, family: space.id, inherited_bytes: 0 };
        self.forked.filter(|origin| origin.space == space.id).unwrap_or(own)
    }

    pub fn count(&mut self, space: &AddressSpace, processor_ns: u64) -> Outcome<()> {
        (self.anonymous_bytes, self.code_bytes) =
            (space.memory.filled_bytes()?, space.code_bytes());
        self.peak_bytes = self.peak_bytes.max(self.resident_bytes());
        (self.space, self.charged_bytes, self.processor_ns) =
            (space.id, space.charged_bytes(), processor_ns);
        Ok(())
    }

    /// Counts again if that is due.
    pub fn refresh(&mut self, space: &AddressSpace, processor_ns: u64, now_ns: u64) -> Outcome<()> {
        let change_bytes = space.charged_bytes().abs_diff(self.charged_bytes);
        if self.space != space.id || change_bytes > CHANGE_BYTES_MIN.max(self.anonymous_bytes / 16)
        {
            return self.count(space, processor_ns);
        }
        let earned_ns = processor_ns + now_ns / IDLE_DISCOUNT;
        let price_ns = self.anonymous_bytes.max(PRICE_NS_MIN);
        let credit_ns = earned_ns + BURST * price_ns;
        self.spent_ns = self.spent_ns.clamp(earned_ns, credit_ns);
        if processor_ns == self.processor_ns || self.spent_ns + price_ns > credit_ns {
            return Ok(());
        }
        self.spent_ns += price_ns;
        self.count(space, processor_ns)
    }
}
