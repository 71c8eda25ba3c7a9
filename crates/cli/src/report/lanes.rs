//! One lane for each node over simulated time. Places are percentages of the time shown.

use std::time::Duration;

use elsewhen_faults::{AppliedFault, Effect};
use elsewhen_search::Finding;
use serde_json::{Value, json};

use super::{moment, overview};

/// All lanes share this limit. The bars just before the failure are kept.
const BARS_MAX: usize = 1_000;
const TICKS_MAX: u64 = 6;

struct Scale {
    span_ns: u64,
}

impl Scale {
    fn place(&self, ns: u64) -> f64 {
        (1e4 * ns.min(self.span_ns) as f64 / self.span_ns as f64).round() / 100.0
    }

    fn ticks(&self) -> Value {
        let steps = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
        let step_ns =
            steps.into_iter().find(|step| self.span_ns / step < TICKS_MAX).unwrap_or(self.span_ns);
        let tick = |ns| json!({"at": self.place(ns), "text": format!("{:?}", Duration::from_nanos(ns)).replace("0ns", "0")});
        (0..self.span_ns - self.span_ns / 16).step_by(step_ns as usize).map(tick).collect()
    }
}

pub fn describe(finding: &Finding) -> Value {
    let (sighting, services) = (&finding.property.sighting, &finding.project.services);
    // What follows the failure cannot explain it.
    let scale =
        Scale { span_ns: sighting.time_ns.0.saturating_add(sighting.time_ns.0 / 10).max(1_000) };
    let room = BARS_MAX.div_ceil(services.len());
    let lanes = services.iter().enumerate().map(|(index, service)| {
        let touches = |nodes: Vec<&str>| nodes.is_empty() || nodes.contains(&&*service.name);
        let faults = finding.faults.iter().filter(|it| it.start_ns.0 < scale.span_ns && touches(it.effect.nodes()));
        let faults: Vec<_> = faults.collect();
        let (bars, rows) = bars(&faults[faults.len().saturating_sub(room)..], &service.name, &scale);
        let uptimes = finding.uptimes.iter().filter(|it| it.node == service.name && it.start_ns < scale.span_ns);
        let uptimes = uptimes.enumerate().map(|(starts, it)| {
            let [from, to] = [it.start_ns, it.end_ns.unwrap_or(u64::MAX)].map(|ns| scale.place(ns));
            json!({"from": from, "to": to, "is_restart": starts > 0, "time": moment(it.start_ns), "ns": it.start_ns})
        });
        let uptimes: Vec<_> = uptimes.collect();
        json!({
            "name": service.name,
            "number": index + 1,
            "bars": bars,
            "rows": rows,
            "uptimes": uptimes[uptimes.len().saturating_sub(room)..],
            "has_failed": service.name == sighting.node,
        })
    });
    json!({
        "nodes": lanes.collect::<Value>(),
        "ticks": scale.ticks(),
        "span_ns": scale.span_ns,
        "failure": {"at": scale.place(sighting.time_ns.0), "ns": sighting.time_ns.0},
    })
}

/// Faults that overlap go in different rows. Returns how many rows that takes, too.
fn bars(faults: &[&AppliedFault], node: &String, scale: &Scale) -> (Value, usize) {
    const WIDTH_MIN: f64 = 1.0;
    /// A label takes this much of a phone's lane. Where there are many faults, only long ones get one.
    const LABEL_WIDTH: f64 = 34.0;
    const LABELLED_MAX: usize = 8;
    let (mut row_ends, has_labels) = (Vec::<f64>::new(), faults.len() <= LABELLED_MAX);
    let bars = faults.iter().map(|fault| {
        let (from, kind) = (scale.place(fault.start_ns.0), fault.effect.kind());
        let to = scale.place(fault.end_ns.0).max(from + WIDTH_MIN).min(100.0);
        let (label, taken) = match has_labels && to - from < LABEL_WIDTH {
            true if to + LABEL_WIDTH <= 100.0 => ("after", from..to + LABEL_WIDTH),
            true => ("before", from - LABEL_WIDTH..to),
            false => ("inside", from..to),
        };
        let row = row_ends.iter().position(|&end| end <= taken.start).unwrap_or(row_ends.len());
        row_ends.resize(row_ends.len().max(row + 1), 0.0);
        row_ends[row] = taken.end;
        let group = match kind.name() {
            _ if kind.is_network() => "network",
            name if name.starts_with("clock") => "clock",
            name if name.starts_with("disk") || name == "bit-rot" => "disk",
            _ => "node",
        };
        let side = match &fault.effect {
            Effect::Partition { groups, .. } => groups.iter().position(|it| it.contains(node)).map(|it| it + 1),
            _ => None,
        };
        json!({"fault": overview::fault(fault), "kind": kind.name(), "side": side, "group": group, "from": from, "to": to, "row": row, "label": label})
    });
    (bars.collect(), row_ends.len())
}
