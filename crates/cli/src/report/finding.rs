//! The section of one finding.

use elsewhen_search::Kept;
use elsewhen_world::{Excerpted, Stamp};
use serde_json::{Value, json};

use super::{charts, lanes, log, moment, overview};
use crate::commands::cause;

const ROWS_MAX: usize = 200;

/// It is one of `sections`, which share the room for logs.
pub fn describe(kept: &Kept, sections: usize) -> Value {
    let finding = &kept.finding;
    let failed_ns = finding.property.sighting.time_ns;
    let faults: Vec<_> =
        finding.faults.iter().filter(|fault| fault.start_ns <= failed_ns).collect();
    let curve = kept.analysis.as_ref().map(|analysis| {
        let rises: Vec<_> = analysis.causes(finding).iter().map(|it| it.after).collect();
        charts::curve(&analysis.curve, &rises, &faults)
    });
    json!({
        "lanes": lanes::describe(finding),
        "log": log::describe(finding, sections),
        "faults": last(&faults).iter().map(|it| overview::fault(it)).collect::<Value>(),
        "earlier_faults": faults.len().saturating_sub(ROWS_MAX),
        "history": history(&finding.history),
        "curve": curve,
        "reruns": kept.analysis.iter().flat_map(|it| &it.curve.0).map(|probe| probe.samples).sum::<u64>(),
    })
}

fn last<T>(rows: &[T]) -> &[T] {
    &rows[rows.len().saturating_sub(ROWS_MAX)..]
}

/// The largest rise first.
pub fn causes(Kept { finding, analysis, .. }: &Kept) -> Value {
    let causes = analysis.iter().flat_map(|analysis| analysis.causes(finding)).map(|it| {
        let [before, after] = [it.before, it.after].map(|probe| cause::percent(probe.probability()));
        json!({"text": cause::describe(&it), "time": moment(it.time_ns), "ns": it.time_ns, "before": before, "after": after})
    });
    causes.collect()
}

fn history(operations: &[Excerpted]) -> Value {
    let mut next = operations.first().map_or(0, |first| first.index);
    let rows = operations.iter().map(|operation| {
        let skipped = operation
            .index
            .saturating_sub(std::mem::replace(&mut next, operation.index.saturating_add(1)));
        let mut row = json!(operation);
        row["ns"] = json!(if let Stamp::TimeNs(ns) = operation.start { ns } else { 0 });
        row["start"] = json!(operation.start.to_string());
        row["end"] = json!(operation.end.map(|end| end.to_string()));
        row["server"] = json!(operation.server);
        row["skipped"] = json!(skipped);
        row
    });
    rows.collect()
}
