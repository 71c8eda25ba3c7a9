//! Timelines that owe nothing to what the search has seen.

use std::sync::Arc;

use elsewhen_world::{Point, Timeline};
use rand::Rng;
use rand_pcg::Pcg64Mcg;

use super::attempt::Attempt;
use super::span::Span;
use super::{Job, SharedBoot};
use crate::explore::shared::Ticket;
use crate::guide::{Source, episode};
use crate::snapshots::FORK_EFFORT;
use crate::worker::{Halt, Worker};

/// Broad timelines share a boot if it would otherwise take more than one part in this many.
const BOOT_SHARE: u64 = 10;
/// A guided search has better things to do than finish a first timeline that takes more after its
/// boot: about two seconds of a core.
const FIRST_EFFORT_MAX: u64 = 1_500_000_000;

impl<'a> Job<'a> {
    fn next_broad(&self) -> Option<(Ticket<'a>, Timeline)> {
        let state = &mut *self.shared.lock();
        let ticket = self.shared.ticket(state)?;
        if let Some(first) = state.first.take() {
            return Some((ticket, first));
        }
        let (project, index) = (&self.search.setup.project, state.broad_index);
        state.broad_index += 1;
        Some((ticket, self.search.strategy.timeline(project, index, &mut state.steering)))
    }

    /// A suite shows its sites in a run with no faults, which ends when its tests do.
    fn survey_suite(&mut self, root: &mut Worker) -> Result<(), Halt> {
        let Some((ticket, mut timeline)) = self.next_broad() else { return Ok(()) };
        timeline.faults.retain(|fault| fault.fixed);
        timeline.settles_briefly = true;
        let attempt = Attempt::new(ticket, timeline.into(), Source::Broad, Span::FirstRun);
        self.has_been_ready |= self.run_from_scratch(root, attempt)?.ready_ns.is_some();
        Ok(())
    }

    fn aims_at_suite(&self) -> bool {
        self.search.setup.project.hides_outages() && self.shared.lock().guide.is_guided()
    }

    pub(super) fn go_broad(&mut self, root: &mut Worker) -> Result<(), Halt> {
        if self.aims_at_suite() {
            return self.survey_suite(root);
        }
        let Some((ticket, timeline)) = self.next_broad() else { return Ok(()) };
        if let Some(boot) = self.shared_boot.take() {
            return self.share_boot(root, boot, ticket, timeline);
        }
        let is_free =
            self.search.timelines_max.is_none() && self.search.first.as_ref() != Some(&timeline);
        let may_be_cut =
            is_free && !self.has_been_ready && self.shared.lock().guide.aims_at_sites();
        let span = if may_be_cut { Span::AfterBoot(FIRST_EFFORT_MAX) } else { Span::Whole };
        let timeline = Arc::new(timeline);
        let outcome = self
            .run_from_scratch(root, Attempt::new(ticket, timeline.clone(), Source::Broad, span))?;
        self.has_been_ready |= outcome.ready_ns.is_some();
        let is_slow_to_boot =
            outcome.boot_effort > (outcome.effort / BOOT_SHARE).max(2 * FORK_EFFORT);
        if let Some(ready_ns) =
            outcome.ready_ns.filter(|_| is_slow_to_boot && self.search.strategy.branches())
        {
            let effort_left = 2 * BOOT_SHARE * outcome.boot_effort;
            self.shared_boot = Some(SharedBoot { timeline, ready_ns: ready_ns.0, effort_left });
        }
        Ok(())
    }

    /// They do not all share one boot, since programs draw ids and seeds as they start.
    fn share_boot(
        &mut self,
        root: &mut Worker,
        boot: SharedBoot,
        ticket: Ticket,
        timeline: Timeline,
    ) -> Result<(), Halt> {
        let (snapshot, before) =
            (self.reach(root, &boot.timeline, Point::at(boot.ready_ns))?, self.effort);
        if snapshot.is_over {
            return self
                .run_from_scratch(
                    root,
                    Attempt::new(ticket, timeline.into(), Source::Broad, Span::Whole),
                )
                .map(drop);
        }
        let plain = Timeline { faults: timeline.faults, ..Timeline::clone(&boot.timeline) };
        let timeline =
            snapshot
                .branch(&self.search.setup.project, &plain, timeline.seed, |_, ahead| ahead.into());
        self.run_from(
            root,
            &snapshot,
            Attempt::new(ticket, timeline.into(), Source::Broad, Span::Whole),
        )?;
        self.shared_boot = boot
            .effort_left
            .checked_sub(self.effort - before)
            .map(|effort_left| SharedBoot { effort_left, ..boot });
        Ok(())
    }

    /// Each boot also draws the variables that the project varies.
    pub(super) fn survey(&mut self, root: &mut Worker, random: &mut Pcg64Mcg) -> Result<(), Halt> {
        if self.aims_at_suite() {
            return self.survey_suite(root);
        }
        let Some(ticket) = self.ticket() else { return Ok(()) };
        let (seed, duration_ns) = (episode::seed(random), self.search.strategy.duration_ns());
        let mut timeline = crate::Strategy::seeded(&self.search.setup.project, seed, duration_ns);
        timeline.faults.retain(|fault| fault.fixed);
        let effort = self.shared.lock().guide.timeline_effort() >> random.random_range(2..=5);
        self.run_from_scratch(
            root,
            Attempt::new(ticket, timeline.into(), Source::Episode(0), Span::AfterBoot(effort)),
        )
        .map(drop)
    }
}
