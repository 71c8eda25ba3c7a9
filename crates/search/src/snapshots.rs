//! Parked workers, each a whole cluster at some point. They are only a cache: any can be rebuilt.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use elsewhen_faults::{Fault, Future, SinceStart};
use elsewhen_project::Project;
use elsewhen_world::{Point, Timeline, Turn};
use serde::{Deserialize, Serialize};

use crate::lock;
use crate::worker::{Goal, Halt, Segment, Weight, Worker};

/// About what it costs to copy a small worker and end the copy, in a timeline's units of effort.
pub const FORK_EFFORT: u64 = 4_000_000;
/// A cluster's memory, which a copy must map and free, grows with the work of its boot.
const BOOT_EFFORT_PER_FORK_EFFORT: u64 = 64;
/// A snapshot's share of the memory is measured again once this many others have been made, or a
/// quarter of all that are kept.
const MEASUREMENT_AGE: u64 = 16;
/// Each takes a process and a socket.
const SNAPSHOTS_MAX: usize = 256;
/// A job has its first worker, and a branch.
const WORKERS_PER_JOB: u64 = 2;

pub struct Snapshot {
    /// None is parked at a point that costs less to reach again than a copy does.
    worker: Option<Mutex<Worker>>,
    timeline: Arc<Timeline>,
    pub point: Point,
    pub ready_ns: Option<SinceStart>,
    /// What its timeline has cost so far.
    pub effort: u64,
    /// A snapshot of a timeline that is over has no future.
    pub is_over: bool,
    boot_effort: u64,
}

pub fn fork_effort(boot_effort: u64) -> u64 {
    FORK_EFFORT + boot_effort / BOOT_EFFORT_PER_FORK_EFFORT
}

/// `timeline` up to `point`, and then a new seed and the faults that `choose` wants. It gets those
/// that `timeline` has ahead. The project's fixed faults stay in any case.
pub fn branch(
    project: &Project,
    (timeline, point, ready_ns): (&Timeline, Point, Option<SinceStart>),
    seed: u64,
    choose: impl FnOnce(&mut Future, &[Fault]) -> Vec<Fault>,
) -> Timeline {
    let past = timeline.past(point, ready_ns).faults;
    let ahead = &timeline.faults[past.len()..];
    let planner = project.planner();
    let mut future =
        planner.future(seed, Timeline::future_from(point, ready_ns), timeline.duration_ns);
    let wanted = choose(&mut future, ahead);
    let faults = future.settle(past, ahead, wanted);
    timeline.branch(Turn { at: point, seed }, ready_ns, faults)
}

impl Snapshot {
    /// What it costs to start a branch here.
    pub fn start_effort(&self) -> u64 {
        self.effort.min(fork_effort(self.boot_effort))
    }

    fn leads_to(&self, timeline: &Timeline, point: Point) -> bool {
        (self.point == point || self.point < point && self.worker.is_some())
            && self.timeline.seed == timeline.seed
            && self.timeline.past(self.point, self.ready_ns)
                == timeline.past(self.point, self.ready_ns)
    }

    /// A [`branch`] from here.
    pub fn branch(
        &self,
        project: &Project,
        timeline: &Timeline,
        seed: u64,
        choose: impl FnOnce(&mut Future, &[Fault]) -> Vec<Fault>,
    ) -> Timeline {
        branch(project, (timeline, self.point, self.ready_ns), seed, choose)
    }
}

/// What snapshots have cost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SnapshotCosts {
    pub made: u64,
    pub dropped: u64,
    /// Copies of snapshots.
    pub forks: u64,
    /// The time from asking for a copy until it is ready to run.
    pub fork_time: Duration,
    /// Running to the points where snapshots are parked, and ending copies.
    pub other_time: Duration,
    /// The most memory that snapshots and workers were reckoned to take.
    pub bytes_max: u64,
}

struct Entry {
    snapshot: Arc<Snapshot>,
    bytes: u64,
    unshared_bytes: u64,
    /// The count of snapshots made when `bytes` was last measured. At first it is the full size.
    measured_at: Option<u64>,
    /// What it took to make.
    effort: u64,
    /// GreedyDual: the entry with the least goes first, and later ones start from there.
    credit: u64,
}

#[derive(Default)]
struct SnapshotCache {
    entries: Vec<Entry>,
    credit_floor: u64,
    heaviest: Weight,
    costs: SnapshotCosts,
}

impl SnapshotCache {
    fn bytes(&self) -> u64 {
        self.entries.iter().map(|entry| entry.bytes).sum()
    }

    /// The next snapshot along a timeline now costs that much more to rebuild. So a long timeline
    /// loses every other one of its snapshots, and not all of them in a row.
    fn pass_on_cost(&mut self, dropped: &Entry) {
        let follows =
            |it: &&mut Entry| dropped.snapshot.leads_to(&it.snapshot.timeline, it.snapshot.point);
        if let Some(next) =
            self.entries.iter_mut().filter(follows).min_by_key(|it| it.snapshot.point)
        {
            next.effort += dropped.effort;
            next.credit += dropped.effort;
        }
    }

    /// Those whose size should be measured now. A full size will do while all fit in `room_bytes`.
    fn claim_measurements(&mut self, room_bytes: u64) -> Vec<Arc<Snapshot>> {
        let (now, is_full) = (self.costs.made, self.bytes() > room_bytes);
        let age = MEASUREMENT_AGE.max(self.entries.len() as u64 / 4);
        let is_stale = |it: &&mut Entry| it.measured_at.map_or(is_full, |at| at + age <= now);
        let claim = |entry: &mut Entry| {
            entry.measured_at = Some(now);
            entry.snapshot.clone()
        };
        self.entries.iter_mut().filter(is_stale).map(claim).collect()
    }
}

pub struct Snapshots {
    cache: Mutex<SnapshotCache>,
    budget_bytes: u64,
    jobs: u64,
}

impl Snapshots {
    pub fn new(budget_bytes: u64, jobs: usize) -> Self {
        Self { cache: Mutex::default(), budget_bytes, jobs: jobs as u64 }
    }

    /// The cluster of `timeline` at `point`, and the effort that it took to get. Without a snapshot
    /// on the way there, `root` runs it from scratch.
    pub fn reach(
        &self,
        root: &mut Worker,
        timeline: &Arc<Timeline>,
        point: Point,
    ) -> Result<(Arc<Snapshot>, u64), Halt> {
        let (worker, segment, effort) = match self.nearest(timeline, point) {
            Some(nearest) if nearest.point == point => return Ok((nearest, 0)),
            Some(nearest) => {
                let mut worker = self.copy(&nearest, timeline)?;
                let segment = self.timed(|| worker.run(Goal::Point(point)))?;
                let effort = segment.effort - nearest.effort + nearest.start_effort();
                (Some(worker), segment, effort)
            }
            None => {
                let segment = self.replay(root, timeline, point)?;
                let is_worth_parking = segment.effort > FORK_EFFORT;
                let worker = self.timed(|| is_worth_parking.then(|| root.fork()).transpose())?;
                let effort =
                    segment.effort + u64::from(is_worth_parking) * fork_effort(segment.boot_effort);
                (worker, segment, effort)
            }
        };
        Ok((self.keep(worker, timeline, &Segment { point, ..segment }, effort)?, effort))
    }

    /// Parks a copy of a worker that has just run `segment`. It would take `effort` to make again.
    pub fn park(
        &self,
        worker: &mut Worker,
        timeline: &Arc<Timeline>,
        segment: &Segment,
        effort: u64,
    ) -> Result<Arc<Snapshot>, Halt> {
        self.keep(Some(self.timed(|| worker.fork())?), timeline, segment, effort)
    }

    fn keep(
        &self,
        mut worker: Option<Worker>,
        timeline: &Arc<Timeline>,
        segment: &Segment,
        effort: u64,
    ) -> Result<Arc<Snapshot>, Halt> {
        let weight = worker.as_mut().map(Worker::weigh).transpose()?.unwrap_or_default();
        let snapshot = Arc::new(Snapshot {
            worker: worker.map(Mutex::new),
            timeline: timeline.clone(),
            point: segment.point,
            ready_ns: segment.ready_ns,
            effort: segment.effort,
            is_over: segment.is_over,
            boot_effort: segment.boot_effort,
        });
        let mut cache = lock(&self.cache);
        let (Weight { own_bytes: bytes, unshared_bytes, .. }, credit) =
            (weight, cache.credit_floor + effort);
        cache.entries.push(Entry {
            snapshot: snapshot.clone(),
            bytes,
            unshared_bytes,
            measured_at: None,
            effort,
            credit,
        });
        cache.costs.made += u64::from(snapshot.worker.is_some());
        drop(cache);
        self.make_room(weight, 0);
        Ok(snapshot)
    }

    pub fn nearest(&self, timeline: &Timeline, point: Point) -> Option<Arc<Snapshot>> {
        let cache = &mut *lock(&self.cache);
        let on_the_way =
            cache.entries.iter_mut().filter(|it| it.snapshot.leads_to(timeline, point));
        let entry = on_the_way.max_by_key(|entry| entry.snapshot.point)?;
        entry.credit = cache.credit_floor + entry.effort;
        Some(entry.snapshot.clone())
    }

    /// How much of `timeline` lies between the nearest snapshot and `point`, if it has one.
    pub fn distance_ns(&self, timeline: &Timeline, point: Point) -> Option<u64> {
        let cache = lock(&self.cache);
        let on_the_way = cache.entries.iter().filter(|it| it.snapshot.leads_to(timeline, point));
        on_the_way.map(|it| point.time_ns - it.snapshot.point.time_ns).min()
    }

    /// Lends `work` a worker that carries on from `snapshot` as `timeline`.
    pub fn with_branch<T>(
        &self,
        root: &mut Worker,
        snapshot: &Arc<Snapshot>,
        timeline: &Timeline,
        work: impl FnOnce(&mut Worker) -> Result<T, Halt>,
    ) -> Result<T, Halt> {
        if snapshot.worker.is_none() {
            self.replay(root, timeline, snapshot.point)?;
            return work(root);
        }
        let mut worker = self.copy(snapshot, timeline)?;
        let result = work(&mut worker);
        self.timed(|| drop(worker));
        result
    }

    /// A worker of the caller's own, which has run `timeline` to `point`.
    pub fn take(
        &self,
        root: &mut Worker,
        timeline: &Arc<Timeline>,
        point: Point,
    ) -> Result<Worker, Halt> {
        match self.reach(root, timeline, point)?.0 {
            snapshot if snapshot.worker.is_some() => self.copy(&snapshot, timeline),
            _ => self.replay(root, timeline, point).and_then(|_| root.fork()),
        }
    }

    fn replay(&self, root: &mut Worker, timeline: &Timeline, to: Point) -> Result<Segment, Halt> {
        self.timed(|| root.begin(timeline).and_then(|()| root.run(Goal::Point(to))))
    }

    fn copy(&self, snapshot: &Arc<Snapshot>, timeline: &Timeline) -> Result<Worker, Halt> {
        let start = Instant::now();
        let copy = lock(snapshot.worker.as_ref().expect("it is parked")).fork();
        let mut worker = copy.inspect_err(|_| {
            lock(&self.cache).entries.retain(|entry| !Arc::ptr_eq(&entry.snapshot, snapshot));
        })?;
        worker.follow(timeline)?;
        let costs = &mut lock(&self.cache).costs;
        costs.forks += 1;
        costs.fork_time += start.elapsed();
        Ok(worker)
    }

    /// For a new worker, which will run a timeline of this weight again.
    pub fn make_room_to_repeat(&self, weight: Weight) {
        self.make_room(weight, weight.own_bytes + weight.input_bytes);
    }

    /// Drops snapshots until workers of this weight fit beside the rest. One in use is kept.
    fn make_room(&self, weight: Weight, spare_bytes: u64) {
        let mut cache = lock(&self.cache);
        let own_bytes = cache.heaviest.own_bytes.max(weight.own_bytes);
        let input_bytes = cache.heaviest.input_bytes.max(weight.input_bytes);
        cache.heaviest = Weight { own_bytes, input_bytes, ..weight };
        let reserved = self.jobs * (WORKERS_PER_JOB * own_bytes + input_bytes) + spare_bytes;
        let stale = cache.claim_measurements(self.budget_bytes.saturating_sub(reserved));
        drop(cache);
        // Snapshots share most of their pages. To learn how many takes time, so it is done unlocked.
        for snapshot in stale {
            let worker = snapshot.worker.as_ref().and_then(|it| it.try_lock().ok());
            let Some(bytes) = worker.and_then(|it| it.proportional_bytes()) else { continue };
            let entries = &mut lock(&self.cache).entries;
            if let Some(entry) = entries.iter_mut().find(|it| Arc::ptr_eq(&it.snapshot, &snapshot))
            {
                entry.bytes = bytes + entry.unshared_bytes;
            }
        }
        let (mut cache, mut dropped) = (lock(&self.cache), Vec::new());
        let mut bytes = reserved + cache.bytes();
        while bytes > self.budget_bytes || cache.entries.len() > SNAPSHOTS_MAX {
            let entries = cache.entries.iter().enumerate();
            let idle = entries.filter(|(_, entry)| Arc::strong_count(&entry.snapshot) == 1);
            let Some((index, _)) = idle.min_by_key(|(_, entry)| entry.credit) else { break };
            let entry = cache.entries.swap_remove(index);
            cache.credit_floor = cache.credit_floor.max(entry.credit);
            cache.pass_on_cost(&entry);
            bytes -= entry.bytes;
            dropped.push(entry);
        }
        cache.costs.dropped += dropped.iter().filter(|entry| entry.bytes > 0).count() as u64;
        cache.costs.bytes_max = cache.costs.bytes_max.max(bytes);
        drop(cache);
        self.timed(|| drop(dropped));
    }

    pub fn costs(&self) -> SnapshotCosts {
        lock(&self.cache).costs.clone()
    }

    fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), work());
        lock(&self.cache).costs.other_time += start.elapsed();
        result
    }
}
