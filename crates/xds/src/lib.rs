//! Plays Gherkin scenarios against a control plane, as its xDS client.
//!
//! A [`Tester`] holds the connections. For each scenario it makes a `Session`, in which `steps`
//! drive a `client` and change the target's state through its `adapter`.

#![allow(clippy::disallowed_methods, reason = "this is a client of real servers")]

pub mod adapter;
mod client;
mod link;
mod service;
mod session;
mod steps;

use std::sync::LazyLock;
use std::time::Duration;

use elsewhen_scenarios::{Arguments, Scenario, Vocabulary};

use link::Link;
pub use service::{Service, Variant};
use session::Session;
use steps::{Action, Stop};

/// The built-in features, by file name. Each scenario is tagged with its rule, as `@rule-7`, and
/// with `@must` or `@should`.
pub const FEATURES: [(&str, &str); 4] = [
    ("common.feature", include_str!("../features/common.feature")),
    ("state-of-the-world.feature", include_str!("../features/state-of-the-world.feature")),
    ("delta.feature", include_str!("../features/delta.feature")),
    ("ads-and-ttl.feature", include_str!("../features/ads-and-ttl.feature")),
];

pub static VOCABULARY: LazyLock<Vocabulary<Action>> =
    LazyLock::new(|| Vocabulary::new(steps::all()));

#[derive(Clone)]
pub struct Settings {
    /// The target and the adapter are each `HOST:PORT`.
    pub target: String,
    pub adapter: String,
    pub node: String,
    /// How long a response may take.
    pub timeout: Duration,
    /// How long a silence must last to count as no response.
    pub quiet: Duration,
}

/// A scenario's steps, each matched to its action and arguments.
pub struct Plan(Vec<(Action, Arguments)>);

impl Plan {
    pub fn new(scenario: &Scenario) -> Result<Self, String> {
        let understand = |step: &elsewhen_scenarios::Step| {
            let (action, arguments) = VOCABULARY.understand(scenario, step)?;
            steps::check(&arguments).map_err(|cause| scenario.error(step.line, cause))?;
            Ok((action, arguments))
        };
        scenario.steps.iter().map(understand).collect::<Result<_, _>>().map(Self)
    }
}

pub enum Verdict {
    Passed,
    /// At this step, counting from 0, the adapter lacked an optional method.
    Skipped(usize, String),
    Failed(usize, String),
}

pub struct Tester(Link);

impl Tester {
    /// An error from any method of `Tester` means that there is no verdict. It names the target or
    /// the adapter.
    pub fn connect(settings: Settings) -> Result<Self, String> {
        Link::connect(settings).map(Self)
    }

    /// Plays one scenario, and returns its verdict and the messages that were exchanged.
    pub fn play(&self, plan: &Plan, variant: Variant) -> Result<(Verdict, Vec<String>), String> {
        let (mut session, mut verdict) = (Session::new(&self.0, variant), Verdict::Passed);
        for (index, (action, arguments)) in plan.0.iter().enumerate() {
            verdict = match action(&mut session, arguments) {
                Ok(()) => continue,
                Err(Stop::Failed(cause)) => Verdict::Failed(index, cause),
                Err(Stop::Skipped(cause)) => Verdict::Skipped(index, cause),
                Err(Stop::Fatal(cause)) => return Err(cause),
            };
            break;
        }
        let was_answered = !session.client.responses.is_empty();
        let transcript = session.finish()?;
        if !was_answered {
            self.require_alive()?;
        }
        Ok((verdict, transcript))
    }

    /// Silence from a target that has hung or gone must not count for or against it.
    fn require_alive(&self) -> Result<(), String> {
        let mut causes = Vec::new();
        for variant in Variant::ALL {
            let mut session = Session::new(&self.0, variant);
            let probed = session.probe();
            session.finish()?;
            match probed {
                Ok(()) => return Ok(()),
                Err(Stop::Fatal(cause)) => return Err(cause),
                Err(Stop::Failed(cause) | Stop::Skipped(cause)) => causes.push(cause),
            }
        }
        let Settings { target, node, .. } = &self.0.settings;
        Err(format!(
            "the target at {target} serves node `{node}` no cluster, in any variant: {}",
            causes[0]
        ))
    }
}
