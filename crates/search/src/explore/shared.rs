//! What the jobs of a search have in common.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use elsewhen_faults::{Coverage, FaultKind};
use elsewhen_inputs::{HostPath, InputError};
use elsewhen_world::{Outcome, Timeline};
use tempfile::NamedTempFile;

use super::opened::Opened;
use super::saved::own_program_hash;
use super::{Saved, Search};
use crate::guide::{Guide, Record, Schedules};
use crate::steering::Steering;
use crate::unreached::Program;
use crate::{Ending, Report, SearchError, Tactic, lock};

/// The share of effort that goes to running timelines a second time.
const AUDIT_PERCENT: u64 = 3;
/// An audit may be run before it is earned, unless it takes more than this: a second or two if the
/// search is short of time, and else about a minute.
const AUDIT_ADVANCE_IN_HASTE: u64 = 1_000_000_000;
const AUDIT_ADVANCE: u64 = 30_000_000_000;
/// A command that has had one schedule in so many runs has no other.
const UNIFORM_RUNS: u64 = 100;

/// The signature of a test's failure, with the kind and the nodes of each fault before it.
type Suspicion = (Option<String>, Vec<(FaultKind, String)>);

pub struct Shared {
    state: Mutex<State>,
    timeline_ended: Condvar,
    /// Abandons running timelines. A failure that has been seen is still confirmed and kept.
    pub stop: Arc<AtomicBool>,
    /// Abandons confirmations too.
    pub abort: Arc<AtomicBool>,
    /// The workers of one command [pin](elsewhen_inputs::Inputs::pinned_in) the host's files here.
    pub pins: Option<NamedTempFile>,
    id: u64,
    index_end: u64,
    start: Instant,
    elapsed_before: Duration,
}

pub struct State {
    pub report: Report,
    pub guide: Guide,
    pub steering: Steering,
    /// How many broad timelines have been handed out.
    pub broad_index: u64,
    /// The search's [first](Search::first) timeline, until it is handed out.
    pub first: Option<Timeline>,
    pub opened: Opened,
    /// `None` until a timeline has been ready, or if the search keeps no report.
    pub programs: Option<Vec<Program>>,
    /// The search of one command has these once it has run that, which one job [does](Self::is_booting).
    pub schedules: Option<Schedules>,
    pub is_booting: bool,
    /// How often each has been seen.
    pub suspicions: BTreeMap<Suspicion, u32>,
    schedules_seen: BTreeSet<u64>,
    next_index: u64,
    running: BTreeSet<u64>,
    /// For timelines that ran from scratch, and for those that began in a copy of a snapshot.
    audits: [Audits; 2],
    audit_advance: u64,
}

#[derive(Default)]
struct Audits {
    earned: u64,
    spent: u64,
}

/// The right to run one timeline. Tickets are numbered in the order in which they are given.
pub struct Ticket<'a> {
    pub index: u64,
    shared: &'a Shared,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.shared.lock().running.remove(&self.index);
        self.shared.timeline_ended.notify_all();
    }
}

impl Shared {
    pub fn new(search: &Search, earlier: Option<Saved>) -> Self {
        let project = &search.setup.project;
        let saved = earlier.unwrap_or_else(|| {
            let mut saved = Saved::default();
            if project.has_partitions() {
                saved.report.coverage = Coverage::new(&project.targets());
            }
            saved
        });
        let Saved { report, archive, spending, broad_index, opened, elapsed, id, .. } = saved;
        let state = State {
            guide: Guide::new(project, &search.strategy, archive, spending),
            steering: Steering::new(project),
            broad_index,
            first: search.first.clone().filter(|_| report.timelines == 0),
            opened,
            programs: None,
            schedules: None,
            is_booting: false,
            schedules_seen: BTreeSet::new(),
            suspicions: BTreeMap::new(),
            next_index: report.timelines,
            running: BTreeSet::new(),
            audits: Default::default(),
            audit_advance: search.time_max.map_or(AUDIT_ADVANCE, |_| AUDIT_ADVANCE_IN_HASTE),
            report,
        };
        let now_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        Self {
            id: if id == 0 { now_ns ^ search.strategy.seed() } else { id },
            index_end: state.next_index.saturating_add(search.timelines_max.unwrap_or(u64::MAX)),
            state: Mutex::new(state),
            timeline_ended: Condvar::new(),
            stop: Arc::default(),
            abort: Arc::default(),
            // Without that file, an input that changes ends the search, as it does for a project.
            pins: project.is_one_command().then(NamedTempFile::new).and_then(Result::ok),
            start: Instant::now(),
            elapsed_before: elapsed,
        }
    }

    /// `None` if there is nothing to resume from.
    pub fn to_saved(&self, search: &Search) -> Option<Saved> {
        let state = &mut *self.lock();
        if let Some(programs) = &state.programs {
            let edges = &state.guide.archive.edges;
            state.report.programs = programs.iter().map(|it| it.reach(edges)).collect();
        }
        (state.report.timelines > 0).then(|| Saved {
            project: Some(search.setup.project.clone()),
            duration_ns: search.strategy.duration_ns(),
            id: self.id,
            seed: search.strategy.seed(),
            program: own_program_hash(),
            opened: state.opened.clone(),
            is_sample: search.scope == crate::Scope::Sample,
            elapsed: self.elapsed(),
            broad_index: state.broad_index,
            spending: state.guide.spending.clone(),
            report: state.report.clone(),
            archive: state.guide.archive.clone(),
        })
    }

    /// Timelines that saw different files are no evidence for either version.
    pub fn require_unchanged_inputs(&self, search: &Search) -> Result<(), SearchError> {
        // Recorded and pinned files are no longer the host's.
        let is_live = search.setup.recording.is_none() && self.pins.is_none();
        let opened = is_live.then(|| self.lock().opened.clone());
        opened.unwrap_or_default().first_rewritten().map_or(Ok(()), |path| Err(changed(path)))
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn end(&self, ending: Ending) {
        self.lock().report.end(ending);
        self.stop.store(true, Relaxed);
    }

    /// Real time, with that of the searches that this one resumes.
    pub fn elapsed(&self) -> Duration {
        self.elapsed_before + self.start.elapsed()
    }

    pub fn is_spent(&self, state: &State) -> bool {
        self.stop.load(Relaxed) || state.next_index >= self.index_end
    }

    /// `state` must be let go before the ticket is.
    pub fn ticket(&self, state: &mut State) -> Option<Ticket<'_>> {
        let index = (!self.is_spent(state)).then_some(state.next_index)?;
        state.next_index += 1;
        state.running.insert(index);
        Some(Ticket { index, shared: self })
    }

    /// A new failure waits for all earlier timelines, so that no two jobs keep the same one, and a
    /// search of independent seeds keeps the same finding however its workers race.
    pub fn wait_for_turn(&self, ticket: &Ticket, outcome: &Outcome) -> MutexGuard<'_, State> {
        let must_wait = |state: &mut State| {
            state.running.first() != Some(&ticket.index)
                && !state.report.new_failures(outcome).is_empty()
        };
        self.timeline_ended.wait_while(self.lock(), must_wait).expect("no thread panics")
    }
}

pub fn changed(path: &HostPath) -> SearchError {
    SearchError::Internal(InputError::Changed { path: path.as_path().into() }.to_string())
}

impl State {
    /// Counts a run of one command, and says whether more of them could differ from it.
    pub fn count_schedule(&mut self, outcome: &Outcome) -> bool {
        // A program with one thread still takes other paths, if it draws random numbers.
        let schedule = outcome.schedule ^ if outcome.is_over { outcome.instructions } else { 0 };
        let command = self.report.command.get_or_insert_default();
        command.schedules += u64::from(self.schedules_seen.insert(schedule));
        command.schedules > 1 || self.report.timelines < UNIFORM_RUNS
    }

    pub fn count_archive(&mut self) {
        let archive = &self.guide.archive;
        (self.report.edges, self.report.states) =
            (archive.edges.len() as u64, archive.len() as u64);
        (self.report.sites, self.report.sites_tried) = archive.sites.counts();
        let share =
            |it: &Record| Tactic { name: it.arm.to_string(), turns: it.turns, effort: it.effort };
        self.report.tactics = self
            .guide
            .spending
            .bandit
            .records()
            .iter()
            .filter(|it| it.turns > 0)
            .map(share)
            .collect();
    }

    /// Whether to run this timeline again from scratch. The first of each sort is, unless it is huge.
    pub fn is_audit_due(&mut self, outcome: &Outcome, is_copy: bool) -> bool {
        let audits = &mut self.audits[usize::from(is_copy)];
        audits.earned += (outcome.effort - outcome.inherited.effort) / 100 * AUDIT_PERCENT;
        let is_due =
            audits.earned >= audits.spent + outcome.effort.saturating_sub(self.audit_advance);
        if is_due {
            audits.spent += outcome.effort;
        }
        is_due
    }
}
