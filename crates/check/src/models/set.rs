//! A set that only grows, judged by its last read.

use std::collections::{BTreeMap, BTreeSet};

use crate::datum::Datum;
use crate::history::{Event, Fate, Op};
use crate::verdict::{Judge, brief};
use crate::{History, Malformed, Rules, Witness};

pub const NO_READ: &str = "the set was never read";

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

/// `earlier` added or saw the element, and `others` more are missing.
pub fn lost(read: Op, element: &Datum, earlier: Op, others: usize) -> Witness {
    let element = brief(element);
    let missed = read.did(format!("read a set without {element}"));
    let known = earlier.did(format!("{} it", if earlier.f() == "add" { "added" } else { "saw" }));
    let others = if others > 0 { format!(". {others} more are lost") } else { String::new() };
    Witness::new("lost element", format!("{missed}, after {known}{others}"), [read, earlier])
}

impl Set {
    fn judge(&self, history: &History, read: Op) -> Result<Option<Witness>, Malformed> {
        let seen: BTreeSet<_> = elements(read)?.into_iter().collect();
        let adds = self.adds.iter().map(|(element, &id)| (element, history.op(id)));
        let mut missing =
            adds.filter(|(element, add)| add.precedes(read) && !seen.contains(element));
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
        match self.last_read {
            _ if !history.is_closed() => {}
            Some(id) => self.judge(history, history.op(id))?.map_or((), |it| judge.fail(0, it)),
            None => judge.give_up(0, NO_READ),
        }
        Ok(())
    }
}
