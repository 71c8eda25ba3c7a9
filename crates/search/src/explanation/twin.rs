//! Where the failing timeline parts from the nearest one that passes.

use std::collections::BTreeSet;

use elsewhen_world::{LogLine, RecordedCall, Verb, blank};
use serde::{Deserialize, Serialize};

use super::turning_point::Passing;
use super::wording::{call, node, own_frames, place};
use super::{Namer, Observed};
use crate::Finding;
use crate::worker::Halt;

const LINES_MAX: usize = 6;
const CALLS_MAX: usize = 4;

/// Once two timelines part, every time and number differs. So only new kinds of line and call count.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Twin {
    /// Until then the two are the same.
    pub from_ns: u64,
    /// The twin lacks the last fault. Otherwise only its luck differs.
    pub lacks_fault: bool,
    /// The first lines, messages and calls that only the failing timeline has.
    pub only_failing: Vec<LogLine>,
    pub only_passing: Vec<LogLine>,
}

pub(super) fn compare(
    finding: &Finding,
    twin: &Passing,
    [failing, passing]: [&Observed; 2],
    namer: Namer,
) -> Result<Twin, Halt> {
    let Passing { from_ns, lacks_fault, .. } = *twin;
    let calls = new_calls(failing, passing, from_ns);
    let stacks = namer(&Vec::from_iter(calls.iter().map(|it| it.stack)))?;
    let describe = |it: &RecordedCall, place: String| LogLine {
        time_ns: it.time_ns,
        node: Some(node(finding, it.actor.node).into()),
        text: format!("made {}{place}", call(finding, it)),
    };
    let mut only_failing = new_lines(failing, passing, from_ns);
    only_failing.extend(
        calls
            .into_iter()
            .zip(stacks)
            .map(|(it, stack)| describe(it, place(&own_frames(stack, true)))),
    );
    let mut only_passing = new_lines(passing, failing, from_ns);
    only_passing.extend(
        new_calls(passing, failing, from_ns).into_iter().map(|it| describe(it, String::new())),
    );
    only_failing.sort_by_key(|it| it.time_ns);
    only_passing.sort_by_key(|it| it.time_ns);
    Ok(Twin { from_ns, lacks_fault, only_failing, only_passing })
}

fn new_lines(own: &Observed, other: &Observed, from_ns: u64) -> Vec<LogLine> {
    let mut seen = BTreeSet::from_iter(other.lines.iter().map(|line| blank(&line.text)));
    let lines = own.lines.iter().filter(|line| line.time_ns >= from_ns && line.node.is_some());
    lines.filter(|line| seen.insert(blank(&line.text))).take(LINES_MAX).cloned().collect()
}

fn new_calls<'a>(own: &'a Observed, other: &Observed, from_ns: u64) -> Vec<&'a RecordedCall> {
    let kind = |it: &RecordedCall| (it.verb, it.stack, blank(&it.object));
    let mut seen = BTreeSet::from_iter(other.record.calls.iter().map(kind));
    let calls = own
        .record
        .calls
        .iter()
        .filter(|it| it.time_ns >= from_ns && matches!(it.verb, Verb::Call(_)));
    calls.filter(|it| seen.insert(kind(it))).take(CALLS_MAX).collect()
}
