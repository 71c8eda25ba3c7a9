//! Finds what other threads did, during a preemption, to the memory that the preempted one was using.

use std::collections::VecDeque;

use elsewhen_cpu::MemoryAccess;
use rustc_hash::FxHashMap;

use super::{Stacks, actor};
use crate::api::record::{Actor, Preemption, Race};
use crate::base::id::TaskId;
use crate::sites::{self, Author, WRAPPER_REACH, Word, Words};
use crate::task::Task;

/// A thread's accesses count this far on each side of a preemption, the private ones among them.
const REACH: usize = 1_000;
const RACES_PER_SIDE_MAX: usize = 6;
const WORDS_MAX: usize = 1 << 22;

#[derive(Default)]
pub struct Races {
    /// The last read and the last write of each word.
    uses: FxHashMap<Word, [Option<Use>; 2]>,
    trails: FxHashMap<TaskId, Trail>,
    actors: FxHashMap<TaskId, Actor>,
}

#[derive(Clone, Copy)]
struct Use {
    thread: TaskId,
    word: Word,
    author: Author,
    time_ns: u64,
    writes: bool,
    is_atomic: bool,
}

#[derive(Default)]
struct Trail {
    /// How many accesses the thread has made.
    count: usize,
    /// The latest that are not private, each with the count then. The last comes first.
    latest: VecDeque<(usize, Use)>,
    code: sites::Trail,
    /// Its recent preemptions, each with the count at its end.
    resumed: Vec<(usize, usize)>,
}

impl Races {
    pub fn resume(
        &mut self,
        thread: TaskId,
        index: usize,
        preemption: &mut Preemption,
        stacks: &mut Stacks,
    ) {
        let mut trail = self.trails.remove(&thread).unwrap_or_default();
        for (count, own) in trail.latest.iter().take_while(|it| trail.count - it.0 < REACH) {
            self.compare(own, (trail.count - count, false), preemption, stacks);
        }
        trail.resumed.push((index, trail.count));
        self.trails.insert(thread, trail);
    }

    pub fn add(
        &mut self,
        task: &Task,
        accesses: &[MemoryAccess],
        stacks: &mut Stacks,
        preemptions: &mut [Preemption],
    ) {
        let (thread, time_ns, space) =
            (task.node.task_id(task.tid), task.now_ns(), task.space.borrow());
        let (words, mut trail) = (Words::of(task), self.trails.remove(&thread).unwrap_or_default());
        self.actors.insert(thread, actor(task.node, task.tid));
        if self.uses.len() > WORDS_MAX {
            self.uses.clear();
        }
        for access in accesses {
            let author = stacks.author_of(&space, &mut trail.code, access);
            trail.count += 1;
            // A runtime's own structures are in conflict all the time, but it never copies those in bulk.
            let author = author.filter(|it| it.1 <= WRAPPER_REACH || access.len > 8);
            let Some((word, (author, _))) = words.at(access.address).zip(author) else { continue };
            let own = Use {
                thread,
                word,
                author,
                time_ns,
                writes: access.writes,
                is_atomic: access.is_atomic,
            };
            trail.resumed.retain(|it| trail.count - it.1 < REACH);
            for &(index, count) in &trail.resumed {
                self.compare(&own, (trail.count - count, true), &mut preemptions[index], stacks);
            }
            self.uses.entry(word).or_default()[usize::from(own.writes)] = Some(own);
            trail.latest.push_front((trail.count, own));
            trail.latest.truncate(REACH);
        }
        self.trails.insert(thread, trail);
    }

    fn compare(
        &self,
        own: &Use,
        (distance, is_after): (usize, bool),
        preemption: &mut Preemption,
        stacks: &mut Stacks,
    ) {
        let gap = preemption.start_ns..=preemption.end_ns.unwrap_or(u64::MAX);
        let is_rival = |it: &&Use| {
            it.thread != own.thread && (it.writes || own.writes) && gap.contains(&it.time_ns)
        };
        let Some(rival) = self.uses.get(&own.word).into_iter().flatten().flatten().rfind(is_rival)
        else {
            return;
        };
        let rival_code = stacks.of_author(rival.author);
        let mut of_side = preemption.races.iter().filter(|it| it.is_after == is_after);
        if of_side.clone().count() < RACES_PER_SIDE_MAX
            && of_side.all(|it| it.rival_code != rival_code)
        {
            preemption.races.push(Race {
                own_code: stacks.of_author(own.author),
                distance,
                is_after,
                rival: self.actors[&rival.thread].clone(),
                rival_code,
                rival_writes: rival.writes,
                is_atomic: own.is_atomic || rival.is_atomic,
            });
        }
    }
}
