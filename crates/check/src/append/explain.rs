//! Names a cycle, and puts it in words.

use super::graph::{Cycle, Reason};
use super::lists::Lists;
use crate::verdict::brief;
use crate::{History, Witness};

/// Each row is a kind of cycle. The column is the order that the cycle needs: none, that of a
/// process, or real time.
const NAMES: [[&str; 3]; 5] = [
    ["G0", "G0-process", "G0-realtime"],
    ["G1c", "G1c-process", "G1c-realtime"],
    ["G-single", "G-single-process", "G-single-realtime"],
    ["G-nonadjacent", "G-nonadjacent-process", "G-nonadjacent-realtime"],
    ["G2-item", "G2-item-process", "G2-item-realtime"],
];

pub fn cycle(history: &History, cycle: &Cycle, lists: &Lists) -> Witness {
    let element = |append: u32| brief(&lists.appends[append as usize].element);
    let key = |append: u32| brief(&lists.appends[append as usize].key);
    let mut text = format!("no order suits these {} transactions", cycle.len());
    for (index, &(id, reason)) in cycle.iter().enumerate() {
        let (this, next) = (index + 1, (index + 1) % cycle.len() + 1);
        let why = match reason {
            Reason::Overwritten { earlier, later } => {
                let (key, earlier, later) = (key(later), element(earlier), element(later));
                format!("at key {key} it appended {earlier} before T{next} appended {later}")
            }
            Reason::Seen { append } => {
                format!("T{next} saw its append of {} to key {}", element(append), key(append))
            }
            Reason::Missed { append } => {
                format!("it missed T{next}'s append of {} to key {}", element(append), key(append))
            }
            Reason::Process => "one process ran them in that order".into(),
            Reason::RealTime => format!("it finished before T{next} began"),
        };
        let ran = history.op(id).did("ran it");
        text += &format!(". T{this} comes before T{next}, as {why}; {ran}");
    }
    Witness::new(name(cycle), text, cycle.iter().map(|&(id, _)| history.op(id)))
}

fn name(cycle: &Cycle) -> &'static str {
    let reasons = || cycle.iter().map(|&(_, reason)| reason);
    let is_miss = |reason| matches!(reason, Reason::Missed { .. });
    let mut pairs = reasons().zip(reasons().cycle().skip(1));
    let kind = match reasons().filter(|&it| is_miss(it)).count() {
        0 => usize::from(reasons().any(|it| matches!(it, Reason::Seen { .. }))),
        1 => 2,
        _ => 3 + usize::from(pairs.any(|(one, next)| is_miss(one) && is_miss(next))),
    };
    let order = reasons().map(|reason| match reason {
        Reason::Process => 1,
        Reason::RealTime => 2,
        _ => 0,
    });
    NAMES[kind][order.max().unwrap_or(0)]
}
