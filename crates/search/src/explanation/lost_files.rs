//! The files that lost writes, with the call that wrote each, and whether recovery looked at it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use elsewhen_faults::AppliedFault;
use elsewhen_world::{Frame, LostWrite, Record, RecordedCall, Verb};
use serde::{Deserialize, Serialize};

use super::Namer;
use super::wording::{call, node, own_frames, place};
use crate::Finding;
use crate::worker::Halt;

const FILES_MAX: usize = 20;
/// A call ends at most this long after the time of its change.
const CALL_NS_MAX: u64 = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LostFile {
    /// The earliest loss that is known.
    #[serde(flatten)]
    pub first: LostWrite,
    /// How many more it had, at least.
    pub more: usize,
    /// Such as "a write to /data/meta in `save`".
    pub writer: Option<String>,
    pub stack: Vec<Frame>,
    /// Its node opened it or asked about it after the fault.
    pub is_read_in_recovery: bool,
}

impl LostFile {
    /// One for each file, as far as the losses alone can tell. The one with the fewest comes first.
    pub fn all_of(writes: &[LostWrite]) -> Vec<Self> {
        let mut files = BTreeMap::<_, Self>::new();
        for write in writes {
            let (more, writer, stack, is_read_in_recovery) = Default::default();
            let new = Self { first: write.clone(), more, writer, stack, is_read_in_recovery };
            files.entry((&write.node, &write.path)).and_modify(|it| it.more += 1).or_insert(new);
        }
        let mut files = Vec::from_iter(files.into_values());
        files.sort_by_key(|it| (it.more, it.first.time_ns));
        files
    }
}

pub(super) fn list(
    finding: &Finding,
    record: &Record,
    namer: Namer,
) -> Result<Vec<LostFile>, Halt> {
    let mut files = LostFile::all_of(&finding.lost_writes);
    // A program may name a file by a path from its own folder.
    let is_on = |it: &RecordedCall, LostWrite { node: name, path, .. }: &LostWrite| {
        let object = it.object.trim_start_matches("./");
        node(finding, it.actor.node) == name
            && !object.is_empty()
            && Path::new(path).ends_with(object)
    };
    let fault_ns = |LostWrite { time_ns, node, .. }: &LostWrite| {
        let is_its_own = |it: &&AppliedFault| {
            it.start_ns.0 >= *time_ns
                && it.effect.takes_down()
                && it.effect.victims().contains(node)
        };
        finding.faults.iter().find(is_its_own).map_or(*time_ns, |it| it.start_ns.0)
    };
    for file in &mut files {
        let (first, from_ns) = (&file.first, fault_ns(&file.first));
        // A file that is made anew at once has not been read.
        let next = record.calls.iter().find(|it| it.time_ns > from_ns && is_on(it, first));
        file.is_read_in_recovery = next.is_some_and(|it| it.verb == Verb::LookUp);
    }
    files.sort_by_key(|it| (!it.is_read_in_recovery, Reverse(fault_ns(&it.first))));
    files.truncate(FILES_MAX);
    let writer_of = |LostFile { first, .. }: &LostFile| {
        let calls =
            record.calls.iter().filter(|it| matches!(it.verb, Verb::Call(_)) && is_on(it, first));
        calls
            .filter(|it| it.time_ns.abs_diff(first.time_ns) <= CALL_NS_MAX)
            .min_by_key(|it| it.time_ns.abs_diff(first.time_ns))
    };
    let writers = Vec::from_iter(files.iter().map(writer_of));
    let stacks = namer(&Vec::from_iter(writers.iter().map(|it| it.map_or(0, |it| it.stack))))?;
    for ((file, writer), stack) in files.iter_mut().zip(writers).zip(stacks) {
        file.stack = own_frames(stack, true);
        file.writer = writer
            .map(|it| format!("{} by {}{}", call(finding, it), it.actor.name, place(&file.stack)));
    }
    Ok(files)
}
