//! Plans for the rest of a timeline that is under way.

use rand::Rng;

use super::aim::Aim;
use super::draw::Draw;
use super::random::{self, Random, pick_weighted, stream};
use super::{Planner, swarm};
use crate::{Fault, FaultKind, SECOND, SinceReady, Span};

const FOLLOW_UPS_MAX: usize = 2;

/// How closely the faults of a barrage follow each other.
#[derive(Clone, Copy)]
pub enum Density {
    /// The system has time to answer each.
    Spaced,
    /// Most strike while it is still answering others.
    Thick,
}

/// Draws faults that start at `from_ns` or later. [`settle`](Self::settle) makes a plan of them.
pub struct Future<'a> {
    pub(super) planner: &'a Planner<'a>,
    pub(super) from_ns: SinceReady,
    duration_ns: u64,
    /// The length of time from `from_ns` to the quiet period.
    pub(super) window_ns: u64,
    pub(super) random: Random,
}

impl Planner<'_> {
    pub fn future(&self, seed: u64, from_ns: SinceReady, duration_ns: u64) -> Future<'_> {
        let window_ns = self.quiet.start_ns(duration_ns).saturating_sub(from_ns.0);
        Future { planner: self, from_ns, duration_ns, window_ns, random: stream(seed, "future") }
    }
}

impl Future<'_> {
    /// What a new timeline would get in the time that is left.
    pub fn fresh(&mut self) -> Vec<Fault> {
        self.burst(self.window_ns)
    }

    /// What a new timeline would get that had only `span_ns` for its faults.
    pub fn burst(&mut self, span_ns: u64) -> Vec<Fault> {
        let window_ns = self.window_ns.min(span_ns);
        if window_ns == 0 {
            return Vec::new();
        }
        let drawn = swarm::draw(self.random.random(), &self.planner.aims(), window_ns);
        drawn.into_iter().map(|fault| fault.delayed(self.from_ns.0)).collect()
    }

    /// Faults in quick succession for `span_ns`. `kind_weight` multiplies the weight of each kind.
    pub fn barrage(
        &mut self,
        span_ns: u64,
        density: Density,
        kind_weight: impl Fn(FaultKind) -> u32,
    ) -> Vec<Fault> {
        let (counts, overlap) = match density {
            Density::Spaced => (6..=30, 3),
            Density::Thick => (30..=120, 8),
        };
        let aims = self.planner.aims();
        let weight = |aim: &Aim| aim.settings.weight.saturating_mul(kind_weight(aim.kind));
        let mut weights: Vec<_> = aims.iter().map(|aim| (aim, weight(aim))).collect();
        weights.retain(|&(_, weight)| weight > 0);
        let (span_ns, count) = (span_ns.min(self.window_ns), self.random.random_range(counts));
        let slot_ns = span_ns / count;
        if slot_ns == 0 || weights.is_empty() {
            return Vec::new();
        }
        let fault = |slot: u64| {
            let aim = pick_weighted(&mut self.random, &weights);
            let mut draw = Draw { aim, random: stream(self.random.random(), "barrage") };
            let fault = draw.planned((count - slot).min(overlap) * slot_ns);
            fault.delayed(self.from_ns.0 + slot * slot_ns)
        };
        (0..count).map(fault).collect()
    }

    /// A fault after `delay_ns`, on `node` if one can hit it, and perhaps others soon after.
    pub fn aimed(&mut self, node: &str, delay_ns: u64) -> Vec<Fault> {
        let mut faults = Vec::new();
        faults.extend(self.single(Some(node), delay_ns));
        while let Some(last) = faults.last().filter(|_| faults.len() <= FOLLOW_UPS_MAX)
            && self.random.random_ratio(1, 3)
        {
            let anchor_ns = if self.random.random() { last.end_ns } else { last.start_ns };
            let gap_ns = random::scaled(&mut self.random, Span::new(0, 4 * SECOND)).unsigned_abs();
            match self.single(None, anchor_ns - self.from_ns + gap_ns) {
                Some(fault) => faults.push(fault),
                None => break,
            }
        }
        faults
    }

    fn single(&mut self, node: Option<&str>, delay_ns: u64) -> Option<Fault> {
        let aims = self.planner.aims();
        let weights: Vec<_> = aims.iter().map(|aim| (aim, aim.settings.weight)).collect();
        let window_ns = self.window_ns.saturating_sub(delay_ns);
        if window_ns == 0 || weights.is_empty() {
            return None;
        }
        let aim = pick_weighted(&mut self.random, &weights);
        let mut draw = Draw { aim, random: stream(self.random.random(), "aimed") };
        let fault = match node {
            Some(node) => draw.planned_on(node, window_ns),
            None => draw.planned(window_ns),
        };
        Some(fault.moved_to(self.from_ns + delay_ns))
    }

    /// The faults of `pattern` in their order, with about their lengths and gaps. Half of the time
    /// they move as one to another part of the timeline.
    pub fn repeat(&mut self, pattern: &[Fault]) -> Vec<Fault> {
        let first_ns = pattern.iter().map(|fault| fault.start_ns).min().unwrap_or_default();
        let last_ns = pattern.iter().map(Fault::latest_end_ns).max().unwrap_or_default();
        let latest_ns = self.from_ns + self.window_ns.saturating_sub(last_ns - first_ns);
        let start_ns = match self.random.random() {
            true => first_ns.clamp(self.from_ns, latest_ns),
            false => SinceReady(self.random.random_range(self.from_ns.0..=latest_ns.0)),
        };
        let shift = |fault: &Fault| fault.clone().moved_to(start_ns + (fault.start_ns - first_ns));
        let shifted: Vec<_> = pattern.iter().map(shift).collect();
        let mut varied = self.planner.vary(&shifted, self.random.random(), self.duration_ns);
        let span = self.from_ns..self.from_ns + self.window_ns;
        varied.retain(|fault| span.contains(&fault.start_ns));
        varied
    }

    /// What follows `past`, sorted by start: the fixed faults of `ahead`, and those of `wanted` that
    /// keep the promises of [`plan`](Planner::plan).
    pub fn settle(&self, past: &[Fault], ahead: &[Fault], mut wanted: Vec<Fault>) -> Vec<Fault> {
        let mut faults: Vec<_> = ahead.iter().filter(|fault| fault.fixed).cloned().collect();
        wanted.retain(|fault| !fault.fixed);
        let admitted = self.planner.admit(wanted, &[past, &faults].concat());
        faults.extend(admitted);
        faults.sort_by_key(|fault| fault.start_ns);
        faults
    }
}
