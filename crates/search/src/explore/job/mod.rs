//! One core's part of a search: a worker, and the copies that are made for branches.

mod attempt;
mod broad;
mod command;
mod controls;
mod episodes;
mod keep;
mod span;

use std::sync::Arc;

use elsewhen_world::Timeline;

use super::Search;
use super::shared::{Shared, Ticket};
use crate::guide::Work;
use crate::snapshots::Snapshots;
use crate::worker::{Death, Halt, Worker};
use crate::{Ending, Origin, SearchError};

const DEATHS_IN_A_ROW_MAX: u32 = 10;

pub struct Job<'a> {
    search: &'a Search,
    shared: &'a Shared,
    snapshots: &'a Snapshots,
    /// What it last worked on, for messages.
    origin: Option<Origin>,
    deaths_in_a_row: u32,
    has_been_ready: bool,
    shared_boot: Option<SharedBoot>,
    /// What the work in hand has cost and shown.
    effort: u64,
    gain: f64,
}

/// A slow boot, from whose end the next broad timelines start.
struct SharedBoot {
    timeline: Arc<Timeline>,
    ready_ns: u64,
    effort_left: u64,
}

impl<'a> Job<'a> {
    pub fn work(search: &'a Search, shared: &'a Shared, snapshots: &'a Snapshots) {
        let (origin, deaths_in_a_row, has_been_ready, shared_boot, effort, gain) =
            Default::default();
        let mut job = Self {
            search,
            shared,
            snapshots,
            origin,
            deaths_in_a_row,
            has_been_ready,
            shared_boot,
            effort,
            gain,
        };
        let mut root = None;
        while !shared.is_spent(&shared.lock()) {
            match job.step(&mut root) {
                Ok(()) => {}
                Err(Halt::Cancelled) => break,
                Err(Halt::Died(death)) => job.record_death(&death),
                Err(Halt::Error(SearchError::Internal(cause))) => job.fail(&cause),
                Err(Halt::Error(input)) => shared.end(Ending::Error(input)),
            }
        }
    }

    /// The first worker runs timelines from scratch, so the copies made of it start warm.
    fn step(&mut self, root: &mut Option<Worker>) -> Result<(), Halt> {
        let root = match root {
            Some(root) if root.is_alive() => root,
            _ => {
                self.has_been_ready = false;
                let (setup, pins) =
                    (&self.search.setup, self.shared.pins.as_ref().map(|it| it.path()));
                let root = root.insert(Worker::start_with_pins(setup, pins, &self.shared.stop)?);
                let aims_at_sites = self.shared.lock().guide.aims_at_sites();
                aims_at_sites.then(|| root.log_sites()).transpose()?;
                root
            }
        };
        if self.search.setup.project.is_one_command() && self.search.strategy.branches() {
            return self.search_command(root);
        }
        // Branches of a cluster that has never been ready would only hide how often it is not.
        let work = self.has_been_ready.then(|| self.shared.lock().guide.next_work()).flatten();
        let Some((grant, work, mut random)) = work else { return self.go_broad(root) };
        (self.effort, self.gain) = (0, 0.0);
        let result = match work {
            Work::Whole => self.go_broad(root),
            Work::Survey => self.survey(root, &mut random),
            Work::Visit(visit, has_faults) => self.visit(root, &visit, has_faults, &mut random),
            Work::Observe(ways) => self.observe(root, self.choose(&ways, &mut random)),
            Work::Sequence(ways, has_faults) => self.strike_repeatedly(
                root,
                self.choose(&ways, &mut random),
                has_faults,
                &mut random,
            ),
            Work::StrikeBoot(ways, action) => {
                self.strike_boot(root, self.choose(&ways, &mut random), action, &mut random)
            }
            Work::Strike(ways, action, addresses) => {
                self.strike(root, self.choose(&ways, &mut random), (action, addresses), &mut random)
            }
        };
        let mut state = self.shared.lock();
        // Work that could not be done still costs something, or it would be chosen for ever.
        let effort = self.effort.max(state.guide.fork_effort() / 4);
        state.guide.settle(grant, effort, self.gain);
        state.count_archive();
        result
    }

    fn locate(&self, message: &str) -> String {
        self.origin.map_or(message.into(), |origin| format!("{origin}: {message}"))
    }

    fn fail(&self, cause: &str) {
        self.shared.end(Ending::Error(SearchError::Internal(self.locate(cause))));
    }

    fn record_death(&mut self, death: &Death) {
        self.shared.lock().report.lose(&self.locate(&death.message), death.was_killed);
        self.deaths_in_a_row += 1;
        if self.deaths_in_a_row == DEATHS_IN_A_ROW_MAX {
            self.fail(&format!("{}\nthat is {DEATHS_IN_A_ROW_MAX} in a row", death.message));
        }
    }

    fn ticket(&self) -> Option<Ticket<'a>> {
        self.shared.ticket(&mut self.shared.lock())
    }
}
