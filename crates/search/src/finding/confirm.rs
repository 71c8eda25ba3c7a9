//! A failure is believed only once a new process has repeated it from the recorded inputs.

use std::path::Path;

use elsewhen_world::{MACHINE_REVISION, Options, Outcome, Sighting, Timeline, built_in};

use super::processor::HostProcessor;
use super::{FORMAT, FailedProperty, Finding, INPUTS_FOLDER, Log, Recording, lost_before};
use crate::worker::{Halt, Worker};
use crate::{FaultKinds, SearchError, Setup};

pub struct Confirmed<'a> {
    setup: &'a Setup,
    timeline: &'a Timeline,
    /// As the new process had it.
    pub outcome: Outcome,
    manifest: String,
    log: Log,
}

impl<'a> Confirmed<'a> {
    /// Records in `folder` the inputs of the timeline that `worker` has just finished, and runs it
    /// from them just as `replay` will. If a wild pointer made the first run differ, the second holds.
    pub fn new(
        worker: &mut Worker,
        setup: &'a Setup,
        folder: &Path,
        timeline: &'a Timeline,
        outcome: &Outcome,
        failed_ns: u64,
    ) -> Result<Self, Halt> {
        let folder = folder.join(INPUTS_FOLDER);
        let manifest = worker.save_inputs(&folder)?;
        let recording = Some(Recording { folder, manifest: manifest.clone(), is_sealed: true });
        let options = Options { wide: true, ..setup.options.clone() };
        let exact = Setup { recording, options, ..setup.clone() };
        let run = || Worker::start(&exact, &worker.cancel)?.run_with_log(timeline, failed_ns);
        let (again, log) = run()?;
        if again.has_wild_pointer && again.digest != outcome.digest {
            require_repeat(&again, &run()?.0)?;
        } else if let Err(error) = require_repeat(outcome, &again) {
            // That can say where they differ.
            worker.audit()?;
            return Err(error.into());
        }
        Ok(Self { setup, timeline, outcome: again, manifest, log })
    }

    /// `sighting` is one of the timeline's violations of the property.
    pub fn finding(
        &self,
        name: &str,
        sighting: &Sighting,
        fault_kinds: Option<FaultKinds>,
    ) -> Finding {
        let (seen, sighting) = (&self.outcome.properties[name], sighting.clone());
        let stack = self
            .outcome
            .details
            .stacks
            .get(&sighting.time_ns.0)
            .filter(|_| name == built_in::EXITS);
        Finding {
            format: FORMAT,
            machine_revision: MACHINE_REVISION,
            host_processor: HostProcessor::current(),
            lost_writes: lost_before(&self.outcome, sighting.time_ns.0),
            property: FailedProperty { name: name.into(), kind: seen.kind, sighting },
            digest: self.outcome.digest.clone(),
            inputs: self.manifest.clone(),
            timeline: self.timeline.clone(),
            faults: self.outcome.faults.clone(),
            fault_kinds,
            shrunk_from: None,
            stack: stack.cloned().unwrap_or_default(),
            history: self.outcome.details.histories.get(name).cloned().unwrap_or_default(),
            uptimes: self.outcome.details.uptimes.clone(),
            project: self.setup.project.clone(),
            logs: self.log.clone(),
        }
    }
}

fn require_repeat(first: &Outcome, again: &Outcome) -> Result<(), SearchError> {
    if first.digest == again.digest && first.properties == again.properties {
        return Ok(());
    }
    Err(SearchError::Internal(format!(
        "a property failed, but the timeline did not repeat (digest {}, then {})\n\
         this is a bug in Elsewhen, and says nothing about your system",
        first.digest, again.digest
    )))
}

#[cfg(test)]
mod tests {
    use elsewhen_world::{Observation, PropertyKind};

    use super::*;

    #[test]
    fn a_failure_that_does_not_repeat_is_our_error() {
        let first = Outcome { digest: "a".into(), ..Outcome::default() };
        assert_eq!(require_repeat(&first, &first), Ok(()));
        let properties = [("p".into(), Observation::declared(PropertyKind::Always))].into();
        for again in [Outcome::default(), Outcome { properties, ..first.clone() }] {
            assert!(matches!(require_repeat(&first, &again), Err(SearchError::Internal(_))));
        }
    }
}
