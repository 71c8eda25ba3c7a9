//! Where the failing timeline parts from the nearest one that passes.

use std::collections::BTreeSet;

use elsewhen_world::{LogLine, RecordedCall, blank};
use serde::{Deserialize, Serialize};

use super::turning_point::Passing;
use super::wording::{call, node, place};
use super::{Observed, new_work};
use crate::Finding;

const LINES_MAX: usize = 6;
const CALLS_MAX: usize = 3;
const FUNCTIONS_MAX: usize = 4;
/// Later ones are mostly the luck of two timelines that have long since parted.
const BRANCHES_MAX: usize = 5;

/// Once two timelines part, every time and number differs. So only new kinds of line and call count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Twin {
    /// Until then the two are the same.
    pub from_ns: u64,
    /// The twin lacks the last fault. Otherwise only its luck differs.
    pub lacks_fault: bool,
    /// The first lines, messages, calls and branches in the code that only the failing timeline has.
    pub only_failing: Vec<LogLine>,
    pub only_passing: Vec<LogLine>,
}

pub(super) fn compare(
    finding: &Finding,
    twin: &Passing,
    [failing, passing]: [&Observed; 2],
) -> Twin {
    let Passing { from_ns, lacks_fault, .. } = *twin;
    let only = |own: &Observed, other: &Observed| {
        let line = |call: &RecordedCall, text| LogLine {
            time_ns: call.time_ns,
            node: Some(node(finding, call.actor.node).into()),
            text,
        };
        let mut lines = new_lines(own, other, from_ns);
        lines.extend(new_calls(own, other, from_ns).into_iter().map(|it| {
            line(it, format!("made {}{}", call(finding, it), place(&own.stacks[&it.stack])))
        }));
        let work = new_work::find(own, from_ns, other.stacks.values());
        lines.extend(work.iter().take(FUNCTIONS_MAX).map(|it| line(it.first, it.describe())));
        lines.extend(own.code.not_in(&other.code, &finding.project).take(BRANCHES_MAX).map(|it| {
            LogLine {
                time_ns: it.time_ns,
                node: Some(node(finding, it.node).into()),
                text: format!("took a new branch{}", place(&it.frames)),
            }
        }));
        lines.sort_by_key(|it| it.time_ns);
        lines
    };
    let (only_failing, only_passing) = (only(failing, passing), only(passing, failing));
    Twin { from_ns, lacks_fault, only_failing, only_passing }
}

fn new_lines(own: &Observed, other: &Observed, from_ns: u64) -> Vec<LogLine> {
    let mut seen = BTreeSet::from_iter(other.lines.iter().map(|line| blank(&line.text)));
    let lines = own.lines.iter().filter(|line| line.time_ns >= from_ns && line.node.is_some());
    lines.filter(|line| seen.insert(blank(&line.text))).take(LINES_MAX).cloned().collect()
}

fn new_calls<'a>(own: &'a Observed, other: &Observed, from_ns: u64) -> Vec<&'a RecordedCall> {
    let kind = |it: &RecordedCall| (it.verb, it.stack, blank(&it.object));
    let mut seen = BTreeSet::from_iter(other.record.calls.iter().map(kind));
    let calls = own.record.calls.iter().filter(|it| it.time_ns >= from_ns && new_work::is_work(it));
    calls.filter(|it| seen.insert(kind(it))).take(CALLS_MAX).collect()
}
