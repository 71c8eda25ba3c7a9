//! Carries out the guide's episodes and rehearsals.

use std::sync::Arc;

use elsewhen_world::{Point, Timeline};

use super::Job;
use super::attempt::Attempt;
use crate::guide::{Account, Episode, GuidedWork, Rehearsal, Scene};
use crate::snapshots::{FORK_EFFORT, Snapshot};
use crate::worker::{Goal, Halt, Worker};

/// A snapshot repays its making this many times over before the job moves on.
const EPISODE_EFFORT_FACTOR: u64 = 4;
/// The same for a snapshot at the end of a pause.
const WAKING_EFFORT_FACTOR: u64 = 2;

impl Job<'_> {
    pub(super) fn run_guided(&mut self, root: &mut Worker, work: GuidedWork) -> Result<(), Halt> {
        match work {
            GuidedWork::Episode(episode) => self.episode(root, *episode),
            GuidedWork::Rehearse(seed) => self.rehearse(root, seed),
        }
    }

    /// Charges `account` for a snapshot, and gives its cost too.
    fn reach(
        &mut self,
        root: &mut Worker,
        account: Account,
        (timeline, point): (&Arc<Timeline>, Point),
    ) -> Result<(Arc<Snapshot>, u64), Halt> {
        self.origin = Some(self.search.origin(timeline));
        let (snapshot, cost) = self.snapshots.reach(root, timeline, point)?;
        let penalty = if snapshot.is_over { 8 * FORK_EFFORT } else { 0 };
        self.shared.lock().guide.spend(account, cost + penalty);
        Ok((snapshot, cost))
    }

    fn episode(&mut self, root: &mut Worker, mut episode: Episode) -> Result<(), Halt> {
        let account = Account::State(episode.key);
        let (snapshot, cost) = self.reach(root, account, (&episode.timeline, episode.point))?;
        let mut spent = 0;
        while spent <= EPISODE_EFFORT_FACTOR * cost
            && !snapshot.is_over
            && let Some(ticket) = self.ticket()
        {
            let (timeline, goal) = episode.branch(&self.search.setup.project, &snapshot);
            let attempt = Attempt::new(ticket, timeline.into(), account, goal);
            spent += self.branch(root, &snapshot, attempt)?;
        }
        Ok(())
    }

    /// Plays the next scene, or else starts a new rehearsal.
    fn rehearse(&mut self, root: &mut Worker, seed: u64) -> Result<(), Halt> {
        let (project, account) = (&self.search.setup.project, Account::Rehearsals);
        let next = self.rehearsal.take().and_then(|it| Some((it.next_point()?, it)));
        let Some((point, mut rehearsal)) = next else {
            // This ends the errands even if nothing ever becomes ready.
            self.shared.lock().guide.spend(account, FORK_EFFORT);
            if let Some((booted, ready_ns)) = self.booted.clone() {
                let (ready, _) = self.reach(root, account, (&booted, Point::at(ready_ns)))?;
                self.rehearsal = Some(Rehearsal::new(project, &booted, &ready, seed));
            }
            return Ok(());
        };
        let (before, _) = self.reach(root, account, (&rehearsal.calm, point))?;
        if before.is_over {
            return Ok(());
        }
        match rehearsal.next_scene(project, &before) {
            Scene::Audition(timeline, end) => {
                let (Some(ticket), mut hits) = (self.ticket(), Vec::new()) else {
                    return Ok(());
                };
                let attempt = Attempt::new(ticket, timeline.into(), account, Goal::Point(end));
                self.branch(root, &before, attempt.with_listener(&mut hits))?;
                rehearsal.review(project, &hits);
            }
            Scene::Pause(timeline, end) => {
                self.wake(root, &mut rehearsal, (&timeline.into(), end))?
            }
        }
        self.rehearsal = Some(rehearsal);
        Ok(())
    }

    fn wake(
        &mut self,
        root: &mut Worker,
        rehearsal: &mut Rehearsal,
        (timeline, point): (&Arc<Timeline>, Point),
    ) -> Result<(), Halt> {
        let (project, account) = (&self.search.setup.project, Account::Rehearsals);
        let (paused, cost) = self.reach(root, account, (timeline, point))?;
        let mut spent = 0;
        while spent <= WAKING_EFFORT_FACTOR * cost
            && !paused.is_over
            && let Some(awake_ns) = paused.awake_ns
            && let Some(ticket) = self.ticket()
        {
            let (timeline, end) = rehearsal.waking(project, timeline, (&paused, awake_ns));
            let attempt = Attempt::new(ticket, timeline.into(), account, Goal::Point(end));
            spent += self.branch(root, &paused, attempt.with_extension(Goal::Effort(cost / 4)))?;
        }
        Ok(())
    }
}
