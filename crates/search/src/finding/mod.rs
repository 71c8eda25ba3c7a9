//! A failure on disk. Every later release must open these files, so a new field needs a default.

mod check;
mod confirm;
mod log;
mod needs;
mod processor;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use elsewhen_faults::{AppliedFault, Fault, SinceStart};
use elsewhen_inputs::Inputs;
use elsewhen_project::Project;
use elsewhen_world::{
    Excerpted, Frame, LostWrite, MACHINE_REVISION, Options, Outcome, PHASE_NS_MAX, PropertyKind,
    READY_NOTE, Sighting, Stamp, Timeline, Uptime, built_in,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::worker::Worker;
use crate::{FaultKinds, SearchError, Setup, experiments, files};
pub use confirm::Confirmed;
pub use log::Log;
pub use needs::FaultAblation;
use processor::HostProcessor;

pub const FORMAT: u32 = 1;
pub const INPUTS_FOLDER: &str = "inputs";
/// Longer than any one step of a node.
const BEFORE_FAILURE_NS: u64 = 2_000_000;
const NAME_LENGTH_MAX: usize = 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub format: u32,
    /// The digest means something only on this revision.
    pub machine_revision: u32,
    /// Of the machine that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_processor: Option<HostProcessor>,
    pub property: FailedProperty,
    pub digest: String,
    /// The hash of a manifest, in the folder of inputs beside the finding.
    pub inputs: String,
    pub timeline: Timeline,
    /// The faults that took effect.
    pub faults: Vec<AppliedFault>,
    /// The kinds of fault that are enough for the failure. `None` up to machine revision 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault_kinds: Option<FaultKinds>,
    /// The digest of the finding that this one was shrunk from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shrunk_from: Option<String>,
    /// What guests wrote before the failure, and faults took away.
    #[serde(default)]
    pub lost_writes: Vec<LostWrite>,
    /// If the failure is a crash. The innermost call comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Frame>,
    /// If the failure is in a history: the operations around its witness.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Excerpted>,
    #[serde(default)]
    pub uptimes: Vec<Uptime>,
    pub project: Project,
    pub logs: Log,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedProperty {
    pub name: String,
    pub kind: PropertyKind,
    pub sighting: Sighting,
}

impl FailedProperty {
    /// The very same failure goes before one with other data.
    pub fn recurrence_in<'a>(&self, outcome: &'a Outcome) -> Option<&'a Sighting> {
        let recurrences = outcome
            .properties
            .get(&self.name)?
            .violations()
            .filter(|it| self.sighting.recurs_in(it));
        recurrences.min_by_key(|it| !self.sighting.is_like(it))
    }
}

/// The host's files, as one timeline's guests saw them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    folder: PathBuf,
    manifest: String,
    is_sealed: bool,
}

impl Recording {
    pub fn open(&self) -> Result<Inputs, SearchError> {
        let inputs = Inputs::recorded(&self.folder, &self.manifest).map_err(|error| {
            SearchError::Input(format!(
                "{error}\na finding needs the `{INPUTS_FOLDER}` folder that was written beside it"
            ))
        })?;
        Ok(if self.is_sealed { inputs } else { inputs.unsealed() })
    }

    /// Lets other timelines use the recording. What else they read comes from the host.
    pub fn unsealed(self) -> Self {
        Self { is_sealed: false, ..self }
    }
}

/// The lost writes that may explain a failure at `failed_ns`, in the order of their writing.
pub fn lost_before(outcome: &Outcome, failed_ns: u64) -> Vec<LostWrite> {
    let mut writes = outcome.lost_writes.clone();
    writes.retain(|write| write.time_ns <= failed_ns);
    writes.sort_by_key(|write| write.time_ns);
    writes
}

/// Read first, since a later format may differ in everything else.
#[derive(Deserialize)]
#[serde(expecting = "a finding")]
struct Header {
    format: u32,
}

impl Finding {
    /// The kinds of fault that are enough in this finding's own timeline. Shrinking may have
    /// reached the failure by other kinds than the original's.
    pub fn needed_kinds(&self) -> Option<FaultKinds> {
        let present = self.timeline.faults.iter().map(|fault| fault.effect.kind()).collect();
        self.fault_kinds
            .clone()
            .map(|kinds| if kinds.is_subset(&present) { kinds } else { present })
    }

    /// The other JSON files of a run have a second dot in their names.
    pub fn may_be_named(name: &str) -> bool {
        name.strip_suffix(".json").is_some_and(|stem| !stem.contains('.'))
    }

    pub fn read(path: &Path) -> Result<Self, SearchError> {
        let refuse = |cause: String| SearchError::Input(format!("{}: {cause}", path.display()));
        if path.is_dir() {
            return Err(refuse("it is a folder; name one of the .json findings in it".into()));
        }
        let text = &files::read_text(path).map_err(|cause| refuse(cause.to_string()))?;
        let Header { format } = parse(path, text)?;
        if format != FORMAT {
            return Err(refuse(format!(
                "its `format` is {format}, and this version of Elsewhen reads format {FORMAT}"
            )));
        }
        let finding = parse(path, text)?;
        check::consistent(&finding).map_err(refuse)?;
        Ok(finding)
    }

    /// Runs the timeline in a fresh process, from the recorded inputs, and requires the same result.
    pub fn rerun(
        &self,
        path: &Path,
        options: Options,
        cancel: &Arc<AtomicBool>,
    ) -> Result<(Outcome, Log), SearchError> {
        let setup =
            Setup { project: self.project.clone(), options, recording: Some(self.recording(path)) };
        let failed_ns = self.property.sighting.time_ns.0;
        let run = |mut worker: Worker| worker.run_with_log(&self.timeline, failed_ns);
        let (outcome, log) =
            Worker::start(&setup, cancel).and_then(run).map_err(experiments::interrupted)?;
        self.require_same(path, &outcome).map(|()| (outcome, log))
    }

    /// For its own timeline, and for others that branch from it.
    pub fn setup_for_variations(
        &self,
        path: &Path,
        options: Options,
    ) -> Result<Setup, SearchError> {
        if self.machine_revision != MACHINE_REVISION {
            return Err(SearchError::Input(format!(
                "{} is from machine revision {}, and this is revision {MACHINE_REVISION}\n\
                 `elsewhen replay` looks for the same failure, and writes a new finding",
                path.display(),
                self.machine_revision
            )));
        }
        let recording = Some(self.recording(path).unsealed());
        Ok(Setup { project: self.project.clone(), options, recording })
    }

    /// The planned faults that had become due when the property failed.
    pub fn faults_due_by_failure(&self) -> Vec<Fault> {
        let Some(ready_ns) = self.ready_ns() else { return Vec::new() };
        let is_due =
            |it: &&Fault| it.start_ns.since_start(ready_ns) <= self.property.sighting.time_ns;
        self.described().faults.iter().filter(|it| !it.at_boot).filter(is_due).cloned().collect()
    }

    /// The same timeline, with the functions and the file of each site at which a fault struck.
    pub fn described(&self) -> Timeline {
        let mut timeline = self.timeline.clone();
        for trigger in timeline.faults.iter_mut().filter_map(|it| it.trigger.as_mut()) {
            let mut places = self.faults.iter().filter_map(|it| Some(&it.trigger.as_ref()?.place));
            if let Some(place) =
                places.find(|it| it.site.is_some() && it.site == trigger.place.site)
            {
                trigger.place = place.clone();
            }
        }
        timeline
    }

    /// When the cluster became ready. If a long log has lost that line, the faults show it.
    pub(crate) fn ready_ns(&self) -> Option<SinceStart> {
        let note = self.logs.lines.iter().find(|it| it.node.is_none() && it.text == READY_NOTE);
        note.map(|it| SinceStart(it.time_ns))
            .or_else(|| infer_ready_ns(&self.timeline.faults, &self.faults))
    }

    /// If the failure is that something never happened, the time from which it was waited for.
    pub fn hung_from_ns(&self) -> Option<u64> {
        let is_hang = [built_in::RECOVERY, built_in::SERVICE, built_in::COMPLETION]
            .contains(&&*self.property.name);
        is_hang.then(|| self.property.sighting.time_ns.0.saturating_sub(PHASE_NS_MAX))
    }

    /// When the failure came about, which may be long before a checker can be sure of it.
    pub fn symptom_ns(&self) -> u64 {
        let known_ns = anomaly_end_ns(&self.history).or(self.hung_from_ns());
        known_ns.unwrap_or(self.property.sighting.time_ns.0)
    }

    /// A time at which the failure is about to happen, and is sure not to have.
    pub fn before_failure_ns(&self) -> u64 {
        self.property.sighting.time_ns.saturating_sub(BEFORE_FAILURE_NS).0
    }

    /// Refuses to pass any other timeline off as this finding's.
    pub fn require_same(&self, path: &Path, outcome: &Outcome) -> Result<(), SearchError> {
        let (path, name) = (path.display(), &self.property.name);
        if outcome.digest != self.digest {
            return Err(SearchError::Internal(format!(
                "this is not the timeline of {path}: its digest is {}, and the finding's is {}\n{}",
                outcome.digest,
                self.digest,
                self.why_it_may_differ()
            )));
        }
        match self.failure_in(outcome) {
            Some(_) => Ok(()),
            None => Err(SearchError::Input(format!(
                "{path}: property.name: its timeline does not break `{name}` in that way"
            ))),
        }
    }

    fn why_it_may_differ(&self) -> String {
        match self.host_processor.as_ref().zip(HostProcessor::current()) {
            Some((then, now)) if then.vendor != now.vendor => format!(
                "it was found on {then}, and this machine has another vendor's processor, {now}\n\
                 a program may rely on a result that vendors compute differently: replay it on \
                 the first vendor's, or search near it with `replay --against`"
            ),
            _ => "unless the finding was edited, this is a bug in Elsewhen".into(),
        }
    }

    /// Where a timeline showed this same failure, if it did.
    pub fn failure_in<'a>(&self, outcome: &'a Outcome) -> Option<&'a Sighting> {
        self.property.recurrence_in(outcome)
    }

    /// The folder that the finding at `path` is in. A link to it is followed.
    pub(crate) fn folder_of(path: &Path) -> PathBuf {
        fs::canonicalize(path).unwrap_or_else(|_| path.into()).with_file_name("")
    }

    /// Where this finding, read from `path`, keeps its inputs.
    pub fn recording(&self, path: &Path) -> Recording {
        let (folder, manifest) = (Self::folder_of(path).join(INPUTS_FOLDER), self.inputs.clone());
        Recording { folder, manifest, is_sealed: true }
    }

    /// The file is named after the property and `suffix`, and never takes the place of another.
    pub(crate) fn write_in(&self, folder: &Path, suffix: &str) -> Result<PathBuf, SearchError> {
        let text = serde_json::to_string_pretty(self).expect("a finding is plain data") + "\n";
        let stem = file_stem(&self.property.name) + suffix;
        files::write_new(folder, &stem, text.as_bytes()).map_err(|cause| {
            let folder = folder.display();
            SearchError::Internal(format!("cannot write a finding in {folder}: {cause}"))
        })
    }
}

fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, SearchError> {
    serde_json::from_str(text).map_err(|cause| {
        SearchError::Input(format!("{}: not a valid finding: {cause}", path.display()))
    })
}

/// Guests name their properties, so only letters and digits may reach a path.
fn file_stem(property: &str) -> String {
    let words = property.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    stem.truncate(NAME_LENGTH_MAX);
    if stem.is_empty() { "finding".into() } else { stem.trim_end_matches('-').into() }
}

/// When the last of the cited operations ended. A cycle of transactions is no anomaly before that.
fn anomaly_end_ns(history: &[Excerpted]) -> Option<u64> {
    let end_ns = |it: &Excerpted| match it.end? {
        Stamp::TimeNs(ns) => Some(ns),
        Stamp::Line(_) => None,
    };
    history.iter().find(|it| it.is_impossible).and_then(end_ns)?;
    history.iter().filter(|it| it.is_cited).filter_map(end_ns).max()
}

/// A fault starts at its planned time after readiness, unless it waits for a trigger. So the least
/// lag is taken. Where a plan repeats an effect, that errs toward too early a time.
fn infer_ready_ns(planned: &[Fault], applied: &[AppliedFault]) -> Option<SinceStart> {
    let lags = applied.iter().flat_map(|started| {
        let alike = planned.iter().filter(|it| it.effect == started.effect);
        alike.filter_map(|it| started.start_ns.0.checked_sub(it.start_ns.0))
    });
    lags.min().map(SinceStart)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_after_the_failure_does_not_explain_it() {
        let write = |time_ns| LostWrite {
            time_ns,
            node: "a".into(),
            path: "/f".into(),
            what: "gone".into(),
        };
        let outcome = Outcome { lost_writes: [5, 9, 2].map(write).into(), ..Outcome::default() };
        assert_eq!(lost_before(&outcome, 5), [2, 5].map(write));
    }

    #[test]
    fn an_anomaly_is_complete_when_the_last_cited_operation_ends() {
        let operation = |(end_ns, is_cited, is_impossible)| -> Excerpted {
            let (start, end) = (Stamp::TimeNs(0), Stamp::TimeNs(end_ns));
            let fields = serde_json::json!({
                "index": 0, "process": "", "f": "", "input": "", "result": "",
                "start": start, "end": end, "is_cited": is_cited, "is_impossible": is_impossible,
            });
            serde_json::from_value(fields).unwrap()
        };
        let history = [(3, true, true), (7, true, false), (9, false, false)].map(operation);
        assert_eq!([anomaly_end_ns(&history), anomaly_end_ns(&history[2..])], [Some(7), None]);
    }

    #[test]
    fn a_property_cannot_choose_where_its_finding_goes() {
        assert_eq!(file_stem("No order is lost"), "no-order-is-lost");
        assert_eq!(file_stem("../../$(x)\n"), "x");
        assert_eq!(file_stem("注文"), "finding");
        assert_eq!(file_stem(&"a".repeat(1_000)).len(), NAME_LENGTH_MAX);
    }
}
