//! The settings of one fault, which `faults` and `schedule` share.

use elsewhen_faults::{
    Command, Direction, DiskOperation, Distribution, FaultKind, Parameter, Place, Scope, Settings,
    Shape, Span, Target, TriggerEvent, Unit,
};

use super::targets;
use crate::{compose::names, error::Result, keys::Fields, syntax::node::Node};

const SCOPES: [(&str, Scope); 4] =
    [("node", Scope::Node), ("rack", Scope::Rack), ("zone", Scope::Zone), ("all", Scope::All)];

const SHAPES: [(&str, Shape); 7] = [
    ("one", Shape::One),
    ("halves", Shape::Halves),
    ("bridge", Shape::Bridge),
    ("majorities-ring", Shape::MajoritiesRing),
    ("rack", Shape::Rack),
    ("zone", Shape::Zone),
    ("random", Shape::Random),
];

const DIRECTIONS: [(&str, Direction); 3] =
    [("both", Direction::Both), ("out", Direction::Out), ("in", Direction::In)];

const DISTRIBUTIONS: [(&str, Distribution); 4] = [
    ("uniform", Distribution::Uniform),
    ("normal", Distribution::Normal),
    ("exponential", Distribution::Exponential),
    ("pareto", Distribution::Pareto),
];

const OPERATIONS: [(&str, DiskOperation); 3] = [
    ("read", DiskOperation::Read),
    ("write", DiskOperation::Write),
    ("fsync", DiskOperation::Fsync),
];

const PARAMETERS: [(&str, Parameter); 18] = [
    ("at", Parameter::StartNs),
    ("for", Parameter::LengthNs),
    ("sides", Parameter::Sides),
    ("connections", Parameter::SharePpm),
    ("probability", Parameter::ProbabilityPpm),
    ("burst", Parameter::BurstPackets),
    ("delay", Parameter::DelayNs),
    ("rate", Parameter::BytesPerSecond),
    ("grace", Parameter::GraceNs),
    ("catch_up", Parameter::CatchUpNs),
    ("instructions", Parameter::AfterInstructions),
    ("speed", Parameter::SpeedPercent),
    ("limit", Parameter::LimitBytes),
    ("headroom", Parameter::HeadroomBytes),
    ("free", Parameter::FreeBytes),
    ("bits", Parameter::Bits),
    ("offset", Parameter::OffsetNs),
    ("drift", Parameter::DriftPpm),
];

/// Each key, and those that would contradict it.
const RIVALS: [(&str, &[&str]); 3] = [
    ("groups", &["nodes", "racks", "zones", "peers", "scope", "shape", "sides"]),
    ("shape", &["scope"]),
    ("limit", &["headroom"]),
];

/// The keys that a kind takes, wherever it is written.
pub fn keys(kind: FaultKind) -> Vec<&'static str> {
    let own: &[_] = match kind {
        FaultKind::Partition => &["peers", "shape", "sides", "groups", "one_way"],
        FaultKind::Delay => &["delay", "distribution"],
        FaultKind::Loss => &["probability", "burst"],
        FaultKind::Duplicate | FaultKind::Corrupt => &["probability"],
        FaultKind::Reorder => &["probability", "delay"],
        FaultKind::Bandwidth => &["rate"],
        FaultKind::Stop => &["grace"],
        FaultKind::Pause => &["catch_up"],
        FaultKind::ThreadPause => &["instructions", "probability", "delay"],
        FaultKind::Throttle => &["speed"],
        FaultKind::Memory => &["limit", "headroom", "kills"],
        FaultKind::DiskSlow => &["path", "operations", "delay", "stall"],
        FaultKind::DiskError => &["path", "operations", "probability"],
        FaultKind::DiskFull => &["path", "free"],
        FaultKind::BitRot => &["path", "bits"],
        FaultKind::ClockJump => &["offset"],
        FaultKind::ClockDrift => &["drift"],
        FaultKind::Command => &["run"],
        FaultKind::Clog
        | FaultKind::Reset
        | FaultKind::Kill
        | FaultKind::Power
        | FaultKind::DiskLoss => &[],
    };
    let mut keys =
        [&["for", "on", "in", "file", "skip", "nodes", "racks", "zones", "scope"], own].concat();
    if kind.is_network() && kind != FaultKind::Partition {
        keys.extend(["peers", "direction", "port", "connections"]);
    }
    keys.push("may_exit");
    keys
}

/// `fields` holds only keys that the kind takes. The weight is left to the caller.
pub fn read(kind: FaultKind, fields: &Fields, targets: &[Target]) -> Result<Settings> {
    let flag = |key| fields.get(key).map(Node::boolean).transpose();
    let port = |node: &Node| node.quantity(Unit::Count, Span::new(1, u16::MAX.into()));
    let path = |node: &Node| names::absolute_path(node.text()?, node);
    let names = Vec::from_iter(TriggerEvent::all().map(|event| (String::from(event), Some(event))));
    let triggers =
        Vec::from_iter([("time", None)].into_iter().chain(names.iter().map(|it| (&*it.0, it.1))));
    let count = |node: &Node| node.quantity(Unit::Count, Span::new(0, u32::MAX.into()));
    let items = |key| fields.get(key).map_or(Ok(Vec::new()), Node::one_or_more);
    let mut settings = Settings {
        nodes: targets::selected(fields, targets, !kind.is_network())?,
        scopes: choices(fields, "scope", "scope", &SCOPES)?,
        triggers: choices(fields, "on", "trigger", &triggers)?,
        place: Place {
            site: None,
            file: fields.get("file").map(word).transpose()?,
            functions: items("in")?.iter().map(word).collect::<Result<_>>()?,
        },
        skip: fields.get("skip").map(count).transpose()?.unwrap_or(0) as u32,
        follows: fields.boolean("follows", false)?,
        commands: items("run")?.iter().map(command).collect::<Result<_>>()?,
        may_exit: fields.boolean("may_exit", false)?,
        peers: fields.get("peers").map_or(Ok(Vec::new()), |node| targets::set(node, targets))?,
        directions: choices(fields, "direction", "direction", &DIRECTIONS)?,
        port: fields.get("port").map(port).transpose()?.map(|port| port as u16),
        distributions: choices(fields, "distribution", "distribution", &DISTRIBUTIONS)?,
        shapes: choices(fields, "shape", "shape", &SHAPES)?,
        groups: fields
            .get("groups")
            .map_or(Ok(Vec::new()), |node| targets::groups(node, targets))?,
        one_way: flag("one_way")?,
        kills: flag("kills")?,
        path: fields.get("path").map(path).transpose()?,
        operations: choices(fields, "operations", "operation", &OPERATIONS)?,
        stall: flag("stall")?,
        ..Settings::default()
    };
    for (key, parameter) in PARAMETERS {
        if let Some(node) = fields.get(key) {
            settings.parameters.insert(parameter, node.span(parameter.unit(), parameter.limits())?);
        }
    }
    refuse_contradictions(fields, &settings)?;
    Ok(settings)
}

fn word(node: &Node) -> Result<String> {
    match node.text()? {
        "" => Err(node.error("it must not be empty")),
        text => Ok(text.into()),
    }
}

/// A command, or a pair of one and its `undo`.
fn command(node: &Node) -> Result<Command> {
    let Some(run) = node.get("do") else { return Ok(Command { run: word(node)?, undo: None }) };
    if let Some(entry) = node.entries()?.iter().find(|it| !matches!(&*it.key, "do" | "undo")) {
        return Err(entry.error("a command takes only `do` and `undo`"));
    }
    Ok(Command { run: word(&run)?, undo: node.get("undo").as_ref().map(word).transpose()? })
}

fn choices<T: Copy + PartialEq>(
    fields: &Fields,
    key: &str,
    what: &str,
    known: &[(&str, T)],
) -> Result<Vec<T>> {
    let mut chosen = Vec::new();
    for item in fields.get(key).map_or(Ok(Vec::new()), Node::one_or_more)? {
        let value = item.choice_of(what, known)?;
        if !chosen.contains(&value) {
            chosen.push(value);
        }
    }
    Ok(chosen)
}

/// A setting that would be ignored is a mistake that the user should hear of.
fn refuse_contradictions(fields: &Fields, settings: &Settings) -> Result<()> {
    let refuse =
        |key: &str, cause: &str| fields.get(key).map_or(Ok(()), |node| Err(node.error(cause)));
    for (key, rivals) in RIVALS.into_iter().filter(|(key, _)| fields.get(key).is_some()) {
        for rival in rivals {
            refuse(rival, &format!("give `{key}` or `{rival}`, not both"))?;
        }
    }
    let Settings { triggers, place, .. } = settings;
    if triggers.iter().all(Option::is_none) {
        ["in", "file", "skip"]
            .into_iter()
            .try_for_each(|key| refuse(key, "it needs a trigger, under `on`"))?;
    }
    if triggers.contains(&Some(TriggerEvent::Reach)) {
        refuse("file", "`on: reach` has no file")?;
        if place.functions.len() != 1 {
            refuse("on", "`reach` needs one function, under `in`")?;
        }
    }
    if settings.stall == Some(true) {
        refuse("delay", "give `stall` or `delay`, not both")?;
    }
    if !settings.shapes.contains(&Shape::Random) {
        refuse("sides", "it needs `shape: random`")?;
    }
    if settings.shapes.iter().any(|shape| shape.scope().is_none()) {
        refuse("peers", "only the shapes `one`, `rack` and `zone` cut nodes off from peers")?;
    }
    Ok(())
}
