//! The merged log of a finding, as JSON for the page's script.

use elsewhen_search::Finding;
use elsewhen_world::LogLine;
use serde_json::{Value, json};

use super::brief;

/// All the logs of a report share this limit.
const BYTES_MAX: usize = 12_000_000;

/// It gets one of `shares` of the room, and keeps the lines nearest to the failure.
pub fn describe(finding: &Finding, shares: usize) -> Value {
    let (log, services) = (&finding.logs, &finding.project.services);
    let encode = |LogLine { time_ns, node, text }: &LogLine| {
        let number = services
            .iter()
            .position(|it| Some(&it.name) == node.as_ref())
            .map_or(0, |index| index + 1);
        // Inside a script element, only this character can act.
        json!([time_ns / 1_000, number, brief(text)]).to_string().replace('<', "\\u003c")
    };
    let fitting = |lines: &mut dyn Iterator<Item = &LogLine>, room: usize| {
        let mut bytes = 0;
        let fits = |line: &String| {
            bytes += line.len() + 1;
            bytes <= room
        };
        lines.map(encode).take_while(fits).collect::<Vec<_>>()
    };
    let (room, failure) = (
        BYTES_MAX / shares,
        log.lines.partition_point(|it| it.time_ns <= finding.property.sighting.time_ns.0),
    );
    let mut before = fitting(&mut log.lines.range(..failure).rev(), room - room / 8);
    let after = fitting(&mut log.lines.range(failure..), room / 8);
    before.reverse();
    json!({
        "omitted_before": log.omitted_before.saturating_add((failure - before.len()) as u64),
        "omitted_after": log.omitted_after.saturating_add((log.lines.len() - failure - after.len()) as u64),
        "json": format!("[{}]", [before, after].concat().join(",")),
    })
}
