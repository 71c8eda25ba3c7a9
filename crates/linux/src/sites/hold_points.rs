//! Ranks the moments of one timeline by what holding the running thread there might change.
//!
//! A hold matters only before an access that another thread later conflicts with, since it then
//! turns their order round. The best points lie in the program's own code, at a lock or an atomic
//! instruction that the thread has used just before: a check and an act come apart there.

use std::collections::hash_map::Entry;

use elsewhen_cpu::MemoryAccess;
use elsewhen_postmortem::Unwinder;
use rustc_hash::FxHashMap;

use super::{Word, Words, is_plumbing};
use crate::api::site::HoldPoint;
use crate::base::id::Pid;
use crate::task::Task;

const USES_MAX: usize = 6_000_000;
const POINTS_KEPT: usize = 4_000;
const FOREIGN_FACTOR: f64 = 0.01;
const ATOMIC_FACTOR: f64 = 8.0;
/// A runtime may run the rival on the same thread, so an atomic instruction counts without one.
const UNCONTESTED_FACTOR: f64 = 0.3;
const REVISIT_FACTOR: f64 = 4.0;
/// A thread revisits a word if it has made fewer accesses than this since.
const REVISIT_DISTANCE: u32 = 20_000;
/// A thread that is merely late may miss a timeout, or let another process go first.
const STEP_PROMISE: f64 = 0.05;

#[derive(Default)]
pub struct HoldPoints {
    uses: Vec<Use>,
    /// When each step began, with where its thread stood.
    steps: Vec<(u64, u64)>,
    trails: FxHashMap<Pid, Trail>,
    /// By address space and instruction.
    is_own: FxHashMap<(u64, u64), bool>,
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
}

#[derive(Default)]
struct Trail {
    count: u32,
    /// The last instruction of the program's own, unless a library's atomic one has come since.
    caller: Option<u64>,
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
    pub fn add(
        &mut self,
        task: &Task,
        accesses: &[MemoryAccess],
        time_ns: u64,
        unwinder: &mut Unwinder,
    ) {
        let Some(first) = accesses.first().filter(|_| self.uses.len() < USES_MAX) else { return };
        let (space, words, tid) = (task.space.borrow(), Words::of(task), task.tid);
        let (step, trail) = (self.steps.len() as u32, self.trails.entry(tid).or_default());
        self.steps.push((time_ns, first.rip));
        for &MemoryAccess { rip, address, writes, is_atomic, offset, .. } in accesses {
            let is_own = *self.is_own.entry((space.id, rip)).or_insert_with(|| {
                // Generated code has no file.
                unwinder.place(&space.memory, rip).is_none_or(|place| {
                    !unwinder.is_library(place)
                        && !unwinder.function_at(place).is_some_and(is_plumbing)
                })
            });
            trail.count += 1;
            let own_code = match is_own {
                true => Some(*trail.caller.insert(rip)),
                false => trail.caller.take_if(|_| is_atomic),
            };
            let (count, offset) = (trail.count, offset as u32);
            let new =
                |word| Use { word, own_code, rip, tid, count, step, offset, writes, is_atomic };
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
            let is_revisit = match last.entry(it.word) {
                Entry::Vacant(entry) => {
                    entry.insert((it.tid, it.count));
                    false
                }
                Entry::Occupied(mut entry) => {
                    let (tid, count) = entry.insert((it.tid, it.count));
                    tid == it.tid && it.count - count < REVISIT_DISTANCE
                }
            };
            let factors = [
                (it.own_code.is_none(), FOREIGN_FACTOR),
                (it.is_atomic, ATOMIC_FACTOR),
                (!is_contested, UNCONTESTED_FACTOR),
                (is_revisit, REVISIT_FACTOR),
            ];
            // One instruction of an interpreter serves a whole program, so the word tells more.
            let class = (it.own_code.unwrap_or(it.rip), it.own_code.and(Some(it.word)));
            let promise = factors.iter().filter(|it| it.0).map(|it| it.1).product::<f64>()
                * discount(class)
                * discount((class.0 ^ u64::MAX, None)).powf(0.3);
            let (time_ns, offset) = (self.steps[it.step as usize].0, it.offset.into());
            points.push(HoldPoint { time_ns, offset, promise });
        }
        for &(time_ns, rip) in &self.steps {
            let promise = STEP_PROMISE * discount((rip.rotate_left(32), None));
            points.push(HoldPoint { time_ns, offset: 1, promise });
        }
        points.sort_by(|a, b| b.promise.total_cmp(&a.promise));
        points.truncate(POINTS_KEPT);
        points
    }
}
