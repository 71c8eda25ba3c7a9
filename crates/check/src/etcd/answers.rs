//! Checks two things that need no search: revisions never go back, and only one write makes each.

use rustc_hash::FxHashMap;

use super::call::{Call, Keys};
use super::log::{Clash, Log};
use super::wire::Step;
use super::{Failure, Property};
use crate::history::{Fate, Op};
use crate::{History, Witness};

#[derive(Default)]
pub struct Answers {
    /// The highest revision so far, and the operation whose answer had it.
    highest: Option<(i64, u32)>,
    /// What `highest` was when each open operation began. Its answer must not be lower.
    floors: FxHashMap<u32, (i64, u32)>,
}

impl Answers {
    pub fn begin(&mut self, op: Op) {
        self.floors.extend(self.highest.map(|floor| (op.id, floor)));
    }

    pub fn end(
        &mut self,
        history: &History,
        op: Op,
        call: &Call,
        log: &mut Log,
    ) -> Result<(), Failure> {
        let floor = self.floors.remove(&op.id);
        let Some(revision) = call.revision() else { return Ok(()) };
        if self.highest.is_none_or(|(highest, _)| revision > highest) {
            self.highest = Some((revision, op.id));
        }
        let found_at = revision - i64::from(!log.sure_changes(call).is_empty());
        if let Some((_, other)) = floor.filter(|&(floor, _)| found_at < floor) {
            return Err((
                Property::Linearizable,
                behind(history, op, call, history.op(other), log),
            ));
        }
        log.learn_answer(call).map_err(|clash| {
            let property =
                if clash.involves_watch { Property::Reliable } else { Property::Linearizable };
            (property, disagreement(history, op, &call.describe(), &clash))
        })
    }
}

fn behind(history: &History, op: Op, call: &Call, other: Op, log: &Log) -> Witness {
    let did = op.did(call.describe());
    match missed_write(history, op, call, log) {
        Some((write, told)) => Witness::new("stale read", format!("{did}. {told}"), [op, write]),
        None => {
            let text = format!("{did}. Before that began, {}", told_by(other));
            Witness::new("revision went back", text, [op, other])
        }
    }
}

/// Finds a change that was known before a read began, and that the read does not show.
pub fn missed_write<'h>(
    history: &'h History,
    op: Op,
    call: &Call,
    log: &Log,
) -> Option<(Op<'h>, String)> {
    let reads = call.results().map_while(|(step, result)| match step {
        Step::Range(range) => Some((range, result)),
        _ => None,
    });
    let reads: Vec<_> =
        reads.filter(|(range, _)| range.revision == 0 && range.limit == 0).collect();
    let keys = reads
        .iter()
        .flat_map(|&(range, result)| log.known_keys(Keys::of(range)).map(move |key| (key, result)));
    let missed = keys.filter_map(|(key, result)| {
        let mut last = log.last_change(key, i64::MAX);
        while let Some((number, change)) = last
            && !history.op(change.source).precedes(op)
        {
            last = log.last_change(key, number.checked_sub(1)?);
        }
        let ((number, change), shown) = (last?, result.kvs.iter().find(|kv| kv.key == key));
        let is_missed = match shown {
            Some(kv) => kv.mod_revision < number && change.value.as_ref() != Some(&kv.value),
            // A key that is absent proves nothing if a later revision may have deleted it.
            None => change.value.is_some() && call.revision()? < number,
        };
        is_missed.then_some((number, key, change))
    });
    let (number, key, change) = missed.min_by_key(|&(number, ..)| number)?;
    let (write, description) = (history.op(change.source), change.describe(key));
    let told = match log.revisions[&number].owner == Some(write.id) {
        true => write.did(format!("{description} at revision {number}")),
        false => write.did(format!("saw that revision {number} {description}")),
    };
    Some((write, format!("It missed a write that had finished before it began: {told}")))
}

pub fn disagreement(history: &History, op: Op, description: &str, clash: &Clash) -> Witness {
    let (other, revision) = (history.op(clash.other), clash.revision);
    let text = format!(
        "{}, and {}. They disagree on revision {revision}",
        op.did(description),
        told_by(other)
    );
    Witness::new("diverged revision", text, [op, other])
}

pub fn told_by(op: Op) -> String {
    op.did(match op.fate() {
        Fate::Note => super::watch::describe(op),
        _ => Call::parse(op).expect("it was read before").describe(),
    })
}
