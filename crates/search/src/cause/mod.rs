//! What made a failure likely: many futures from points along its timeline, and how many fail.

mod curve;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use elsewhen_faults::{AppliedFault, Fault, SinceStart};
use elsewhen_world::{LogLine, Point};
use serde::{Deserialize, Serialize};

use crate::experiments::{Experiments, Work};
use crate::strategy::derive;
use crate::worker::{Goal, Halt, Worker};
use crate::{Finding, SearchError, files, lock};
use curve::SPAN_NS_MIN;
pub use curve::{Curve, Probe};

const FORMAT: u32 = 1;
/// Evenly spaced probes, beside those around faults.
const GRID: u64 = 8;
/// Nodes run a little ahead of each other, so a failure is sure to have happened only this late.
const SETTLING_NS: u64 = 10_000_000;

/// It is kept beside its finding. Every later release must open it.
#[derive(Serialize, Deserialize)]
pub struct Analysis {
    format: u32,
    /// The finding's.
    digest: String,
    pub curve: Curve,
}

/// A rise in the probability of the failure, and what happened there. That of a fault includes the
/// luck with which the fault played out, such as which packets it hit.
pub struct Cause<'a> {
    pub time_ns: u64,
    pub before: &'a Probe,
    pub after: &'a Probe,
    /// These faults became due there.
    pub faults: Vec<&'a Fault>,
    /// If none did, these were playing out.
    pub during: Vec<&'a AppliedFault>,
    /// If none did, this was the last line logged up to there.
    pub line: Option<&'a LogLine>,
}

impl Cause<'_> {
    /// Whether both are parts of one slope, which no single moment explains.
    fn goes_on_from(&self, last: &Self) -> bool {
        let is_slope = |it: &Self| {
            it.faults.is_empty() && it.time_ns.abs_diff(it.before.point.time_ns) > SPAN_NS_MIN
        };
        is_slope(self) && is_slope(last) && self.during == last.during
    }

    fn lasts_until(&self, probe: &Probe) -> bool {
        let lengths = self.faults.iter().map(|fault| fault.latest_end_ns() - fault.start_ns);
        lengths.max().is_some_and(|ns| probe.point.time_ns <= self.time_ns + with_aftermath(ns))
    }
}

/// Programs take a little while to notice that a fault has ended.
fn with_aftermath(length_ns: u64) -> u64 {
    length_ns.saturating_add(length_ns / 8)
}

impl Analysis {
    /// Each future has a new seed and newly drawn faults, as the rest of a new timeline would.
    pub fn make(
        experiments: &mut Experiments,
        futures_max: u64,
        progress: &mut dyn FnMut(&Work),
    ) -> Result<Self, SearchError> {
        let (finding, jobs, snapshots) = (
            &*experiments.finding.clone(),
            experiments.resources.jobs,
            experiments.snapshots.clone(),
        );
        let until_ns = experiments.horizon_ns().unwrap_or(u64::MAX);
        let goal = Goal::Recurrence(finding.property.clone().into(), until_ns);
        let fails = experiments.judge();
        let timeline = Arc::new(finding.timeline.clone());
        let mut curve = first_probes(finding, experiments.outcome().ready_ns);
        let (work, seeds) = (std::sync::Mutex::new(experiments.work), AtomicU64::new(0));
        let timelines_max = futures_max.saturating_add(experiments.work.timelines);
        let deadline = experiments.deadline;
        // Returns how many futures it tried, and how many of those failed.
        let sample = |root: &mut Worker, &(point, count): &(Point, u64)| {
            let (snapshot, _) = snapshots.reach(root, &timeline, point)?;
            let (mut samples, mut failures) = (0, 0);
            while samples < count && Instant::now() < deadline {
                samples += 1;
                let seed = derive(timeline.seed, seeds.fetch_add(1, Relaxed));
                let branch = snapshot.branch(&finding.project, &timeline, seed, |it, _| it.fresh());
                let outcome = snapshots.with_branch(root, &snapshot, &branch, |worker| {
                    worker.run(goal.clone())?;
                    worker.cut_off()
                })?;
                failures += u64::from(fails(&outcome, until_ns));
                lock(&work).add(outcome.own_work());
            }
            Ok::<_, Halt>((samples, failures))
        };
        while let wanted = curve.wanted(2 * jobs)
            && !wanted.is_empty()
            && !experiments.is_spent()
            && lock(&work).timelines < timelines_max
        {
            let batches: Vec<_> =
                wanted.iter().map(|&(it, count)| (curve.0[it].point, count)).collect();
            for ((index, _), result) in
                wanted.into_iter().zip(experiments.each(&batches, sample, |_| false)?)
            {
                let (samples, failures) = result.unwrap_or_default();
                curve.0[index].samples += samples;
                curve.0[index].failures += failures;
            }
            curve.split_rises();
            progress(&lock(&work));
        }
        experiments.work = *lock(&work);
        Ok(Self { format: FORMAT, digest: finding.digest.clone(), curve })
    }

    /// The largest rise first.
    pub fn causes<'a>(&'a self, finding: &'a Finding) -> Vec<Cause<'a>> {
        let mut causes = Vec::<Cause>::new();
        for (before, after) in self.curve.rises() {
            let faults =
                after.faults.iter().filter_map(|&index| finding.timeline.faults.get(index));
            let faults: Vec<_> = faults.collect();
            match causes.last_mut() {
                Some(last) if faults.is_empty() && last.lasts_until(after) => last.after = after,
                _ => {
                    let (time_ns, is_chance) = (after.point.time_ns, faults.is_empty());
                    let mut lines = finding.logs.lines.iter().filter(|_| is_chance);
                    let line = lines.rfind(|line| line.time_ns <= time_ns);
                    let plays_out = |fault: &&AppliedFault| {
                        let age_ns = time_ns.checked_sub(fault.start_ns.0).filter(|_| is_chance);
                        age_ns.is_some_and(|ns| ns < with_aftermath(fault.length_ns()))
                    };
                    let during = finding.faults.iter().filter(plays_out).collect();
                    let mut cause = Cause { time_ns, before, after, faults, during, line };
                    if let Some(last) = causes.pop_if(|last| cause.goes_on_from(last)) {
                        cause.before = last.before;
                    }
                    causes.push(cause);
                }
            }
        }
        let size = |cause: &Cause| cause.after.probability() - cause.before.probability();
        causes.sort_by(|a, b| size(b).total_cmp(&size(a)));
        causes
    }

    /// `path` is the finding's.
    pub fn write_beside(&self, path: &Path) -> io::Result<PathBuf> {
        let path = sidecar(path)?;
        files::replace(&path, &serde_json::to_vec_pretty(self)?).map(|()| path)
    }

    /// `None` if this finding has none.
    pub fn read_beside(finding: &Finding, path: &Path) -> Result<Option<Self>, SearchError> {
        let analysis =
            sidecar(path).map_or(Ok(None), |path| files::read_if_there::<Self>(&path))?;
        Ok(analysis.filter(|it| it.format == FORMAT && it.digest == finding.digest))
    }
}

fn sidecar(finding: &Path) -> io::Result<PathBuf> {
    Ok(finding.canonicalize()?.with_extension("cause.json"))
}

/// A grid, and a probe on each side of the instant at which a fault becomes due.
fn first_probes(finding: &Finding, ready_ns: Option<SinceStart>) -> Curve {
    let failed_ns = finding.hung_from_ns().unwrap_or(finding.property.sighting.time_ns.0);
    let end_ns = failed_ns + SETTLING_NS;
    let grid = (0..GRID).map(|index| failed_ns / GRID * index).chain([end_ns]);
    let mut probes: BTreeMap<_, _> = grid.map(|time_ns| (time_ns, Vec::new())).collect();
    for (index, fault) in finding.timeline.faults.iter().enumerate() {
        if let Some(due_ns) =
            ready_ns.map(|ns| fault.start_ns.since_start(ns).0).filter(|&ns| ns <= failed_ns)
        {
            probes.entry(due_ns).or_default();
            probes.entry(due_ns + 1).or_default().push(index);
        }
    }
    Curve(probes.into_iter().map(|(ns, faults)| Probe::new(Point::at(ns), faults)).collect())
}
