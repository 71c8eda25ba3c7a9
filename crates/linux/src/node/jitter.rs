//! Short holds of threads, at chosen instructions or soon after calls on the disk or the network.
//!
//! As in swarm testing only some sites get holds, so
//! that the other threads can do a whole piece of work in one. Each of those sites gets about the same
//! share of the time, so a rare one is held as often as it can be and a hot one seldom.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use elsewhen_faults::{Jitter, Odds};
use elsewhen_random::Stream;
use rand::Rng;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Node;
use super::style::scaled;
use crate::base::id::{FaultId, Pid};

/// A hold begins about 2 to the power of one of these instructions after the call.
const OFFSET_EXPONENTS: RangeInclusive<u32> = 4..=15;
/// The shortest hold is this many halvings of the longest.
const HALVINGS_MAX: u32 = 4;
/// A site holds threads for at most about one part in this many of the time.
const GAP_FACTOR: u64 = 4;
/// A program may name a new file in every call.
const SITES_MAX: usize = 20_000;

pub(super) struct Jittering {
    pub fault: FaultId,
    settings: Jitter,
    /// Those of the settings, in a form that each step can hold on to.
    addresses: Rc<BTreeSet<u64>>,
    /// It decides which sites get holds.
    salt: u64,
    /// When each of those was last reached.
    reached_ns: FxHashMap<u64, u64>,
    due: FxHashMap<Pid, Hold>,
    latest: Latest,
}

/// While the latest hold lasts, only a rarer site may begin another.
#[derive(Default)]
struct Latest {
    end_ns: u64,
    /// How long it was since its site had last been reached.
    gap_ns: u64,
}

#[derive(Clone, Copy)]
struct Hold {
    instructions_left: u64,
    length_ns: u64,
}

impl Jittering {
    pub fn new(fault: FaultId, settings: Jitter, random: &mut Stream) -> Self {
        let (reached_ns, due, latest) = Default::default();
        let addresses = Rc::new(settings.addresses.clone());
        Self { fault, settings, addresses, salt: random.random(), reached_ns, due, latest }
    }

    fn has_holds_after(&self, site: u64) -> bool {
        let lot = xxh3_64_with_seed(&site.to_le_bytes(), self.salt) % u64::from(Odds::CERTAIN.0);
        lot < self.settings.odds.0.into() && self.reached_ns.len() < SITES_MAX
    }

    fn meet(&mut self, tid: Pid, site: u64, now_ns: u64, random: &mut Stream) {
        let delay_ns_max = self.settings.delay_ns_max;
        let gap_ns = self.reached_ns.insert(site, now_ns).map_or(u64::MAX, |ns| now_ns - ns);
        let longest_ns = delay_ns_max >> random.random_range(0..HALVINGS_MAX);
        let length_ns = random.random_range(longest_ns / 2..=longest_ns);
        let gives_way = now_ns < self.latest.end_ns && gap_ns <= self.latest.gap_ns;
        if !gives_way && random.random_range(0..=GAP_FACTOR * length_ns) < gap_ns {
            self.latest = Latest { end_ns: now_ns + length_ns, gap_ns };
            let instructions_left = match self.settings.addresses.is_empty() {
                true => scaled(random, OFFSET_EXPONENTS),
                // The hold mostly comes just before the access, and else just after.
                false => random.random_ratio(1, 4).into(),
            };
            self.due.entry(tid).or_insert(Hold { instructions_left, length_ns });
        }
    }

    /// How many instructions the thread may run before its next hold.
    pub fn allowance(&self, tid: Pid) -> u64 {
        self.due.get(&tid).map_or(u64::MAX, |hold| hold.instructions_left)
    }

    pub fn count(&mut self, tid: Pid, instructions: u64) {
        if let Some(Hold { instructions_left: left, .. }) = self.due.get_mut(&tid) {
            *left = left.saturating_sub(instructions);
        }
    }

    /// The length of a hold that begins now.
    pub fn take_hold(&mut self, tid: Pid) -> Option<u64> {
        (self.allowance(tid) == 0).then(|| self.due.remove(&tid))?.map(|hold| hold.length_ns)
    }
}

impl Node {
    pub fn has_jitter_at_calls(&self) -> bool {
        self.queue.jitter.as_ref().is_some_and(|it| it.settings.addresses.is_empty())
    }

    pub fn jitter_addresses(&self) -> Option<&Rc<BTreeSet<u64>>> {
        self.queue.jitter.as_ref().map(|it| &it.addresses).filter(|it| !it.is_empty())
    }

    /// A call of the thread's has just succeeded at this site.
    pub fn jitter_after(&mut self, tid: Pid, site: u64) {
        if let Some(jitter) = self.queue.jitter.as_mut().filter(|it| it.has_holds_after(site)) {
            jitter.meet(tid, site, self.time_ns, &mut self.schedule);
        }
    }

    /// The thread has been stopped before the instruction at `address`. Says whether it was for jitter.
    pub fn jitter_at(&mut self, tid: Pid, address: u64) -> bool {
        let jitter =
            self.queue.jitter.as_mut().filter(|it| it.settings.addresses.contains(&address));
        jitter.map(|it| it.meet(tid, address, self.time_ns, &mut self.schedule)).is_some()
    }
}
