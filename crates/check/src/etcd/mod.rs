//! Checks etcd for linearizability, reads of older revisions, and the guarantees of watches.
//!
//! The checker makes two passes over a growing history. The first takes each event at once. Answers
//! carry revisions, so it finds most failures without a search, and it builds a log of what each
//! revision did. The second pass runs the search and the remaining checks. It lags behind on
//! purpose, because it is faster and stricter once watches have told what unanswered writes did.

mod answers;
mod call;
mod log;
mod old_reads;
mod store;
mod watch;
pub mod wire;

use rustc_hash::FxHashMap;

use crate::history::{Event, Fate, Op};
use crate::linear::{Model, Outcome, Search};
use crate::verdict::Judge;
use crate::{History, Malformed, Rules, Witness};
use answers::Answers;
use call::Call;
use store::Store;
use watch::Watches;

/// The second pass stays this many events behind the first. It waits for up to `LAG_MAX` events
/// while some revision is not explained.
const LAG: usize = 200;
const LAG_MAX: usize = 4_000;

#[derive(Clone, Copy)]
enum Property {
    Linearizable,
    OldReads,
    Filter,
    Ordered,
    Unique,
    Atomic,
    Bookmarkable,
    Resumable,
    Reliable,
    IsCreate,
    PrevKv,
}

const PROPERTIES: [&str; 11] = [
    "the etcd history is linearizable",
    "etcd's reads of older revisions are right",
    "etcd's watches keep to their filter",
    "etcd's watches are ordered",
    "etcd's watch events are unique",
    "etcd's watches are atomic",
    "etcd's watches are bookmarkable",
    "etcd's watches are resumable",
    "etcd's watches are reliable",
    "etcd's watches tell a create from an update",
    "etcd's watches give the previous value",
];

type Failure = (Property, Witness);

/// Whether an operation that is done has put or deleted a key.
pub(crate) fn changes_keys(op: Op) -> bool {
    Call::parse(op).is_ok_and(|call| call.changes_keys())
}

pub(crate) struct Etcd {
    store: Store,
    answers: Answers,
    watches: Watches,
    search: Search<Store>,
    /// The history's id for each of the search's operations.
    ids: Vec<u32>,
    /// Answered calls that the second pass has yet to meet.
    calls: FxHashMap<u32, Call>,
    /// The second pass waits for no revision up to this one. The log explains each, or the pass has
    /// given up on it.
    explained: i64,
    first_pass: usize,
    second_pass: usize,
}

impl Default for Etcd {
    fn default() -> Self {
        let (store, answers, watches, ids, calls) = Default::default();
        let search = Search::new(&store);
        let (explained, first_pass, second_pass) = (1, 0, 0);
        Self { store, answers, watches, search, ids, calls, explained, first_pass, second_pass }
    }
}

impl Etcd {
    /// Takes each event as it comes.
    fn first_pass(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        let start = std::mem::replace(&mut self.first_pass, history.event_count());
        for (event, op) in history.events(start..history.event_count()) {
            let log = &mut self.store.log;
            let failure = match event {
                Event::Call => {
                    log.expect(&Call::parse(op)?);
                    self.answers.begin(op);
                    None
                }
                Event::Return => {
                    let call = Call::parse(op)?;
                    let failure = self.answers.end(history, op, &call, log).err();
                    self.calls.insert(op.id, call);
                    failure
                }
                Event::Note => self.watches.hear(history, op, log)?,
            };
            if let Some((property, witness)) = failure.filter(|_| judge.is_open(0)) {
                judge.fail(property as usize, witness);
            }
        }
        Ok(())
    }

    fn second_pass(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        for (event, op) in history.events(self.second_pass..history.settled()) {
            if !history.is_closed() && !self.is_ripe(op, history.event_count() - self.second_pass) {
                break;
            }
            self.second_pass += 1;
            let failure = match event {
                Event::Call if op.fate() == Fate::Failed => None,
                Event::Call => {
                    let call = self.calls.remove(&op.id).map_or_else(|| Call::parse(op), Ok)?;
                    let failure = old_reads::judge(history, op, &call, &self.store.log).err();
                    if op.is_done() || !self.store.is_read(&call) {
                        self.search.call(&self.store, call, op.is_done());
                        self.ids.push(op.id);
                    }
                    failure.map(|witness| (Property::OldReads, witness))
                }
                Event::Return => {
                    let number = self.ids.binary_search(&op.id).expect("it was called");
                    self.search.answer(number as u32);
                    None
                }
                Event::Note => self.watches.compare(history, op, &self.store.log)?,
            };
            if let Some((property, witness)) = failure {
                judge.fail(property as usize, witness);
            }
        }
        Ok(())
    }

    fn is_ripe(&mut self, op: Op, lag: usize) -> bool {
        let revision = self.calls.get(&op.id).and_then(Call::revision).unwrap_or(0);
        let is_known = |number| self.store.log.revisions.contains_key(&number);
        while self.explained < revision && is_known(self.explained + 1) {
            self.explained += 1;
        }
        if lag > LAG_MAX {
            self.explained = self.explained.max(revision);
        }
        lag > LAG && self.explained >= revision
    }

    fn solve(&mut self, history: &History, judge: &mut Judge) {
        let mut outcome = self.search.solve(&self.store, &mut judge.steps_left);
        if let Outcome::Broken(number) = outcome
            && self.watches.have_spoken()
            && !std::mem::replace(&mut self.store.ignores_watches, true)
        {
            // Either the answers or the watches are wrong. If the search gets through without the
            // watches, they are to blame.
            let witness = self.witness(history, number, "that agrees with the watches");
            self.search.restart();
            outcome = self.search.solve(&self.store, &mut judge.steps_left);
            if !matches!(outcome, Outcome::Broken(_)) {
                judge.fail(Property::Reliable as usize, witness);
            }
        }
        match outcome {
            Outcome::Broken(number) => judge.fail(0, self.witness(history, number, "at all")),
            Outcome::OutOfSteps if history.is_closed() => judge.run_out(),
            Outcome::OutOfSteps | Outcome::Holds => {}
        }
    }

    fn witness(&self, history: &History, number: u32, which: &str) -> Witness {
        let (op, call) = (history.op(self.ids[number as usize]), self.search.op(number));
        let text = format!(
            "{}, but no order of the operations {which} allows that",
            op.did(call.describe())
        );
        match answers::missed_write(history, op, call, &self.store.log) {
            Some((write, told)) => {
                Witness::new("stale read", format!("{text}. {told}"), [op, write])
            }
            None => Witness::new("not linearizable", text, [op]),
        }
    }
}

impl Rules for Etcd {
    fn properties(&self) -> Vec<String> {
        PROPERTIES.map(String::from).into()
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        self.first_pass(history, judge)?;
        if judge.is_open(0) {
            self.second_pass(history, judge)?;
            self.solve(history, judge);
        }
        Ok(())
    }
}
