//! Tests a fix against a finding, with the finding's own build as the control.
//!
//! A build that does not fail proves little unless the same trials do fail on the old build. So the
//! control runs first, and shows how many trials the new build must pass. A trial is one timeline
//! near the finding's. Where those seldom fail, it is a whole guided search. No trial reuses the
//! finding's seed, since a mere rebuild loses that luck.

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use elsewhen_faults::Mix;
use elsewhen_project::Project;
use elsewhen_world::{DoubtKind, PropertyKind, Timeline};

use crate::strategy::derive;
use crate::{
    Ending, Finding, Report, Resources, Search, SearchError, Seeds, Setup, Strategy, Until,
};

/// A fix is claimed only if luck would give its passes less often than this.
pub const CHANCE_MAX: f64 = 0.001;
const CONTROL_FAILURES: u64 = 20;
/// With fewer failures, single timelines are no use as trials.
const CONTROL_FAILURES_MIN: u64 = 4;
/// The control gives single timelines up after this many have had fewer failures than that.
const CONTROL_TIMELINES: u64 = 4_000;
/// The new build gets trials enough for this many failures, if time allows. Another compiler or
/// optimisation level can make a race several times rarer.
const EXPECTED_FAILURES: u64 = 40;
const TIMELINES_MIN: u64 = 50;
const CONTROL_SEARCHES: u64 = 6;
const SEARCHES: u64 = 12;
/// The control may take one part in this many of the time.
const CONTROL_SHARE: u32 = 3;

pub struct FixTest<'a> {
    pub finding: &'a Finding,
    /// Where the finding was read from.
    pub path: &'a Path,
    /// This sets up the new build.
    pub setup: Setup,
    pub resources: Resources,
    /// This limits the timelines of the new build, and not the control's.
    pub timelines_max: Option<u64>,
    pub time_max: Option<Duration>,
    /// Where new findings go.
    pub folder: &'a Path,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trial {
    Timeline,
    /// A guided search of this many timelines.
    Search(u64),
}

/// How often the failure showed on the recorded build.
#[derive(Clone, Copy)]
pub struct Control {
    pub trial: Trial,
    pub trials: u64,
    pub failures: u64,
}

pub struct FixResult {
    /// The report covers only the new build.
    pub report: Report,
    /// `None` if the finding's own timeline settled it.
    pub control: Option<Control>,
    /// The trials in which the new build was judged, and held.
    pub passes: u64,
}

impl Control {
    /// Fisher's exact test: if both builds were the same, the chance that every failure would fall
    /// among the control's trials, and none among `passes` more.
    pub fn chance_of(&self, passes: u64) -> f64 {
        (0..self.failures)
            .map(|seen| (self.trials - seen) as f64 / (self.trials + passes - seen) as f64)
            .product()
    }
}

/// The first argument says whether the report is the control's.
type Progress<'a> = &'a mut dyn FnMut(bool, &Report);

struct Runner<'a> {
    test: &'a FixTest<'a>,
    interrupt: &'a AtomicBool,
    progress: Progress<'a>,
    start: Instant,
    result: FixResult,
}

impl FixTest<'_> {
    pub fn run(
        &self,
        interrupt: &AtomicBool,
        progress: Progress,
    ) -> Result<FixResult, SearchError> {
        let result = FixResult { report: Report::default(), control: None, passes: 0 };
        let mut runner = Runner { test: self, interrupt, progress, start: Instant::now(), result };
        if !self.finding.project.is_one_command() {
            runner.try_fix(Strategy::Near(self.finding.described()), 1);
        }
        // If nothing can be judged, no control would help.
        if runner.is_over()
            || runner.result.report.tally.count(|it| it == DoubtKind::ExitedAtOnce) > 0
        {
            return Ok(runner.result);
        }
        let control = runner.measure_control()?;
        runner.result.control = Some(control);
        match control.trial {
            Trial::Timeline => {
                let wanted =
                    (EXPECTED_FAILURES * control.trials).checked_div(control.failures).unwrap_or(0);
                let count = self.timelines_max.unwrap_or(wanted.max(TIMELINES_MIN));
                runner.result.passes = runner.try_fix(self.trials(), count);
            }
            Trial::Search(timelines) => {
                for index in CONTROL_SEARCHES..CONTROL_SEARCHES + SEARCHES {
                    let before = runner.result.report.timelines;
                    let held = runner.try_fix(self.guided(index), timelines);
                    let is_whole = runner.result.report.timelines - before >= timelines;
                    runner.result.passes += u64::from(is_whole && held > 0);
                }
            }
        }
        Ok(runner.result)
    }

    /// A hold in one command is aimed at an exact instruction, which no other build or seed comes to.
    /// So its trials are the timelines of one search.
    fn trials(&self) -> Strategy {
        match self.finding.project.is_one_command() {
            true => self.guided(CONTROL_SEARCHES + SEARCHES),
            false => Strategy::Trials(self.finding.described()),
        }
    }

    /// It favours the faults that the failure needs.
    fn guided(&self, index: u64) -> Strategy {
        let fault_kinds = self.finding.needed_kinds();
        let Finding { timeline: Timeline { seed, duration_ns, .. }, .. } = self.finding;
        let mut focus = self.finding.faults_due_by_failure();
        focus.retain(|it| {
            !it.fixed && fault_kinds.as_ref().is_none_or(|kinds| kinds.contains(&it.effect.kind()))
        });
        Strategy::Guided(Seeds { root: derive(*seed, index), duration_ns: *duration_ns, focus })
    }

    /// Both builds get the finding's faults, and neither may set its failure aside.
    fn with_its_faults(&self, setup: &Setup) -> Setup {
        let Finding { project: recorded, property, timeline, .. } = self.finding;
        let mut project = Project {
            faults: recorded.faults.clone(),
            schedule: recorded.schedule.clone(),
            ..setup.project.clone()
        };
        if timeline.faults.is_empty() {
            project.choose_faults(&Mix::none());
        }
        project.known.retain(|it| !it.matches(&property.name, &property.sighting.description()));
        Setup { project, ..setup.clone() }
    }
}

impl Runner<'_> {
    fn time_left(&self, share: u32) -> Option<Duration> {
        self.test.time_max.map(|time| (time / share).saturating_sub(self.start.elapsed()))
    }

    fn is_over(&self) -> bool {
        self.result.report.ending.is_some() || self.time_left(1) == Some(Duration::ZERO)
    }

    fn search(&self, setup: &Setup, strategy: Strategy) -> Search {
        Search::new(
            self.test.with_its_faults(setup),
            strategy,
            self.test.resources,
            self.test.folder.into(),
        )
    }

    /// Runs up to `count` timelines of the new build, and says how many of them are evidence.
    fn try_fix(&mut self, strategy: Strategy, count: u64) -> u64 {
        let (property, all) = (&self.test.finding.property, &self.result.report);
        let count =
            count.min(self.test.timelines_max.map_or(u64::MAX, |most| most - all.timelines));
        if self.is_over() || count == 0 {
            return 0;
        }
        let until = Until::FailureOf(property.name.clone());
        let search = Search {
            timelines_max: Some(count),
            time_max: self.time_left(1),
            until,
            ..self.search(&self.test.setup, strategy)
        };
        // Failures of other properties are known from the earlier searches, and need no new finding.
        let mut report = search.run_after(all.failures.clone(), self.interrupt, &mut |report| {
            (self.progress)(false, report)
        });
        // An `Always` holds by being checked. For the other kinds, silence is what a fix looks like.
        let checked =
            report.checked(&property.name).filter(|_| property.kind == PropertyKind::Always);
        // A timeline of one command is cut short only once its tests have passed.
        let cut_short =
            if self.test.setup.project.is_one_command() { report.tally.held_so_far } else { 0 };
        let judged = report.tally.held + report.tally.failed + cut_short;
        let evidence = judged.min(checked.unwrap_or(u64::MAX));
        let all = &mut self.result.report;
        (all.ending, all.failures) = (report.ending.take(), std::mem::take(&mut report.failures));
        all.edges = all.edges.max(report.edges);
        all.absorb(report);
        evidence
    }

    fn measure_control(&mut self) -> Result<Control, SearchError> {
        let strategy = self.test.trials();
        // Against a much longer control, the few passes that are allowed could prove nothing.
        let most = self.test.timelines_max.map_or(u64::MAX, |most| most.saturating_mul(3));
        let most = most.clamp(CONTROL_FAILURES, CONTROL_TIMELINES);
        let report = self.run_control(strategy, CONTROL_FAILURES, Some(most), 3 * CONTROL_SHARE)?;
        let single = Control {
            trial: Trial::Timeline,
            trials: report.timelines,
            failures: report.recurrences,
        };
        // A few timelines make no search.
        if single.failures >= CONTROL_FAILURES_MIN
            || self.test.timelines_max.is_some_and(|most| most < SEARCHES * TIMELINES_MIN)
        {
            return Ok(single);
        }
        let (mut longest, mut trials, mut failures) = (0, 0, 0);
        while trials < CONTROL_SEARCHES
            && !self.is_over()
            && self.time_left(CONTROL_SHARE) != Some(Duration::ZERO)
        {
            let most = self.test.timelines_max.map(|most| most / SEARCHES);
            let report = self.run_control(self.test.guided(trials), 1, most, CONTROL_SHARE)?;
            (longest, trials, failures) =
                (longest.max(report.timelines), trials + 1, failures + report.recurrences.min(1));
        }
        Ok(if failures == 0 {
            single
        } else {
            Control { trial: Trial::Search(longest.max(TIMELINES_MIN)), trials, failures }
        })
    }

    fn run_control(
        &mut self,
        strategy: Strategy,
        failures: u64,
        timelines_max: Option<u64>,
        share: u32,
    ) -> Result<Report, SearchError> {
        let FixTest { finding, path, setup, .. } = self.test;
        let recorded = Setup {
            project: finding.project.clone(),
            options: setup.options.clone(),
            recording: Some(finding.recording(path).unsealed()),
        };
        let until = Until::Recurrences(finding.property.clone().into(), failures);
        let search = Search {
            timelines_max,
            time_max: self.time_left(share),
            until,
            ..self.search(&recorded, strategy)
        };
        let report = search.run(None, self.interrupt, &mut |report| (self.progress)(true, report));
        match report.ending.clone() {
            Some(Ending::Error(error)) => return Err(error),
            Some(Ending::Interrupted) => self.result.report.end(Ending::Interrupted),
            _ => {}
        }
        Ok(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chance_is_that_of_fishers_exact_test() {
        let chance = |trials, failures, passes| {
            Control { trial: Trial::Timeline, trials, failures }.chance_of(passes)
        };
        // Fisher's lady, who tells all four cups of one kind from four of the other.
        assert!((chance(4, 4, 4) - 1.0 / 70.0).abs() < 1e-12);
        assert_eq!([chance(500, 0, 500), chance(20, 20, 0)], [1.0; 2]);
        assert!(chance(4_000, 4, 200) > 0.8);
    }
}
