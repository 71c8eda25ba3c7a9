//! Why a finding failed, in plain words: found by experiments, and by a close look at its timeline.

mod faults;
mod goroutines;
mod lost_files;
mod luck;
mod new_code;
mod new_work;
mod threads;
mod turning_point;
mod twin;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use elsewhen_faults::FaultKind;
use elsewhen_world::{Frame, LogLine, Point, Record, StackId, Timeline};
use serde::{Deserialize, Serialize};

pub use self::lost_files::LostFile;
use self::new_code::NewCode;
pub use self::threads::{Hang, ThreadGroup};
pub use self::twin::Twin;
use crate::experiments::Experiments;
use crate::worker::{Goal, Halt, Look, Worker};
use crate::{Finding, SearchError, files};

const FORMAT: u32 = 1;
const SECOND: u64 = 1_000_000_000;
/// The record starts this long before the first fault, for the calls that led up to it.
const LEAD_NS: u64 = SECOND;
/// Linux has written back all that is older.
const RECORD_NS_MAX: u64 = 40 * SECOND;
/// The record of a hang goes on for this long after the wait has begun.
const HANG_NS: u64 = 20 * SECOND;

/// It is kept beside its finding. Every later release must open it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Explanation {
    format: u32,
    /// The finding's.
    digest: String,
    /// In order of time.
    pub story: Vec<Step>,
    pub twin: Option<Twin>,
    /// Those that recovery looked at come first.
    pub lost_files: Vec<LostFile>,
    pub hang: Option<Hang>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub time_ns: u64,
    /// One or two sentences.
    pub text: String,
    /// `None` if no fault did it.
    pub fault: Option<FaultKind>,
    /// Where it happened, with the innermost call first.
    pub stack: Vec<Frame>,
}

/// All that one timeline did in the stretch that matters.
struct Observed {
    record: Record,
    lines: Vec<LogLine>,
    /// The program's own frames, for the stacks of the record's calls.
    stacks: BTreeMap<StackId, Vec<Frame>>,
    code: NewCode,
}

/// Gives the frames of stacks in a record.
type Namer<'a> = &'a mut dyn FnMut(&[StackId]) -> Result<Vec<Vec<Frame>>, Halt>;

impl Explanation {
    pub fn make(experiments: &mut Experiments) -> Result<Self, SearchError> {
        let (finding, digest) = (experiments.finding.clone(), experiments.finding.digest.clone());
        let turning_point = turning_point::find(experiments)?;
        let (timeline, span) =
            (Arc::new(finding.timeline.clone()), span_ns(&finding, turning_point.rise_ns()));
        let parting_ns = turning_point.passing.as_ref().map_or(u64::MAX, |it| it.from_ns);
        let observe = |worker: &mut Worker| observe(worker, parting_ns, span.end);
        let passing = match &turning_point.passing {
            Some(twin) => {
                Some((twin, experiments.on_branch(&twin.timeline, Point::at(span.start), observe)?))
            }
            None => None,
        };
        let (mut explanation, aftermath) =
            experiments.on_branch(&timeline, Point::at(span.start), |worker| {
                let failing = observe(worker)?;
                let namer = &mut |ids: &[StackId]| worker.look(Look::NameStacks(ids.into()));
                let explanation = Self {
                    format: FORMAT,
                    digest: digest.clone(),
                    story: faults::tell(&finding, &failing.record, namer)?,
                    twin: (passing.as_ref())
                        .map(|(twin, passing)| twin::compare(&finding, twin, [&failing, passing])),
                    lost_files: lost_files::list(&finding, &failing.record, namer)?,
                    hang: threads::look(&finding, worker)?,
                };
                let unfaulted = passing.as_ref().filter(|it| it.0.lacks_fault).map(|it| &it.1);
                Ok((explanation, new_work::tell(&finding, &failing, unfaulted)))
            })?;
        luck::add(experiments, &turning_point, &mut explanation.story)?;
        explanation.story.extend(turning_point.doubt().map_or(aftermath, |it| vec![it]));
        explanation.story.extend(faults::tell_omission(&finding));
        explanation.story.sort_by_key(|step| step.time_ns);
        Ok(explanation)
    }

    /// `path` is the finding's.
    pub fn write_beside(&self, path: &Path) -> io::Result<()> {
        files::replace(&sidecar(path)?, &serde_json::to_vec_pretty(self)?)
    }

    /// `None` if this finding has none.
    pub fn read_beside(finding: &Finding, path: &Path) -> Result<Option<Self>, SearchError> {
        let explanation =
            sidecar(path).map_or(Ok(None), |path| files::read_if_there::<Self>(&path))?;
        Ok(explanation.filter(|it| it.format == FORMAT && it.digest == finding.digest))
    }
}

fn sidecar(finding: &Path) -> io::Result<PathBuf> {
    Ok(finding.canonicalize()?.with_extension("why.json"))
}

/// The stretch to record.
fn span_ns(finding: &Finding, rise_ns: Option<u64>) -> std::ops::Range<u64> {
    let failed_ns = finding.property.sighting.time_ns.0;
    let end_ns = finding.hung_from_ns().map_or(failed_ns, |ns| ns + HANG_NS);
    let starts = finding
        .faults
        .iter()
        .map(|it| it.start_ns.0)
        .chain(finding.lost_writes.iter().map(|it| it.time_ns));
    let first_ns = starts.chain(rise_ns).fold(finding.symptom_ns(), u64::min);
    let last_fault_ns = finding.faults.last().map_or(end_ns, |it| it.start_ns.0.min(end_ns));
    first_ns.max(last_fault_ns.saturating_sub(RECORD_NS_MAX)).saturating_sub(LEAD_NS)..end_ns
}

fn observe(worker: &mut Worker, parting_ns: u64, end_ns: u64) -> Result<Observed, Halt> {
    worker.look::<()>(Look::StartRecording)?;
    worker.take_lines()?;
    let hits = worker.run(Goal::Point(Point::at(end_ns)))?.hits;
    let code = NewCode::read(worker, hits, parting_ns)?;
    let (record, lines): (Record, _) = (worker.look(Look::TakeRecord)?, worker.take_lines()?);
    let ids = Vec::from_iter(BTreeSet::from_iter(record.calls.iter().map(|it| it.stack)));
    let stacks: Vec<Vec<Frame>> = worker.look(Look::NameStacks(ids.clone()))?;
    let stacks = ids.into_iter().zip(stacks.into_iter().map(|it| wording::own_frames(it, true)));
    Ok(Observed { record, lines, stacks: stacks.collect(), code })
}

/// The finding's timeline with a new seed from `at` on, and the same faults.
fn with_new_luck(experiments: &Experiments, at: Point, seed: u64) -> Timeline {
    let mut timeline = experiments.finding.timeline.clone();
    timeline.turns.retain(|turn| turn.at < at);
    timeline.turns.push(elsewhen_world::Turn { at, seed });
    timeline
}
