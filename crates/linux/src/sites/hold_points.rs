//! Ranks the moments of one timeline by what holding the running thread there might change.
//!
//! A hold matters only before an access that another thread later conflicts with, since it then
//! turns their order round. The best points lie in the program's own code, at a lock or an atomic
//! instruction that the thread has used just before: a check and an act come apart there.

use elsewhen_cpu::MemoryAccess;
use elsewhen_postmortem::Unwinder;
use rustc_hash::FxHashMap;

use super::{Authors, Trail, WRAPPER_REACH, Word, Words};
use crate::api::site::HoldPoint;
use crate::base::id::Pid;
use crate::task::Task;

const USES_MAX: usize = 6_000_000;
const POINTS_KEPT: usize = 4_000;
const RUNNER_FACTOR: f64 = 0.01;
const FOREIGN_FACTOR: f64 = 0.01;
const ATOMIC_FACTOR: f64 = 8.0;
/// A runtime may run the rival on the same thread, so an atomic instruction counts without one.
const UNCONTESTED_FACTOR: f64 = 0.3;
const REVISIT_FACTOR: f64 = 4.0;
const RELEASE_FACTOR: f64 = 0.2;
/// A runtime takes locks of its own on behalf of a program, as when it loads a class.
const INDIRECT_FACTOR: f64 = 0.3;
/// A thread revisits a word if it has made fewer accesses than this since.
const REVISIT_DISTANCE: u32 = 20_000;
/// A lock in a library is taken within this many accesses of the call.
const CALL_DISTANCE: u32 = 60;
/// A thread that is merely late may miss a timeout, or let another process go first.
const OWN_CODE_PROMISE: f64 = 0.4;
const STEP_PROMISE: f64 = 0.05;

#[derive(Default)]
pub struct HoldPoints {
    /// The processes that only run the tests.
    runners: Vec<Pid>,
    uses: Vec<Use>,
    /// The start of each step, with where its thread stood.
    steps: Vec<(HoldPoint, u64)>,
    /// The first time at each instruction or bytecode of the program's own.
    firsts: FxHashMap<u64, HoldPoint>,
    authors: Authors,
    /// Each also says whether a library has made an atomic access since the program's last own one.
    trails: FxHashMap<Pid, (Trail, bool)>,
}

struct Use {
    word: Word,
    /// The instruction of the program's own that made the access, or led straight to it.
    own_code: Option<u64>,
    rip: u64,
    tid: Pid,
    /// How many accesses the thread had made.
    count: u32,
    step: u32,
    offset: u32,
    writes: bool,
    is_atomic: bool,
    /// A library has made it for `own_code`.
    is_indirect: bool,
}

/// Up to two of the threads that use a word later, for all uses and for writes.
#[derive(Default)]
struct Later([[Option<Pid>; 2]; 2]);

impl Later {
    /// Says whether another thread conflicts with this use.
    fn add(&mut self, new: &Use) -> bool {
        let is_contested =
            self.0[usize::from(!new.writes)].iter().flatten().any(|&it| it != new.tid);
        for threads in &mut self.0[..=usize::from(new.writes)] {
            if threads[0] != Some(new.tid) {
                *threads = [Some(new.tid), threads[0]];
            }
        }
        is_contested
    }
}

impl HoldPoints {
    pub fn new(runners: Vec<Pid>) -> Self {
        Self { runners, ..Self::default() }
    }

    pub fn add(
        &mut self,
        task: &Task,
        accesses: &[MemoryAccess],
        start: HoldPoint,
        unwinder: &mut Unwinder,
    ) {
        let Some(first) = accesses.first().filter(|_| self.uses.len() < USES_MAX) else { return };
        let (space, words, tid) = (task.space.borrow(), Words::of(task), task.tid);
        let (step, (trail, has_locked)) =
            (self.steps.len() as u32, self.trails.entry(tid).or_default());
        let start = HoldPoint {
            promise: if self.runners.contains(&task.pid) { RUNNER_FACTOR } else { 1.0 },
            ..start
        };
        self.steps.push((start, first.rip));
        for access @ &MemoryAccess { rip, address, writes, is_atomic, offset, .. } in accesses {
            let author = self
                .authors
                .follow((&space, unwinder), trail, access)
                .filter(|it| !it.0.is_in_library);
            let own_code = match author {
                Some((author, 0)) => {
                    *has_locked = false;
                    let point = HoldPoint {
                        offset: start.offset + offset,
                        promise: start.promise * OWN_CODE_PROMISE,
                        ..start
                    };
                    self.firsts
                        .entry(if access.is_fetch { address } else { author.address })
                        .or_insert(point);
                    Some(author.address)
                }
                Some((author, ..CALL_DISTANCE))
                    if is_atomic && !std::mem::replace(has_locked, true) =>
                {
                    Some(author.address)
                }
                Some((author, ..=WRAPPER_REACH)) => Some(author.address),
                _ => None,
            };
            let is_indirect = own_code.is_some() && author.is_some_and(|it| it.1 > 0);
            let (count, offset) = (trail.count, offset as u32);
            let new = |word| Use {
                word,
                own_code,
                rip,
                tid,
                count,
                step,
                offset,
                writes,
                is_atomic,
                is_indirect,
            };
            self.uses.extend(words.at(address).map(new));
        }
    }

    /// The best come first.
    pub fn rank(self) -> Vec<HoldPoint> {
        let mut later = FxHashMap::<Word, Later>::default();
        let contested = self.uses.iter().rev().map(|it| later.entry(it.word).or_default().add(it));
        let contested = Vec::from_iter(contested);
        let (mut last, mut repeats) = (FxHashMap::default(), FxHashMap::<_, f64>::default());
        // The same code is worth less each time that it comes round.
        let mut discount =
            |class| repeats.entry(class).and_modify(|it| *it += 1.0).or_insert(1.0).powf(-1.5);
        let mut points = Vec::new();
        for (it, is_contested) in self.uses.iter().zip(contested.into_iter().rev()) {
            if !(is_contested || it.is_atomic && it.own_code.is_some()) {
                continue;
            }
            let (tid, count, atomics) = last.entry(it.word).or_insert((0, 0, 0_u32));
            let is_revisit = *tid == it.tid && it.count - *count < REVISIT_DISTANCE;
            *atomics = u32::from(it.is_atomic) + if is_revisit { *atomics } else { 0 };
            (*tid, *count) = (it.tid, it.count);
            // A thread that is held as it gives a lock back still keeps its rivals out.
            let may_release = it.is_atomic && atomics.is_multiple_of(2);
            let factors = [
                (it.own_code.is_none(), FOREIGN_FACTOR),
                (it.is_atomic, ATOMIC_FACTOR),
                (!is_contested, UNCONTESTED_FACTOR),
                (is_revisit && (!it.is_atomic || *atomics > 1), REVISIT_FACTOR),
                (may_release, RELEASE_FACTOR),
                (it.is_indirect, INDIRECT_FACTOR),
            ];
            // One line that works on two words may have two races.
            let class = (
                it.own_code.unwrap_or(it.rip) << 1 | u64::from(it.is_atomic),
                it.own_code.and(Some(it.word)),
            );
            let promise = factors.iter().filter(|it| it.0).map(|it| it.1).product::<f64>()
                * discount(class)
                * discount((class.0 ^ u64::MAX, None)).powf(0.3);
            let start = self.steps[it.step as usize].0;
            let promise = start.promise * promise;
            points.push(HoldPoint {
                offset: start.offset + u64::from(it.offset),
                is_contested: true,
                promise,
                ..start
            });
        }
        for &(start, rip) in &self.steps {
            let promise = start.promise * STEP_PROMISE * discount((rip.rotate_left(32), None));
            points.push(HoldPoint { offset: start.offset + 1, promise, ..start });
        }
        let mut firsts = Vec::from_iter(self.firsts.into_values());
        firsts.sort_by_key(|it| (it.time_ns, it.offset));
        points.extend(firsts);
        points.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        points.truncate(POINTS_KEPT);
        points
    }
}
