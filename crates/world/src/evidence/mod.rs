//! What a timeline has shown: its properties, its doubts, and the features that a search wants.
//!
//! Every failure passes through [`Evidence::record_false`], so that a guest is never blamed for a
//! limit of the simulator.

mod histories;
mod refusals;

use std::collections::BTreeMap;

use elsewhen_faults::{AppliedFault, SinceStart};
use elsewhen_linux::{Frame, NewCode, NodeId, Point};
use elsewhen_project::Project;
use histories::{Histories, Verdicts};
use serde::Deserialize;
use serde_json::Value;

use crate::features::{self, FeatureHits};
use crate::nodes::Nodes;
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::properties::sdk::Assertion;
use crate::properties::store::{Properties, Recorded};
use crate::transcript::{Delay, Diagnosis, Transcript};
use crate::{Doubt, DoubtKind, Feature, FeatureHit, PropertyKind, Sighting, WorldError};

/// Beyond this many, warnings only repeat themselves.
const WARNINGS_MAX: usize = 20;
const NOTE_CHARACTERS_MAX: usize = 2_000;

pub struct Evidence<'a> {
    properties: Properties<'a>,
    /// This many of the properties are the simulator's, and the rest are the guests'.
    own_properties: usize,
    histories: Histories,
    /// A history's failures are put down to the node that last wrote to it.
    last_writer: NodeId,
    /// A transcript has the number of its node, and covers the service's current run.
    transcripts: Vec<Transcript>,
    /// These outlast a restart, as the faults do.
    delays: Vec<Delay>,
    doubts: Vec<Doubt>,
    warnings: Vec<String>,
    stacks: BTreeMap<u64, Vec<Frame>>,
    /// Only a search collects these.
    hits: Option<FeatureHits>,
    has_failure: bool,
    /// A property has failed since the timeline last turned.
    has_own_failure: bool,
    /// How many assertions and operations guests have reported.
    checks: u64,
    is_cut_short: bool,
}

impl<'a> Evidence<'a> {
    pub fn new(project: &'a Project, collects_hits: bool) -> Self {
        Self {
            properties: Properties::new(&project.known),
            own_properties: 0,
            histories: Histories::new(&project.checks),
            last_writer: NodeId(0),
            transcripts: project.services.iter().map(|_| Transcript::default()).collect(),
            delays: vec![Delay::default(); project.services.len()],
            doubts: Vec::new(),
            warnings: Vec::new(),
            stacks: BTreeMap::new(),
            hits: collects_hits.then(FeatureHits::default),
            has_failure: false,
            has_own_failure: false,
            checks: 0,
            is_cut_short: false,
        }
    }

    /// Declares the properties that are known before any guest runs. Other parts name the built-in
    /// ones that they check, and the properties of test commands.
    pub fn declare(&mut self, nodes: &mut Nodes, built_ins: &[&str], commands: Vec<String>) {
        let Project { harness, services, .. } = nodes.project();
        let has_limit = services.iter().any(|it| it.memory_bytes.is_some());
        for &name in built_in::WATCHED.iter().chain(built_ins) {
            match name {
                built_in::MEMORY if harness.is_none() && !has_limit => {}
                built_in::LOG_SIZE if harness.is_none() => {}
                _ => self.declare_built_in(name),
            }
        }
        let checks = self.histories.declare();
        self.observe_verdicts(nodes, checks);
        for name in commands {
            self.properties.declare(name, PropertyKind::Always);
        }
        self.own_properties = self.properties.observations().len();
        for (message, kind) in harness.iter().flat_map(|it| &it.assertions) {
            if let Ok(kind) = PropertyKind::deserialize(Value::from(&**kind)) {
                self.properties.declare(message.clone(), kind);
            }
        }
    }

    fn declare_built_in(&mut self, name: &str) {
        self.properties.declare(name.into(), PropertyKind::AlwaysOrUnreachable);
    }

    pub fn properties(&self) -> &Properties<'a> {
        &self.properties
    }

    pub fn guest_property_count(&self) -> usize {
        self.properties.observations().len() - self.own_properties
    }

    pub fn histories(&self) -> &Histories {
        &self.histories
    }

    pub fn last_writer(&self) -> NodeId {
        self.last_writer
    }

    pub fn transcript(&self, node: NodeId) -> &Transcript {
        &self.transcripts[node.0]
    }

    pub fn transcript_mut(&mut self, node: NodeId) -> &mut Transcript {
        &mut self.transcripts[node.0]
    }

    pub fn fault_started(&mut self, node: NodeId, fault: &AppliedFault) {
        self.delays[node.0].add(fault);
    }

    /// See [`Transcript::take_diagnoses`].
    pub fn diagnose_exit(&mut self, node: NodeId, kind: &str, now_ns: u64) -> Vec<Diagnosis> {
        self.transcripts[node.0].take_diagnoses(kind, now_ns, &self.delays[node.0])
    }

    pub fn doubts(&self) -> &[Doubt] {
        &self.doubts
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// See [`crate::Details::stacks`].
    pub fn stacks(&self) -> &BTreeMap<u64, Vec<Frame>> {
        &self.stacks
    }

    /// Whether a property has failed in a way that the project does not know of.
    pub fn has_failure(&self) -> bool {
        self.has_failure
    }

    pub fn has_own_failure(&self) -> bool {
        self.has_own_failure
    }

    pub fn checks(&self) -> u64 {
        self.checks
    }

    /// Whether a limit or an endless loop has ended the timeline.
    pub fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    /// Only the first doubt of each kind is kept.
    pub fn doubt(&mut self, kind: DoubtKind, text: String) {
        if self.doubts.iter().all(|it| it.kind != kind) {
            self.doubts.push(Doubt { kind, text });
        }
    }

    pub fn warn(&mut self, text: String) {
        if self.warnings.len() < WARNINGS_MAX && !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    pub fn keep_stack(&mut self, time_ns: u64, stack: Vec<Frame>) {
        self.stacks.insert(time_ns, stack);
    }

    pub fn node_stopped(&mut self, node: NodeId, nodes: &Nodes) {
        self.histories.abandon(nodes.name(node));
        self.transcripts[node.0] = Transcript::default();
    }

    /// Notes that this timeline has checked a built-in property.
    pub fn hold_built_in(&mut self, nodes: &Nodes, name: &str) {
        self.properties.record_true(name, || sighting(nodes, NodeId(0), Value::Null));
    }

    pub fn hold_test(&mut self, nodes: &Nodes, name: &str) {
        self.declare_built_in(name);
        self.hold_built_in(nodes, name);
    }

    /// Breaks a built-in property, or that of a test. Says whether the failure is new to this timeline.
    pub fn fail(
        &mut self,
        nodes: &mut Nodes,
        node: NodeId,
        name: &str,
        description: String,
        identity: Identity,
    ) -> bool {
        self.declare_built_in(name);
        let seen = (sighting(nodes, node, description.into()), nodes.kernel().point());
        self.record_false(nodes, node, name, seen, identity)
    }

    /// Records an assertion. Without an `identity`, its details tell one failure from another.
    pub fn observe(
        &mut self,
        nodes: &mut Nodes,
        node: NodeId,
        assertion: Assertion,
        identity: Option<Identity>,
    ) {
        let Assertion { name, kind, holds, details, location } = assertion;
        let name = self.properties.declare(name, kind);
        let Some(holds) = holds else { return };
        self.checks += 1;
        self.hit(nodes, node, || Feature::Assertion(features::name(&name) ^ u64::from(holds)));
        let sighting = Sighting { location, ..sighting(nodes, node, details) };
        let at = nodes.kernel().point();
        match kind {
            _ if holds => self.properties.record_true(&name, || sighting),
            PropertyKind::Sometimes => _ = self.properties.record_false(&name, &sighting, at),
            _ => {
                let identity = identity.unwrap_or_else(|| {
                    Identity::of_assertion(&sighting.details, sighting.location.as_deref())
                });
                self.record_false(nodes, node, &name, (sighting, at), identity);
            }
        }
    }

    /// Records a failure of a declared property, and says whether it is new to this timeline.
    pub fn record_false(
        &mut self,
        nodes: &mut Nodes,
        node: NodeId,
        name: &str,
        (sighting, at): (Sighting, Point),
        identity: Identity,
    ) -> bool {
        let details = match &sighting.details {
            Value::Null => String::new(),
            Value::String(text) => format!(": {text:.NOTE_CHARACTERS_MAX$}"),
            other => format!(": {:.NOTE_CHARACTERS_MAX$}", other.to_string()),
        };
        if self.blames_refusal(nodes, node, &details, None) {
            return false;
        }
        let Identity { signature, family, call_path } = identity;
        let sighting = Sighting {
            signature: Some(signature).filter(|it| !it.is_empty()),
            family: Some(family),
            call_path: call_path.map(|hash| format!("{hash:016x}")),
            ..sighting
        };
        let recorded = self.properties.record_false(name, &sighting, at);
        match recorded {
            Recorded::NewFailure => {
                self.hit(nodes, node, || Feature::Assertion(features::name(name)));
                nodes.note(format!("property failed on {}: {name}{details}", sighting.node));
                (self.has_failure, self.has_own_failure) = (true, true);
            }
            Recorded::KnownFailure => {
                nodes.note(format!("a known failure on {}: {name}{details}", sighting.node))
            }
            Recorded::NothingNew => {}
        }
        recorded == Recorded::NewFailure
    }

    /// Adds a line of `history.jsonl` to the histories, and to the log if `is_logged`.
    pub fn record_operation(
        &mut self,
        nodes: &mut Nodes,
        node: NodeId,
        line: String,
        is_logged: bool,
    ) -> Result<(), WorldError> {
        let name = nodes.name(node);
        (self.last_writer, self.checks) = (node, self.checks + 1);
        let broken = self.histories.record(name, &line, nodes.now_ns())?;
        if nodes.project().checks.is_empty() {
            self.warn(format!("{name} records a history, but `x-elsewhen.check` names no model"));
        }
        if is_logged {
            nodes.log(node, line);
        }
        self.observe_verdicts(nodes, broken);
        Ok(())
    }

    pub fn close_histories(
        &mut self,
        nodes: &mut Nodes,
        are_whole: bool,
    ) -> Result<(), WorldError> {
        let verdicts = self.histories.close(are_whole)?;
        self.observe_verdicts(nodes, verdicts);
        if let Some(name) = self.histories.undecided().first() {
            let text = format!(
                "the checker of \"{name}\" ran out of steps: use fewer clients at once, or more keys"
            );
            self.doubt(DoubtKind::OutOfSteps, text);
        }
        Ok(())
    }

    fn observe_verdicts(&mut self, nodes: &mut Nodes, verdicts: Verdicts) {
        for (assertion, identity) in verdicts {
            self.observe(nodes, self.last_writer, assertion, identity);
        }
    }

    /// Ends the timeline with no verdict.
    pub fn meet_limit(&mut self, nodes: &mut Nodes, what: &str) {
        let text =
            format!("a limit of Elsewhen's was met, which says nothing of the program: {what}");
        if !std::mem::replace(&mut self.is_cut_short, true) {
            nodes.note(text.clone());
        }
        self.doubt(DoubtKind::Limit, text);
    }

    /// Ends the timeline with a failure, because a guest is in an endless loop.
    pub fn fail_runaway(&mut self, nodes: &mut Nodes, node: NodeId, description: String) {
        self.fail(nodes, node, built_in::RUNAWAY, description, Identity::new("loop"));
        self.is_cut_short = true;
    }

    /// Ends the timeline if a refusal explains this failure, and says whether one does. `has_trace`
    /// is given if the failure is the end of a process.
    pub fn blames_refusal(
        &mut self,
        nodes: &mut Nodes,
        node: NodeId,
        description: &str,
        has_trace: Option<bool>,
    ) -> bool {
        let (time_ns, transcript) = (nodes.now_ns(), self.transcript(node));
        let failure = refusals::Failure { node, time_ns, description, transcript, has_trace };
        let refusals = nodes.kernel().refusals();
        let Some(refusal) = refusals.iter().rfind(|it| failure.follows_from(it)) else {
            return false;
        };
        let (failed, refused) = (nodes.name(node), nodes.name(refusal.node));
        let what = format!("{failed} failed after {refused} was refused {}", refusal.what);
        self.meet_limit(nodes, &what);
        true
    }

    pub fn hit(&mut self, nodes: &Nodes, node: NodeId, feature: impl FnOnce() -> Feature) {
        if let Some(hits) = &mut self.hits {
            let at = nodes.kernel().point();
            hits.add(FeatureHit { feature: feature(), node: node.0, at, after: at });
        }
    }

    /// Gives the hits since the last call, in order, with the code that the kernel has seen.
    pub fn take_hits(&mut self, nodes: &mut Nodes) -> Vec<FeatureHit> {
        let Some(hits) = &mut self.hits else { return Vec::new() };
        for NewCode { node, before, after, edges } in nodes.kernel_mut().take_new_code() {
            let feature = Feature::Edges(edges);
            hits.add(FeatureHit { feature, node: node.0, at: before, after });
        }
        hits.pending.sort_by_key(|hit| hit.at);
        std::mem::take(&mut hits.pending)
    }

    pub fn take_turn(&mut self) {
        self.has_own_failure = false;
        self.hits.iter_mut().for_each(FeatureHits::turn);
    }
}

/// A sighting on this node, at the present time.
pub fn sighting(nodes: &Nodes, node: NodeId, mut details: Value) -> Sighting {
    nodes.secrets().mask_all(&mut details);
    let (time_ns, node) = (SinceStart(nodes.now_ns()), nodes.name(node).into());
    Sighting { time_ns, node, details, ..Sighting::default() }
}
