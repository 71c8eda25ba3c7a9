//! Asks which of a search's timelines logged something, by replaying a sample of them.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use elsewhen_world::{LogLine, MACHINE_REVISION, Options};

use crate::experiments::interrupted;
use crate::sample::{Sampled, TimelineSample};
use crate::worker::{Goal, Halt, Worker};
use crate::{Saved, SearchError, Setup, lock};

/// The lines are fetched after each stretch, so that a worker need not drop any.
const STRETCH_EFFORT: u64 = 100_000_000;

/// Each text is looked for as it is, anywhere in a line. `NODE | TEXT` looks at one node only.
#[derive(Default)]
pub struct Question {
    pub logged: String,
    /// This must come in a later line.
    pub before: Option<String>,
    /// This must come in no line.
    pub without: Option<String>,
}

pub struct Replayed {
    /// Its place in the sample, from 1.
    pub number: usize,
    pub has_failed: bool,
    /// How many timelines of the search it stands for.
    pub weight: f64,
    /// The first line with the text, if the timeline fits the question.
    pub line: Option<LogLine>,
}

pub struct Query<'a> {
    setup: Setup,
    sample: &'a TimelineSample,
    /// Failures and passes take turns, so that both are there whenever the time runs out.
    order: Vec<(bool, &'a Sampled)>,
}

impl<'a> Query<'a> {
    pub fn new(saved: &'a Saved, options: Options) -> Result<Self, String> {
        let sample = &saved.report.statistics.sample;
        let Some(project) =
            saved.project.clone().filter(|_| sample.machine_revision == MACHINE_REVISION)
        else {
            return Err("it was searched by another version of Elsewhen, whose timelines this one cannot repeat".into());
        };
        saved.require_same_inputs()?;
        let strata = [(true, &sample.failed), (false, &sample.passed)];
        let ranked = strata.into_iter().flat_map(|(has_failed, it)| {
            it.kept.values().map(move |it| (has_failed, it)).enumerate()
        });
        let mut ranked = Vec::from_iter(ranked);
        ranked.sort_by_key(|it| it.0);
        Ok(Self {
            setup: Setup { project, options, recording: None },
            sample,
            order: ranked.into_iter().map(|it| it.1).collect(),
        })
    }

    pub fn sample_size(&self) -> usize {
        self.order.len()
    }

    /// Gives the timelines that there was time to replay, in order.
    pub fn ask(
        &self,
        question: &Question,
        jobs: usize,
        time: Duration,
        interrupt: &Arc<AtomicBool>,
    ) -> Result<Vec<Replayed>, SearchError> {
        let (next, done, deadline) =
            (AtomicUsize::new(0), Mutex::new(Vec::new()), Instant::now() + time);
        let work = || {
            let mut worker = Worker::start(&self.setup, interrupt)?;
            while let index = next.fetch_add(1, Relaxed)
                && let Some(&(has_failed, sampled)) =
                    self.order.get(index).filter(|_| Instant::now() < deadline)
            {
                let line = first_fitting(question, |each| replay(&mut worker, sampled, each))?;
                lock(&done).push(Replayed { number: index + 1, has_failed, weight: 0.0, line });
            }
            Ok(())
        };
        let halts = thread::scope(|scope| {
            let threads = Vec::from_iter((0..jobs).map(|_| scope.spawn(work)));
            Vec::from_iter(
                threads
                    .into_iter()
                    .filter_map(|it| it.join().expect("a panic ends the process").err()),
            )
        });
        if let Some(error) = halts.into_iter().find_map(Halt::into_error) {
            return Err(error);
        }
        let mut done = std::mem::take(&mut *lock(&done));
        for (has_failed, total) in
            [(true, self.sample.failed.total), (false, self.sample.passed.total)]
        {
            let own = Vec::from_iter(done.iter_mut().filter(|it| it.has_failed == has_failed));
            let weight = total as f64 / own.len() as f64;
            own.into_iter().for_each(|it| it.weight = weight);
        }
        done.sort_by_key(|it| it.number);
        Ok(done)
    }

    /// Makes the log of the timeline with this number again. Says whether there is one.
    pub fn show(
        &self,
        number: usize,
        interrupt: &Arc<AtomicBool>,
        each: &mut dyn FnMut(LogLine),
    ) -> Result<bool, SearchError> {
        let Some((_, sampled)) = number.checked_sub(1).and_then(|index| self.order.get(index))
        else {
            return Ok(false);
        };
        let shown = Worker::start(&self.setup, interrupt)
            .and_then(|mut worker| replay(&mut worker, sampled, each));
        shown.map(|()| true).map_err(interrupted)
    }
}

fn replay(
    worker: &mut Worker,
    Sampled { timeline, until_ns }: &Sampled,
    each: &mut dyn FnMut(LogLine),
) -> Result<(), Halt> {
    worker.begin_with_lines(timeline)?;
    let mut effort = 0;
    loop {
        let segment = worker.run(Goal::Time(*until_ns, effort + STRETCH_EFFORT))?;
        worker.take_lines()?.into_iter().for_each(&mut *each);
        if segment.is_over || segment.point.time_ns >= *until_ns {
            return Ok(());
        }
        effort = segment.effort;
    }
}

fn matches(line: &LogLine, wanted: &str) -> bool {
    let prefix = format!("{} | ", line.node.as_deref().unwrap_or("*"));
    line.text.contains(wanted.strip_prefix(&prefix).unwrap_or(wanted))
}

fn first_fitting(
    question: &Question,
    read: impl FnOnce(&mut dyn FnMut(LogLine)) -> Result<(), Halt>,
) -> Result<Option<LogLine>, Halt> {
    let (mut first, mut is_followed, mut is_excluded) = (None, question.before.is_none(), false);
    read(&mut |line| {
        let has = |wanted: &Option<String>| wanted.as_ref().is_some_and(|it| matches(&line, it));
        is_followed |= first.is_some() && has(&question.before);
        is_excluded |= has(&question.without);
        if first.is_none() && matches(&line, &question.logged) {
            first = Some(line);
        }
    })?;
    Ok(first.filter(|_| is_followed && !is_excluded))
}
