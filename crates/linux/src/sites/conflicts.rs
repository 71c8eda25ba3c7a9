//! Finds the instructions at which threads meet in memory, in one process or across several.

use elsewhen_cpu::MemoryAccess;
use elsewhen_postmortem::Unwinder;
use rustc_hash::FxHashMap;

use super::{SiteLog, Word, Words, is_plumbing};
use crate::api::site::{Occurrence, SiteKind};
use crate::base::id::Pid;
use crate::task::Task;

const WORDS_MAX: usize = 1 << 21;
/// Instructions this close together mostly belong to one function.
const STRETCH_BYTES: u64 = 512;

#[derive(Default)]
pub struct Conflicts {
    /// The last read and the last write of each word.
    uses: FxHashMap<Word, [Option<Use>; 2]>,
    /// By address space and instruction.
    is_plumbing: FxHashMap<(u64, u64), bool>,
}

#[derive(Clone, Copy)]
struct Use {
    tid: Pid,
    /// A use in plumbing has none.
    rip: Option<u64>,
    time_ns: u64,
    is_atomic: bool,
}

impl Conflicts {
    /// One instruction of a library's lock serves all locks. So the sites for an atomic instruction
    /// in plumbing are the program's own accesses just before and after it.
    pub fn add(
        &mut self,
        task: &Task,
        accesses: &[MemoryAccess],
        time_ns: u64,
        (log, unwinder): (&mut SiteLog, &mut Unwinder),
    ) {
        let (space, node, tid) = (task.space.borrow(), task.node.id.0, task.tid);
        let (words, is_hub) = (Words::of(task), log.is_hub(node, time_ns));
        let mut note = |Use { rip, time_ns, is_atomic, .. }| {
            let Some(rip) = rip else { return };
            let kind = if is_atomic { SiteKind::Atomic } else { SiteKind::Conflict };
            log.add(Occurrence {
                kind,
                site: rip,
                object: rip / STRETCH_BYTES,
                variant: 0,
                node,
                time_ns,
                is_hub,
                in_test: None,
            });
        };
        if self.uses.len() > WORDS_MAX {
            self.uses.clear();
        }
        let (mut own_rip, mut follows_atomic) = (None, false);
        for &MemoryAccess { rip, address, writes, is_atomic, .. } in
            accesses.iter().filter(|it| it.len > 0)
        {
            let is_plumbing = *(self.is_plumbing.entry((space.id, rip))).or_insert_with(|| {
                unwinder
                    .place(&space.memory, rip)
                    .and_then(|it| unwinder.function_at(it))
                    .is_some_and(is_plumbing)
            });
            let new = Use { tid, rip: (!is_plumbing).then_some(rip), time_ns, is_atomic };
            if !is_plumbing && std::mem::take(&mut follows_atomic) {
                note(Use { is_atomic: true, ..new });
            }
            own_rip = new.rip.or(own_rip);
            let Some(word) = words.at(address) else { continue };
            if is_plumbing && is_atomic && !std::mem::replace(&mut follows_atomic, true) {
                note(Use { rip: own_rip, ..new });
            }
            let [read, write] = self.uses.entry(word).or_default();
            let earlier = match writes {
                true => [read.take(), write.replace(new)],
                false => {
                    *read = Some(new);
                    [None, *write]
                }
            };
            let rivals = earlier.into_iter().flatten().filter(|old| old.tid != tid);
            if rivals.map(&mut note).count() > 0 || is_atomic {
                note(new);
            }
        }
    }
}
