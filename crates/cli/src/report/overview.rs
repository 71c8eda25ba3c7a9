//! The first screen: what failed, every property, and what has changed since an earlier run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use elsewhen_faults::{AppliedFault, Unit};
use elsewhen_search::{Finding, Judgement, Kept, Report, Run, Status};
use elsewhen_world::{LogLine, Observation, PropertyKind};
use serde_json::{Value, json};

use super::{explanation, finding, moment};
use crate::error::Error;
use crate::searching::results::seen_from;
use crate::terminal::{command_of, count};
use crate::verdicts::{self, label};

const FAULTS_LISTED_MAX: usize = 5;
const LINES_QUOTED_MAX: usize = 20;

/// A property, and the signature that tells its failures apart from one build to the next.
type Identity = (String, Option<String>);

/// The findings that show one failure, the most telling first.
pub struct Failure<'a>(Vec<&'a Kept>);

impl Failure<'_> {
    pub fn best(&self) -> &Kept {
        self.0[0]
    }
}

pub struct Baseline {
    name: String,
    statuses: BTreeMap<String, Status>,
    failures: BTreeSet<Identity>,
}

impl Baseline {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let run = Run::read(folder).map_err(|cause| Error::Input(format!("--baseline {cause}")))?;
        let statuses = run.judgement().properties;
        let failures = run.findings.iter().map(|kept| identity(&kept.finding)).collect();
        Ok(Self { name: folder.display().to_string(), statuses, failures })
    }
}

fn identity(finding: &Finding) -> Identity {
    (finding.property.name.clone(), finding.property.sighting.signature.clone())
}

/// Failures that need no fault come first.
pub fn distinct_failures(run: &Run) -> Vec<Failure<'_>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for kept in &run.findings {
        let original = run.original_of(&kept.finding);
        let (call_path, kinds) = (&original.property.sighting.call_path, &original.fault_kinds);
        let needs_fault = kinds.as_ref().is_none_or(|it| !it.is_empty());
        groups.entry((needs_fault, identity(original), call_path, kinds)).or_default().push(kept);
    }
    for group in groups.values_mut() {
        group.sort_by_key(|kept| {
            (kept.explanation.is_none(), kept.analysis.is_none(), kept.finding.faults.len())
        });
    }
    groups.into_values().map(Failure).collect()
}

pub fn describe(
    run: &Run,
    failures: &[Failure],
    baseline: Option<&Baseline>,
    folder: &Path,
) -> Value {
    let (report, judgement) = (run.report(), run.judgement());
    let mut properties: Vec<_> = report
        .properties
        .iter()
        .map(|(name, seen)| (name, (judgement.properties[name], seen)))
        .collect();
    properties
        .sort_by_key(|(_, (status, _))| (*status != Status::Failed, *status == Status::Passed));
    let failed = properties.iter().filter(|(_, (status, _))| *status == Status::Failed).count();
    let project = run
        .search
        .iter()
        .flat_map(|it| &it.project)
        .chain(run.findings.iter().map(|it| &it.finding.project));
    json!({
        "project": project.map(|project| &project.name).next(),
        "failed": failed,
        "timelines": run.search.as_ref().map(|it| count(it.report.timelines, "timeline")),
        "seconds": run.search.as_ref().map_or(0.0, |it| it.elapsed.as_secs_f64()),
        "failures": failures.iter().map(|it| failure(it, run, baseline, folder)).collect::<Value>(),
        "properties": properties.iter().map(|(name, (status, seen))| property(name, (*status, seen), &report, baseline)).collect::<Value>(),
        "baseline": baseline.map(|baseline| json!({"name": baseline.name, "gone": gone(baseline, run, &judgement)})),
        "no_verdict": judgement.no_verdict,
        "unjudged": judgement.unjudged,
        "set_aside": verdicts::set_aside(&report),
        "warnings": run.warnings,
    })
}

fn property(
    name: &str,
    (status, seen): (Status, &Observation),
    report: &Report,
    baseline: Option<&Baseline>,
) -> Value {
    let is_unreached = seen.first_true.is_none() && seen.first_false.is_none();
    let note = match (status, seen.kind) {
        (Status::Unknown, _) if report.undecided.contains_key(name) => {
            "its checker ran out of steps"
        }
        (Status::Unknown, _) => "the search has no verdict",
        _ if seen.violation().is_some() => "a timeline broke it",
        (Status::Passed, PropertyKind::Unreachable | PropertyKind::AlwaysOrUnreachable)
            if is_unreached =>
        {
            "no timeline broke it"
        }
        _ if is_unreached && seen.has_known_failure => "it only failed in a known way",
        _ if is_unreached => "never reached",
        (Status::Passed, PropertyKind::Sometimes | PropertyKind::Reachable) => "it happened",
        (Status::Passed, _) => "it held at every check",
        _ => "never true",
    };
    let change = baseline.and_then(|baseline| match baseline.statuses.get(name) {
        None => Some("new".into()),
        Some(earlier) => {
            (*earlier != status).then(|| format!("was: {}", label(*earlier).to_lowercase()))
        }
    });
    let is_unmet = status == Status::Failed && seen.violation().is_none();
    json!({"name": name, "kind": seen.kind, "demand": demand(seen.kind), "status": label(status).to_lowercase(), "checked": report.checked(name), "note": note, "change": change, "is_unmet": is_unmet})
}

fn gone(baseline: &Baseline, run: &Run, judgement: &Judgement) -> Value {
    let (now, failures) =
        (&judgement.properties, run.findings.iter().map(|it| identity(&it.finding)).collect());
    let failures = baseline.failures.difference(&failures).map(|(name, signature)| {
        json!({"name": name, "signature": signature, "what": "did not fail in this way"})
    });
    let properties = baseline.statuses.keys().filter(|name| !now.contains_key(*name));
    failures
        .chain(properties.map(
            |name| json!({"name": name, "signature": null, "what": "is no longer a property"}),
        ))
        .collect()
}

fn failure(failure: &Failure, run: &Run, baseline: Option<&Baseline>, folder: &Path) -> Value {
    let Kept { path, finding, .. } = failure.best();
    let (name, sighting) = (&finding.property.name, &finding.property.sighting);
    let original = run.original_of(finding);
    let counted = run
        .search
        .iter()
        .flat_map(|it| it.report.failures_of(name))
        .find(|it| it.is(name, &original.property.sighting, &original.fault_kinds));
    let [folder, path] = [folder, path].map(|it| it.canonicalize().unwrap_or(it.into()));
    let command = |verb: &dyn AsRef<OsStr>| {
        command_of("elsewhen".as_ref(), &[verb, &seen_from(&folder, &path)])
    };
    let faults: Vec<_> =
        finding.faults.iter().filter(|fault| fault.start_ns <= sighting.time_ns).collect();
    let earlier = faults.len().saturating_sub(FAULTS_LISTED_MAX);
    json!({
        "name": name,
        "verb": if finding.property.kind == PropertyKind::Unreachable { "was reached" } else { "was false" },
        "node": sighting.node,
        "time": moment(sighting.time_ns.0),
        "location": sighting.location,
        "details": plain(&sighting.details),
        "count": counted.map(|it| count(it.count, "timeline")),
        "needs": verdicts::needs(&finding.needed_kinds()),
        "is_new": baseline.is_some_and(|it| !it.failures.contains(&identity(original))),
        "replay": command(&"replay"),
        "explain": command(&"explain"),
        "is_shrunk": finding.shrunk_from.is_some(),
        "why": explanation::describe(failure.best()),
        "last_lines": last_lines(finding),
        "debug": command(&"debug"),
        "causes": finding::causes(failure.best()),
        "faults": faults[earlier..].iter().map(|it| fault(it)).collect::<Value>(),
        "earlier_faults": earlier,
        "stack": finding.stack.iter().map(ToString::to_string).collect::<Value>(),
        "others": failure.0[1..].iter().map(|it| it.path.file_name().map(OsStr::to_string_lossy)).collect::<Vec<_>>(),
    })
}

/// What was logged just before the failure, for a reader who has only the text.
fn last_lines(finding: &Finding) -> Value {
    let lines =
        finding.logs.lines.iter().filter(|it| it.time_ns <= finding.property.sighting.time_ns.0);
    let last = Vec::from_iter(lines.rev().take(LINES_QUOTED_MAX));
    let quote = |it: &LogLine| {
        format!("{} {} | {:.400}", moment(it.time_ns), it.node.as_deref().unwrap_or("*"), it.text)
    };
    last.into_iter().rev().map(quote).collect()
}

/// What a property of this kind asks for.
fn demand(kind: PropertyKind) -> &'static str {
    match kind {
        PropertyKind::Always => "must be checked, and always hold",
        PropertyKind::AlwaysOrUnreachable => "must hold whenever it is checked",
        PropertyKind::Sometimes => "must hold at least once",
        PropertyKind::Reachable => "must happen at least once",
        PropertyKind::Unreachable => "must never happen",
    }
}

/// An object's fields read better without their braces and quotes.
fn plain(details: &Value) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    match details {
        Value::Null => String::new(),
        Value::Object(fields) => {
            let fields: Vec<_> =
                fields.iter().map(|(name, value)| format!("{name}: {}", text(value))).collect();
            fields.join("; ")
        }
        other => text(other),
    }
}

pub fn fault(fault: &AppliedFault) -> Value {
    let length_ns = fault.length_ns();
    let length =
        if length_ns < 1_000_000 { Unit::Nanoseconds.show(length_ns) } else { moment(length_ns) };
    json!({"text": fault.effect.to_string(), "time": moment(fault.start_ns.0), "length": length, "ns": fault.start_ns})
}
