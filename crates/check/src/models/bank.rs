//! Transfers between accounts. Every read must show all accounts, with the same total.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::history::{Event, Op};
use crate::verdict::{Judge, brief};
use crate::{History, Malformed, Rules, Spec, Witness};

type Balances = BTreeMap<String, Option<i64>>;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a map from accounts to whole numbers, or a list of them")]
enum Shown {
    Named(Balances),
    Numbered(Vec<Option<i64>>),
}

pub struct Bank {
    total: Option<i128>,
    allows_negative: bool,
    /// The first read, which tells what accounts there are.
    first: Option<(u32, Balances)>,
    cursor: usize,
}

impl Bank {
    pub fn new(spec: &Spec) -> Self {
        let (total, allows_negative) = (spec.total.map(i128::from), spec.allows_negative);
        Self { total, allows_negative, first: None, cursor: 0 }
    }

    fn judge(&mut self, history: &History, op: Op, balances: Balances) -> Option<Witness> {
        let (first, known) = self.first.get_or_insert_with(|| (op.id, balances.clone()));
        let (first, total) = (history.op(*first), sum(&balances));
        let read = |op: Op, balances| op.did(format!("read {}", show(balances)));
        let (anomaly, flaw, other) = if balances.values().any(Option::is_none) {
            ("nil balance", "an account has no balance".into(), None)
        } else if !balances.keys().eq(known.keys()) {
            ("wrong accounts", format!("the accounts differ: {}", read(first, known)), Some(first))
        } else if let Some(wanted) = self.total.filter(|&wanted| wanted != total) {
            ("wrong total", format!("that makes {total}, not {wanted}"), None)
        } else if total != sum(known) {
            let earlier = format!("{}, which makes {}", read(first, known), sum(known));
            ("wrong total", format!("that makes {total}, and {earlier}"), Some(first))
        } else if !self.allows_negative && balances.values().flatten().any(|&it| it < 0) {
            ("negative balance", "no balance may be negative".into(), None)
        } else {
            return None;
        };
        let text = format!("{}, but {flaw}", read(op, &balances));
        Some(Witness::new(anomaly, text, [op].into_iter().chain(other)))
    }
}

fn sum(balances: &Balances) -> i128 {
    balances.values().flatten().map(|&balance| i128::from(balance)).sum()
}

fn show(balances: &Balances) -> String {
    brief(serde_json::json!(balances))
}

impl Rules for Bank {
    fn properties(&self) -> Vec<String> {
        vec!["the bank's accounts add up".into()]
    }

    fn advance(&mut self, history: &History, judge: &mut Judge) -> Result<(), Malformed> {
        for (event, op) in history.news(&mut self.cursor) {
            let balances = match (event, op.f()) {
                (Event::Return, "read") => match op.output()? {
                    Shown::Named(balances) => balances,
                    Shown::Numbered(list) => (0..).map(|n: u32| n.to_string()).zip(list).collect(),
                },
                (_, "read" | "transfer") => continue,
                _ => return Err(op.unexpected("read and transfer")),
            };
            if let Some(witness) = self.judge(history, op, balances) {
                judge.fail(0, witness);
            }
        }
        Ok(())
    }
}
