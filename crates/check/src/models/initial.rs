//! The value at which the registers of a file started.
//!
//! A file does not say how its test set the registers up. They are taken to start as nil, unless
//! an operation finds a value that no write can have put there, before any write of that key has
//! finished. All keys start alike, as in Jepsen. A value that some write explains is never taken
//! for the start, since that would excuse a stale read of it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::History;
use crate::datum::Datum;
use crate::history::{Event, Fate, Op};

/// How far a value is followed back through overlapping swaps, which may form a circle.
const SWAPS_MAX: usize = 8;

/// What was sent to one key, as far as the history has been read.
#[derive(Default)]
struct Sent {
    written: FxHashSet<Datum>,
    /// The old value of a swap, by its new one.
    swapped: FxHashMap<Datum, Datum>,
    /// The values of failed writes. Reading one is a bug, so none may be taken for the start.
    refused: FxHashSet<Datum>,
    /// The place among the events at which the first write had finished.
    overwritten_at: Option<usize>,
    /// The last return of an operation that was called before `overwritten_at`.
    open_until: usize,
}

impl Sent {
    /// A malformed value is left for the checker to refuse.
    fn note_call(&mut self, op: Op) -> Option<()> {
        let (old, new): (Option<Datum>, Datum) = match op.f() {
            "write" => (None, op.input().ok()?),
            "cas" => op.input().map(|(old, new)| (Some(old), new)).ok()?,
            _ => return None,
        };
        match (op.fate() == Fate::Failed, old) {
            (true, None | Some(Datum::Nil)) => _ = self.refused.insert(new),
            (false, None | Some(Datum::Nil)) => _ = self.written.insert(new),
            (false, Some(old)) if old != new => _ = self.swapped.entry(new).or_insert(old),
            // A swap that failed, or that kept the value, explains no value.
            _ => {}
        }
        Some(())
    }

    /// Follows `found` back through swaps to the start that would explain it. Returns the number of
    /// swaps and that start, or `None` if a write is involved.
    fn origin(&self, mut found: Datum) -> Option<(usize, Datum)> {
        for swaps in 0..SWAPS_MAX {
            match self.swapped.get(&found) {
                _ if self.written.contains(&found) => break,
                Some(old) => found = old.clone(),
                None => return (!self.refused.contains(&found)).then_some((swaps, found)),
            }
        }
        None
    }
}

/// The value that an operation found in the register, if it ran. A read must be done.
fn found_by(op: Op) -> Option<Datum> {
    match op.f() {
        "read" => op.output().ok(),
        "cas" => op.input::<(Datum, Datum)>().ok().map(|(old, _)| old),
        _ => None,
    }
}

/// Returns the start, with the operation that shows it. `None` means that the start is nil.
pub fn infer(history: &History) -> Option<(Datum, Op<'_>)> {
    let mut keys = FxHashMap::<&Datum, Sent>::default();
    let mut best: Option<(usize, Datum, Op)> = None;
    for (event, op) in history.news(&mut 0) {
        let sent = keys.entry(op.key()).or_default();
        if event == Event::Call {
            // What is sent later cannot explain an early operation, unless that is still open.
            if sent.overwritten_at.is_none() || sent.open_until > op.called() {
                sent.note_call(op);
            }
            if sent.overwritten_at.is_none() && op.is_done() {
                sent.open_until = sent.open_until.max(op.returned());
            }
            continue;
        } else if sent.overwritten_at.is_some_and(|place| place < op.called()) {
            continue;
        }
        match found_by(op).and_then(|found| sent.origin(found)) {
            Some((_, Datum::Nil)) => return None,
            Some((swaps, start)) if best.as_ref().is_none_or(|best| swaps < best.0) => {
                best = Some((swaps, start, op));
            }
            _ => {}
        }
        if op.f() != "read" {
            sent.overwritten_at.get_or_insert(op.returned());
        }
    }
    best.map(|(_, start, op)| (start, op))
}

/// Whether an operation may have found `value` before any write of its key had finished.
pub fn may_have_found(history: &History, value: &Datum) -> bool {
    let mut overwritten = FxHashSet::default();
    history.news(&mut 0).any(|(event, op)| {
        if event == Event::Return && op.f() != "read" {
            overwritten.insert(op.key());
        }
        let may_have_run = op.is_done() || op.f() == "cas" && op.fate() != Fate::Failed;
        event == Event::Call
            && may_have_run
            && !overwritten.contains(op.key())
            && found_by(op).as_ref() == Some(value)
    })
}
