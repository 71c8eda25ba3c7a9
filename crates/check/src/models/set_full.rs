//! A set that only grows, judged by all its reads. An element may be late, but must then stay.

use std::collections::BTreeMap;

use super::set::{elements, judge_last_read, lost, unexpected};
use crate::datum::Datum;
use crate::history::{Event, Fate, Op};
use crate::verdict::{Judge, brief};
use crate::{History, Malformed, Rules, Witness};

#[derive(Default)]
struct Element {
    /// The first add or read to finish that shows it to be there.
    known_by: Option<u32>,
    /// The latest read to begin that shows the element.
    last_seen_by: Option<u32>,
}

#[derive(Default)]
pub struct SetFull {
    elements: BTreeMap<Datum, Element>,
    /// The latest read to begin.
    last_read: Option<u32>,
    cursor: usize,
}

impl SetFull {
    fn read(&mut self, read: Op) -> Result<Option<Witness>, Malformed> {
        self.last_read = self.last_read.max(Some(read.id));
        let mut seen = elements(read)?;
        seen.sort();
        if let Some(twins) = seen.windows(2).find(|pair| pair[0] == pair[1]) {
            let text = read.did(format!("read a set that has {} twice", brief(&twins[0])));
            return Ok(Some(Witness::new("duplicate element", text, [read])));
        }
        for value in &seen {
            let Some(element) = self.elements.get_mut(value) else {
                return Ok(Some(unexpected(read, value)));
            };
            element.known_by.get_or_insert(read.id);
            element.last_seen_by = element.last_seen_by.max(Some(read.id));
        }
        Ok(None)
    }

    fn find_loss(&self, history: &History, last_read: Op) -> Option<Witness> {
        let mut losses = self.elements.iter().filter_map(|(value, element)| {
            let known = history.op(element.known_by?);
            let is_lost = known.precedes(last_read) && element.last_seen_by < Some(last_read.id);
            is_lost.then_some((value, known))
        });
        losses.next().map(|(value, known)| lost(last_read, value, known, losses.count()))
    }
}

impl Rules for SetFull {
    fn properties(&self) -> Vec<String> {
        vec!["the set keeps each element once".into()]
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        let mut stray = None;
        for (event, op) in history.news(&mut self.cursor) {
            match (event, op.f()) {
                (_, "add") if op.fate() != Fate::Failed => {
                    let element = self.elements.entry(op.input()?).or_default();
                    if event == Event::Return {
                        element.known_by.get_or_insert(op.id);
                    }
                }
                (Event::Return, "read") => stray = stray.or(self.read(op)?),
                (_, "add" | "read") => {}
                _ => return Err(op.unexpected("add and read")),
            }
        }
        if let Some(witness) = stray {
            judge.fail(0, witness);
        }
        judge_last_read(history, self.last_read, judge, |read| Ok(self.find_loss(history, read)))
    }
}
