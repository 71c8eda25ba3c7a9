//! Checks each key of a history apart, as its own copy of a model.

use rustc_hash::FxHashMap;

use super::{Model, Outcome, Search};
use crate::datum::Datum;
use crate::history::{Event, Fate, Op};
use crate::verdict::{Judge, brief};
use crate::{History, Malformed, Rules, Witness};

/// Keys take turns, so that a hard one cannot hide another's plain failure.
const STEPS_PER_TURN: u64 = 4_096;

/// A model that can be read from a history, and put in words.
pub trait Told: Model {
    const NAME: &str;

    /// Returns `None` if the operation can have no effect and shows nothing.
    fn parse(&self, op: Op) -> Result<Option<Self::Op>, Malformed>;

    /// Describes an operation for a witness, as in "wrote 3".
    fn describe(&self, op: &Self::Op) -> String;

    /// Describes a state, in words that can follow "it was".
    fn show(&self, state: &Self::State) -> String;
}

struct Partition<M: Model> {
    search: Search<M>,
    /// The history's id for each of the search's operations.
    ids: Vec<u32>,
    is_behind: bool,
}

pub struct Keyed<M: Model> {
    model: M,
    partitions: Vec<Partition<M>>,
    by_key: FxHashMap<Datum, usize>,
    behind: Vec<usize>,
    cursor: usize,
}

impl<M: Told> Keyed<M> {
    pub fn new(model: M) -> Self {
        let (partitions, by_key, behind) = Default::default();
        Self { model, partitions, by_key, behind, cursor: 0 }
    }

    fn add(&mut self, event: Event, op: Op) -> Result<(), Malformed> {
        let index = *self.by_key.entry(op.key().clone()).or_insert_with(|| {
            let search = Search::new(&self.model);
            self.partitions.push(Partition { search, ids: Vec::new(), is_behind: false });
            self.partitions.len() - 1
        });
        let Partition { search, ids, is_behind } = &mut self.partitions[index];
        if event == Event::Return {
            search.answer(ids.binary_search(&op.id).expect("it was called") as u32);
            if !std::mem::replace(is_behind, true) {
                self.behind.push(index);
            }
        } else if let Some(parsed) = self.model.parse(op)?.filter(|_| op.fate() != Fate::Failed) {
            search.call(&self.model, parsed, op.is_done());
            ids.push(op.id);
        }
        Ok(())
    }

    fn witness(&self, history: &History, partition: &Partition<M>, number: u32) -> Witness {
        let Partition { search, ids, .. } = partition;
        let op = |number: u32| history.op(ids[number as usize]);
        let did = |number| op(number).did(brief(self.model.describe(search.op(number))));
        let (culprit, (states, are_all)) = (op(number), search.stuck_in());
        let mut states: Vec<_> = states.iter().map(|it| brief(self.model.show(it))).collect();
        states.sort();
        states.extend((!are_all).then(|| "something else again".into()));
        let key = match culprit.key() {
            Datum::Nil => String::new(),
            key => format!("on key {}, ", brief(key)),
        };
        let states = states.join(" or ");
        let mut text =
            format!("{key}{}, but in every possible order it was {states} by then", did(number));
        let is_write = |&earlier: &u32| !self.model.is_read(search.op(earlier));
        let missed = (0..number).rev().filter(is_write).find(|&it| op(it).precedes(culprit));
        if let Some(missed) = missed {
            text += &format!(". Before that began, {}", did(missed));
        }
        Witness::new("not linearizable", text, [culprit].into_iter().chain(missed.map(op)))
    }
}

impl<M: Told> Rules for Keyed<M> {
    fn properties(&self) -> Vec<String> {
        vec![format!("the {} history is linearizable", M::NAME)]
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        history.news(&mut self.cursor).try_for_each(|(event, op)| self.add(event, op))?;
        while !self.behind.is_empty() && judge.steps_left > 0 {
            for index in std::mem::take(&mut self.behind) {
                let turn = STEPS_PER_TURN.min(judge.steps_left);
                let (partition, mut left) = (&mut self.partitions[index], turn);
                let outcome = partition.search.solve(&self.model, &mut left);
                judge.steps_left -= turn - left;
                match outcome {
                    Outcome::Holds => partition.is_behind = false,
                    Outcome::OutOfSteps => self.behind.push(index),
                    Outcome::Broken(number) => {
                        judge.fail(0, self.witness(history, &self.partitions[index], number));
                        return Ok(());
                    }
                }
            }
        }
        if history.is_closed() && !self.behind.is_empty() {
            judge.run_out();
        }
        Ok(())
    }
}
