//! Transactions that append unique elements to lists and read them, checked as Elle does.
//!
//! A key's longest read gives the order of its appends. That tells which transactions must come
//! before which, and an isolation level forbids certain cycles among them.

mod explain;
mod graph;
mod level;
mod lists;
mod transaction;

use rustc_hash::FxHashMap;

use crate::history::{Event, Fate, Op, Process};
use crate::verdict::Judge;
use crate::{History, Malformed, Rules};
use graph::Reason;
pub use level::Level;
use level::Order;
use lists::Lists;
use transaction::Step;

pub fn has_append(op: Op) -> bool {
    op.input::<Vec<Step>>().is_ok_and(|steps| steps.iter().any(|step| step.appended().is_some()))
}

pub struct ListAppend {
    lists: Lists,
    last_of_process: FxHashMap<Process, u32>,
    cursor: usize,
}

impl ListAppend {
    pub fn new(level: Level) -> Self {
        Self { lists: Lists::new(level), last_of_process: FxHashMap::default(), cursor: 0 }
    }
}

impl Rules for ListAppend {
    fn properties(&self) -> Vec<String> {
        vec![format!("transactions keep to {}", self.lists.level.name())]
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        let news = history.news(&mut self.cursor);
        let (lists, mut anomaly) = (&mut self.lists, None);
        // Weaker levels let a read come before the append that it sees, so appends go first.
        for (_, op) in news.clone().filter(|&(event, _)| event == Event::Call) {
            lists.declare(op)?;
        }
        let forbidden @ (_, order) = lists.level.forbids();
        for (event, op) in news.filter(|(_, op)| op.fate() != Fate::Failed) {
            let (edges, graph) = (lists.graph.len(), &mut lists.graph);
            match (event, order) {
                (_, Order::None) => {}
                (Event::Call, Order::RealTime) => graph.begin(op.id),
                (_, Order::RealTime) => graph.finish(op.id),
                (Event::Call, Order::Process) => {
                    if let Some(&last) = self.last_of_process.get(op.process()) {
                        graph.link(last, op.id, Reason::Process);
                    }
                }
                (_, Order::Process) => {
                    self.last_of_process.insert(op.process().clone(), op.id);
                }
            }
            if event == Event::Return {
                let steps: Vec<_> = op.output()?;
                if judge.steps_left == 0 {
                    judge.run_out();
                } else if anomaly.is_none() {
                    anomaly = lists.commit(history, op, &steps).err();
                }
            }
            judge.steps_left = judge.steps_left.saturating_sub((lists.graph.len() - edges) as u64);
        }
        let cycle =
            || lists.graph.find_cycle(forbidden).map(|it| explain::cycle(history, &it, lists));
        if let Some(witness) = anomaly.or_else(cycle) {
            judge.fail(0, witness);
        }
        Ok(())
    }
}
