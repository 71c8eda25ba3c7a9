//! Confirms a timeline's new failures, and keeps each as a finding.

use elsewhen_world::Outcome;

use super::Job;
use super::attempt::Attempt;
use super::controls::Dismissed;
use crate::explore::{Search, Until};
use crate::finding::{Confirmed, FaultAblation};
use crate::worker::{Halt, Worker};
use crate::{Failure, SearchError};

impl Job<'_> {
    pub(super) fn keeps_findings(&self) -> bool {
        !matches!(self.search.until, Until::Recurrences(..))
    }

    pub(super) fn keep_failures(
        &self,
        worker: &mut Worker,
        Attempt { ticket, timeline, .. }: &Attempt,
        outcome: &mut Outcome,
        dismissed: &Dismissed,
    ) -> Result<Vec<Failure>, Halt> {
        if !self.keeps_findings() || !outcome.is_over {
            return Ok(Vec::new());
        }
        let first_seen = self.shared.elapsed();
        let mut new = self.shared.wait_for_turn(ticket, outcome).report.new_failures(outcome);
        new.retain(|(name, _)| !dismissed.contains(name));
        let Some(last_ns) = new.iter().map(|(_, sighting)| sighting.time_ns.0).max() else {
            return Ok(Vec::new());
        };
        // A file that went missing under the guests is no failure of theirs.
        self.shared.require_unchanged_inputs(self.search)?;
        self.snapshots.make_room_to_repeat(worker.weigh()?);
        let Search { setup, folder, .. } = self.search;
        worker.cancel = self.shared.abort.clone();
        let confirmed = Confirmed::new(worker, setup, folder, timeline, outcome, last_ns);
        worker.cancel = self.shared.stop.clone();
        let confirmed = confirmed.map_err(|halt| match halt {
            Halt::Cancelled => Halt::Error(SearchError::Internal(
                "a property failed, but the search was stopped before it could confirm that".into(),
            )),
            other => other,
        })?;
        if confirmed.outcome.digest != outcome.digest {
            // A wild pointer reached another guest. The failure is its author's.
            *outcome =
                Outcome { inherited: outcome.inherited.clone(), ..confirmed.outcome.clone() };
        }
        let mut new = self.shared.lock().report.new_failures(outcome);
        new.retain(|(name, _)| !dismissed.contains(name));
        let mut experiments = FaultAblation::new(worker, timeline, outcome);
        let keep = |(name, sighting): (&str, &_)| {
            let fault_kinds = Some(experiments.kinds_for(name, sighting));
            let finding =
                confirmed.finding(name, sighting, fault_kinds.clone()).write_in(folder, "")?;
            let (property, sighting) = (name.into(), Clone::clone(sighting));
            let timeline_index = ticket.index;
            Ok(Failure {
                property,
                sighting,
                fault_kinds,
                finding,
                timeline_index,
                first_seen,
                count: 0,
            })
        };
        new.into_iter().map(keep).collect()
    }
}
