//! Finds the functions from which a timeline makes calls that it, or its twin, otherwise does not.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use elsewhen_world::{Frame, OUTPUT_FOLDER, RecordedCall, Verb};

use super::wording::{is_own, node, place};
use super::{Observed, Step};
use crate::Finding;

const STEPS_MAX: usize = 2;
/// Work with fewer calls is no part of the story.
const BUSY_CALLS_MIN: usize = 10;

pub struct NewWork<'a> {
    pub first: &'a RecordedCall,
    /// Those of the first call, from the outermost function that is new.
    frames: &'a [Frame],
    calls: usize,
}

impl NewWork<'_> {
    pub fn describe(&self) -> String {
        format!("began work{}, with {} calls on files or sockets", place(self.frames), self.calls)
    }
}

/// To report a property or an operation is the test's doing, and no cause of a failure.
pub(super) fn is_work(call: &RecordedCall) -> bool {
    matches!(call.verb, Verb::Call(_)) && !Path::new(&call.object).starts_with(OUTPUT_FOLDER)
}

/// The busiest comes first. A single call may only have met its data in other pieces.
pub(super) fn find<'a>(
    own: &'a Observed,
    from_ns: u64,
    usual: impl Iterator<Item = &'a Vec<Frame>>,
) -> Vec<NewWork<'a>> {
    let usual = BTreeSet::from_iter(usual.flatten().map(|it| &it.function));
    let mut found = BTreeMap::new();
    let calls = own.record.calls.iter().filter(|it| is_work(it));
    for first in calls.filter(|it| it.time_ns >= from_ns) {
        let stack = &own.stacks[&first.stack];
        if let Some(new) = stack.iter().rposition(|it| is_own(it) && !usual.contains(&it.function))
        {
            let work = NewWork { first, frames: &stack[new..], calls: 0 };
            found.entry(&stack[new].function).or_insert(work).calls += 1;
        }
    }
    let mut found = Vec::from_iter(found.into_values().filter(|it| it.calls > 1));
    found.sort_by_key(|it| (Reverse(it.calls), it.first.time_ns));
    found
}

/// What the faults have set off. After a restart nearly all work is new, so that tells nothing.
/// Nor does the work that is also done by `unfaulted`, the same timeline without the last fault.
pub(super) fn tell(
    finding: &Finding,
    failing: &Observed,
    unfaulted: Option<&Observed>,
) -> Vec<Step> {
    let failed_ns = finding.property.sighting.time_ns;
    let faults = Vec::from_iter(finding.faults.iter().filter(|it| it.start_ns < failed_ns));
    let (Some(first), Some(last)) = (faults.first(), faults.last()) else { return Vec::new() };
    let earlier = failing.record.calls.iter().filter(|it| it.time_ns < first.start_ns.0);
    let usual = BTreeSet::from_iter(earlier.map(|it| it.stack));
    if usual.is_empty() || faults.iter().any(|it| it.effect.kind().restarts()) {
        return Vec::new();
    }
    let anyway = unfaulted.into_iter().flat_map(|it| it.stacks.values());
    let found =
        find(failing, last.end_ns.0, usual.iter().map(|it| &failing.stacks[it]).chain(anyway));
    let step = |work: &NewWork| Step {
        time_ns: work.first.time_ns,
        text: format!("Then {} {}.", node(finding, work.first.actor.node), work.describe()),
        fault: None,
        stack: Vec::new(),
    };
    found.iter().filter(|it| it.calls >= BUSY_CALLS_MIN).take(STEPS_MAX).map(step).collect()
}
