//! A counter that starts at 0. A read must lie within what the adds around it allow.

use rustc_hash::FxHashMap;

use crate::history::{Event, Fate};
use crate::verdict::Judge;
use crate::{History, Malformed, Rules, Witness};

/// Sums of the positive amounts and of the negative ones.
#[derive(Clone, Copy, Default)]
struct Sums {
    up: i128,
    down: i128,
}

#[derive(Default)]
pub struct Counter {
    begun: Sums,
    finished: Sums,
    last_finished: Option<(u32, i64)>,
    /// For each open read, `finished` and `last_finished` as they were when it began.
    reads: FxHashMap<u32, (Sums, Option<(u32, i64)>)>,
    cursor: usize,
}

impl Sums {
    fn add(&mut self, amount: i64) {
        *(if amount > 0 { &mut self.up } else { &mut self.down }) += i128::from(amount);
    }
}

impl Rules for Counter {
    fn properties(&self) -> Vec<String> {
        vec!["the counter counts each add once".into()]
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        for (event, op) in history.news(&mut self.cursor) {
            match (event, op.f()) {
                (Event::Call, "add") if op.fate() != Fate::Failed => self.begun.add(op.input()?),
                (Event::Return, "add") => {
                    self.finished.add(op.input()?);
                    self.last_finished = Some((op.id, op.input()?));
                }
                (Event::Call, "read") if op.is_done() => {
                    self.reads.insert(op.id, (self.finished, self.last_finished));
                }
                (Event::Return, "read") => {
                    let value = i128::from(op.output::<Option<i64>>()?.unwrap_or(0));
                    let (sure, last) = self.reads.remove(&op.id).expect("it was called");
                    let (least, most) = (sure.up + self.begun.down, sure.down + self.begun.up);
                    if (least..=most).contains(&value) {
                        continue;
                    }
                    let read = op.did(format!("read {value}"));
                    let mut text = format!("{read}, but the adds allow only {least} to {most}");
                    let last = last.map(|(id, amount)| (history.op(id), amount));
                    if let Some((add, amount)) = last {
                        let added = add.did(format!("added {amount}"));
                        text += &format!(". Before that began, {added}");
                    }
                    let anomaly = if value < least { "read too low" } else { "read too high" };
                    let cited = [op].into_iter().chain(last.map(|(add, _)| add));
                    judge.fail(0, Witness::new(anomaly, text, cited));
                }
                (_, "add" | "read") => {}
                _ => return Err(op.unexpected("add and read")),
            }
        }
        Ok(())
    }
}
