//! A set that only grows, judged by its last read.

use std::collections::{BTreeMap, BTreeSet};

use crate::datum::Datum;
use crate::history::{Ending, Event, Fate, Op};
use crate::verdict::{Judge, brief};
use crate::{History, Malformed, Rules, Witness};

const NO_READ: &str = "the set was never read";
const NO_FINAL_READ: &str = "the run was cut off before the set's last read";

#[derive(Default)]
pub struct Set {
    /// For each element that may have been added, the add that finished first.
    adds: BTreeMap<Datum, u32>,
    last_read: Option<u32>,
    cursor: usize,
}

pub fn elements(read: Op) -> Result<Vec<Datum>, Malformed> {
    Ok(read.output::<Option<_>>()?.unwrap_or_default())
}

pub fn unexpected(read: Op, element: &Datum) -> Witness {
    let seen = read.did(format!("read a set with {}", brief(element)));
    Witness::new(
        "unexpected element",
        format!("{seen}, but no add of it can have happened"),
        [read],
    )
}

/// The witness for an element that `earlier` added or saw, and `read` lacks. `others` counts the
/// further elements that are missing.
pub fn lost(read: Op, element: &Datum, earlier: Op, others: usize) -> Witness {
    let element = brief(element);
    let missed = read.did(format!("read a set without {element}"));
    let known = earlier.did(format!("{} it", if earlier.f() == "add" { "added" } else { "saw" }));
    let others = if others > 0 { format!(". {others} more are lost") } else { String::new() };
    let text = match earlier.precedes(read) {
        true => format!("{missed}, after {known}{others}"),
        false => format!(
            "{missed}, and {known}{others}. That is the last read, and it must have every \
             acknowledged add. For reads that are not final, use the model set-full"
        ),
    };
    Witness::new("lost element", text, [read, earlier])
}

/// Gives the verdict of the last read, once the history has ended.
pub fn judge_last_read(
    history: &History,
    last_read: Option<u32>,
    judge: &mut Judge,
    find_flaw: impl FnOnce(Op) -> Result<Option<Witness>, Malformed>,
) -> Result<(), Malformed> {
    match (history.ending(), last_read) {
        (None, _) => {}
        (Some(_), None) => judge.give_up(0, NO_READ),
        (Some(ending), Some(id)) => match find_flaw(history.op(id))? {
            // The timeline was cut off, so a later read might have shown the element.
            Some(_) if ending == Ending::CutOff => judge.give_up(0, NO_FINAL_READ),
            Some(witness) => judge.fail(0, witness),
            None => {}
        },
    }
    Ok(())
}

impl Set {
    fn judge(&self, history: &History, read: Op) -> Result<Option<Witness>, Malformed> {
        let seen: BTreeSet<_> = elements(read)?.into_iter().collect();
        let adds = self.adds.iter().map(|(element, &id)| (element, history.op(id)));
        // A whole test ends with a final read, as Jepsen's checker assumes. A timeline may end
        // while its clients still add.
        let is_final = history.ending() == Some(Ending::Complete);
        let is_due = |add: Op| add.precedes(read) || is_final && add.is_done();
        let mut missing = adds.filter(|&(element, add)| is_due(add) && !seen.contains(element));
        Ok(match missing.next() {
            Some((element, add)) => Some(lost(read, element, add, missing.count())),
            None => {
                seen.iter().find(|it| !self.adds.contains_key(it)).map(|it| unexpected(read, it))
            }
        })
    }
}

impl Rules for Set {
    fn properties(&self) -> Vec<String> {
        vec!["the set's last read has what was added".into()]
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        for (event, op) in history.news(&mut self.cursor) {
            match (event, op.f()) {
                (Event::Call, "add") if op.fate() != Fate::Failed => {
                    let first = self.adds.entry(op.input()?).or_insert(op.id);
                    if op.returned() < history.op(*first).returned() {
                        *first = op.id;
                    }
                }
                (Event::Call, "read") if op.is_done() => self.last_read = Some(op.id),
                (_, "add" | "read") => {}
                _ => return Err(op.unexpected("add and read")),
            }
        }
        judge_last_read(history, self.last_read, judge, |read| self.judge(history, read))
    }
}
