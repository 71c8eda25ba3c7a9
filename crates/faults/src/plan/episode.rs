//! Plans for an episode: a few short faults, which start at once or at one place in the code.

use rand::Rng;
use serde::{Deserialize, Serialize};

use super::aim::Aim;
use super::draw::Draw;
use super::future::Future;
use super::random::{self, pick, pick_weighted, stream};
use crate::{
    Connections, Direction, Distribution, Effect, Fault, FaultKind, MICROSECOND, MILLISECOND,
    Parameter, SECOND, Settings, Span, Target, Traffic, Trigger,
};

/// The others must be simulated while a fault holds, so an episode's faults are mostly short.
const LENGTHS_NS: [(u64, u64); 6] = [
    (20 * MICROSECOND, 2 * MILLISECOND),
    (2 * MILLISECOND, 50 * MILLISECOND),
    (50 * MILLISECOND, 400 * MILLISECOND),
    (400 * MILLISECOND, 2 * SECOND),
    (2 * SECOND, 6 * SECOND),
    (6 * SECOND, 16 * SECOND),
];
type Odds = [u32; LENGTHS_NS.len()];
/// A crash does its harm at once, and an absence only once it is noticed.
const CRASH_ODDS: Odds = [0, 12, 4, 2, 1, 0];
const HOLD_ODDS: Odds = [4, 8, 8, 3, 1, 0];
const ABSENCE_ODDS: Odds = [0, 0, 1, 2, 7, 4];
const LONG_ODDS: Odds = [0, 0, 0, 1, 6, 0];
/// Long enough for a periodic flush to come by.
const FLUSH_ODDS: Odds = [0, 1, 5, 1, 0, 0];
const LEAD_UP_ODDS: Odds = [0, 0, 0, 1, 0, 0];
const JITTER_ODDS: Odds = [0, 0, 0, 0, 1, 3];
/// Requests then time out and are sent again, while few nodes give their peers up.
const BACKLOG_DELAY_NS: Span = Span::new(150 * MILLISECOND, 600 * MILLISECOND);
/// Slow links last at least this many times their delay, so that repeats and their answers pile up.
const BACKLOG_TRIPS: u64 = 5;
/// Each piece of input must have done its work before the next comes, or their order says little.
const CATCH_UP_NS: Span = Span::new(100 * MILLISECOND, 400 * MILLISECOND);
const SEQUENCE_LENGTHS: [u32; 8] = [1, 2, 2, 3, 3, 4, 6, 10];
const GAP_NS: Span = Span { min: 4 * MILLISECOND as i64, max: 3 * SECOND as i64 };
/// A thread is held by this time after its trigger.
const HOLD_LEAD_NS: u64 = MILLISECOND;
const AWAKE_NS: u64 = 100 * MILLISECOND;

/// What an episode does to a node at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Action {
    Single(FaultKind),
    /// From there on, threads are held briefly at many places. One episode then tries many races.
    Jitter,
    /// The other threads go on for a while without this one, and what they did is then on disk.
    HoldAndKill,
    /// The thread carries on with old beliefs, after the node's other threads have heard the news.
    HoldAndPause,
    /// The power fails before the system has written back what a clean stop left.
    StopAndCutPower,
    /// The links to its peers are slow just before, so old messages are on their way while it is paused.
    DelayAndPause,
}

impl Action {
    pub fn restarts(self) -> bool {
        self.kinds().into_iter().any(FaultKind::restarts)
    }

    pub fn kinds(self) -> Vec<FaultKind> {
        match self {
            Self::Single(kind) => vec![kind],
            Self::Jitter => vec![FaultKind::ThreadPause],
            Self::HoldAndKill => vec![FaultKind::ThreadPause, FaultKind::Kill],
            Self::HoldAndPause => vec![FaultKind::ThreadPause, FaultKind::Pause],
            Self::StopAndCutPower => vec![FaultKind::Stop, FaultKind::Power],
            Self::DelayAndPause => vec![FaultKind::Delay, FaultKind::Pause],
        }
    }
}

fn usual_odds(kind: FaultKind) -> Odds {
    use FaultKind::{Command, DiskLoss, Kill, Power, Reset, Stop, ThreadPause};
    match kind {
        Kill | Power | Stop | DiskLoss | Command => CRASH_ODDS,
        Reset => [1, 1, 0, 0, 0, 0],
        ThreadPause => HOLD_ODDS,
        _ => ABSENCE_ODDS,
    }
}

/// An empty list of peers stands for every other node.
fn traffic_between(node: &str, peers: Vec<String>) -> Traffic {
    Traffic {
        nodes: vec![node.into()],
        peers,
        direction: Direction::Both,
        connections: Connections::ALL,
    }
}

impl Future<'_> {
    /// The faults of `action`, which wait for `trigger`. `None` if the project's settings or the
    /// time that is left rule that out.
    pub fn act(&mut self, action: Action, trigger: Trigger) -> Option<Vec<Fault>> {
        let node = &*trigger.node.clone();
        match action {
            Action::Single(FaultKind::Partition) => Some(vec![self.cut_off(trigger)?]),
            Action::Single(FaultKind::Reset) => {
                let mut fault =
                    self.placed(FaultKind::Reset, trigger, 0, usual_odds(FaultKind::Reset))?;
                if self.is_plain(FaultKind::Reset) {
                    fault.effect = Effect::Reset { traffic: traffic_between(node, Vec::new()) };
                }
                Some(vec![fault])
            }
            Action::Single(kind) => Some(vec![self.placed(kind, trigger, 0, usual_odds(kind))?]),
            Action::Jitter => {
                let mut fault = self.placed(FaultKind::ThreadPause, trigger, 0, JITTER_ODDS)?;
                let aims = self.planner.aims();
                let aim = aims.iter().find(|aim| aim.kind == FaultKind::ThreadPause)?;
                if let Effect::ThreadPause { jitter, .. } = &mut fault.effect {
                    *jitter =
                        Some(Draw { aim, random: stream(self.random.random(), "jitter") }.jitter());
                }
                Some(vec![fault])
            }
            Action::HoldAndKill => {
                let hold = self.placed(FaultKind::ThreadPause, trigger, 0, FLUSH_ODDS)?;
                self.cut_short_by(hold, FaultKind::Kill, node)
            }
            Action::HoldAndPause => {
                let hold = self.placed(FaultKind::ThreadPause, trigger, 0, HOLD_ODDS)?;
                let pause = self.single(FaultKind::Pause, Some(node), HOLD_LEAD_NS, LONG_ODDS)?;
                let end_ns = pause.end_ns + hold.length_ns().max(AWAKE_NS);
                let end_ns = end_ns.min(self.from_ns + self.window_ns);
                Some(vec![
                    Fault { end_ns, ..hold },
                    Fault { trigger: None, follows: true, ..pause },
                ])
            }
            Action::StopAndCutPower => {
                let stop = self.placed(FaultKind::Stop, trigger, 0, LONG_ODDS)?;
                self.cut_short_by(stop, FaultKind::Power, node)
            }
            Action::DelayAndPause => {
                let delay = self.slow_links(node)?;
                let mut pause =
                    self.single(FaultKind::Pause, Some(node), delay.length_ns() - 1, LONG_ODDS)?;
                self.spread_catch_up(&mut pause);
                Some(vec![delay, pause])
            }
        }
    }

    /// Faults that overlap or follow each other closely. As in swarm testing they are of few kinds,
    /// and mostly on `node`.
    pub fn sequence(&mut self, node: &str, mut delay_ns: u64) -> Vec<Fault> {
        let aims = self.planner.aims();
        let allowed = Vec::from_iter(
            aims.iter().map(|aim| (aim.kind, aim.settings.weight.saturating_pow(2))),
        );
        let count = if allowed.is_empty() { 0 } else { self.random.random_range(1..=3) };
        let kinds = Vec::from_iter((0..count).map(|_| pick_weighted(&mut self.random, &allowed)));
        let mut faults = Vec::new();
        for index in 0..if kinds.is_empty() { 0 } else { pick(&mut self.random, &SEQUENCE_LENGTHS) }
        {
            let kind = pick(&mut self.random, &kinds);
            let odds = if self.random.random_ratio(1, 3) { ABSENCE_ODDS } else { usual_odds(kind) };
            let aimed = (index == 0 || self.random.random_ratio(1, 3)).then_some(node);
            let fault = self.single(kind, aimed, delay_ns, odds);
            let Some(fault) = fault.or_else(|| self.single(kind, None, delay_ns, odds)) else {
                break;
            };
            // A cluster that has done without a node for a while is in another state than at first.
            let anchor_ns = match self.random.random_range(0..4) {
                0 => fault.start_ns,
                1 => fault.start_ns + self.random.random_range(0..=fault.length_ns()),
                _ => fault.end_ns,
            };
            delay_ns =
                anchor_ns - self.from_ns + random::scaled(&mut self.random, GAP_NS).unsigned_abs();
            faults.push(fault);
        }
        faults
    }

    /// Mostly the node loses all its peers and no client, so that clients can see the sides disagree.
    fn cut_off(&mut self, trigger: Trigger) -> Option<Fault> {
        let (own, peers) = self.split_servers(&trigger.node);
        let mut fault = self.placed(FaultKind::Partition, trigger, 0, ABSENCE_ODDS)?;
        if self.is_plain(FaultKind::Partition) && !own.is_empty() && self.random.random_ratio(2, 3)
        {
            fault.effect =
                Effect::Partition { groups: vec![own, peers], one_way: false, ring_reach: 0 };
        }
        Some(fault)
    }

    /// Gives `node` if it is a server, and then all the other servers.
    fn split_servers(&self, node: &str) -> (Vec<String>, Vec<String>) {
        let servers = Target::cluster(&self.planner.targets).into_iter().map(|it| it.name.clone());
        servers.partition(|it| it == node)
    }

    /// Slows all between `node` and its peers, where the project's settings leave that open. Its
    /// clients stay quick, so that they keep it busy.
    fn slow_links(&mut self, node: &str) -> Option<Fault> {
        let fault = self.single(FaultKind::Delay, Some(node), 0, LEAD_UP_ODDS)?;
        if !self.is_plain(FaultKind::Delay) {
            return Some(fault);
        }
        let delay_ns_max = random::rounded(&mut self.random, BACKLOG_DELAY_NS).unsigned_abs();
        let effect = Effect::Delay {
            traffic: traffic_between(node, self.split_servers(node).1),
            distribution: Distribution::Uniform,
            delay_ns_min: delay_ns_max / 2,
            delay_ns_max,
        };
        let length_ns = fault.length_ns().max(BACKLOG_TRIPS * delay_ns_max);
        Some(Fault { effect, end_ns: fault.start_ns + length_ns, ..fault })
    }

    /// The order in which a node hears its waiting input is what a pause is for.
    fn spread_catch_up(&mut self, fault: &mut Fault) {
        if let Effect::Pause { catch_up_ns, .. } = &mut fault.effect
            && self
                .settings(FaultKind::Pause)
                .is_some_and(|it| it.span(Parameter::CatchUpNs).is_none())
        {
            *catch_up_ns = random::rounded(&mut self.random, CATCH_UP_NS).unsigned_abs();
        }
    }

    /// Whether the project leaves all about this kind open.
    fn is_plain(&self, kind: FaultKind) -> bool {
        self.settings(kind).is_some_and(|it| *it == Settings::weighing(it.weight))
    }

    fn settings(&self, kind: FaultKind) -> Option<&Settings> {
        self.planner.mix.iter().find(|it| it.0 == kind).map(|it| it.1)
    }

    /// Adds a fault that strikes just before `first` ends.
    fn cut_short_by(&mut self, first: Fault, kind: FaultKind, node: &str) -> Option<Vec<Fault>> {
        let second = self.single(kind, Some(node), first.length_ns() - 1, CRASH_ODDS)?;
        Some(vec![first, Fault { trigger: None, follows: true, ..second }])
    }

    fn placed(
        &mut self,
        kind: FaultKind,
        trigger: Trigger,
        delay_ns: u64,
        odds: Odds,
    ) -> Option<Fault> {
        let aims = self.planner.aims();
        let Aim { settings, .. } = aims.iter().find(|aim| aim.kind == kind)?;
        let is_allowed =
            settings.triggers.is_empty() || settings.triggers.contains(&Some(trigger.event));
        let mut fault = self.single(kind, Some(&trigger.node), delay_ns, odds)?;
        if let Effect::ThreadPause { after_instructions, .. } = &mut fault.effect
            && settings.span(Parameter::AfterInstructions).is_none()
        {
            *after_instructions = 0;
        }
        self.spread_catch_up(&mut fault);
        (is_allowed && settings.place.is_anywhere())
            .then_some(Fault { trigger: Some(trigger), ..fault })
    }

    /// One fault that starts after `delay_ns`. A length in the project's settings holds.
    fn single(
        &mut self,
        kind: FaultKind,
        node: Option<&str>,
        delay_ns: u64,
        odds: Odds,
    ) -> Option<Fault> {
        let aims = self.planner.aims();
        let aim = aims.iter().find(|aim| aim.kind == kind)?;
        let window_ns = self.window_ns.checked_sub(delay_ns).filter(|&ns| ns > 0)?;
        let mut draw = Draw { aim, random: stream(self.random.random(), "episode") };
        let mut fault = match node {
            Some(node) => draw.planned_on(node, window_ns)?,
            None => draw.planned(window_ns),
        };
        // An episode's faults are timed to each other, and a wait for some event would spoil that.
        if aim.settings.triggers.is_empty() {
            fault.trigger = None;
        }
        // A node that stands still is of interest only if its peers do not, and each restart is costly.
        if let Some(node) = node.filter(|_| aim.settings.scopes.is_empty()) {
            match &mut fault.effect {
                Effect::Kill { .. } | Effect::Power { .. } if self.random.random() => {}
                Effect::Kill { nodes }
                | Effect::Power { nodes }
                | Effect::Pause { nodes, .. }
                | Effect::ThreadPause { nodes, .. } => nodes.retain(|it| it == node),
                _ => {}
            }
        }
        if aim.settings.span(Parameter::LengthNs).is_none() {
            let lengths = Vec::from_iter(LENGTHS_NS.into_iter().zip(odds));
            let (shortest, longest) = pick_weighted(&mut self.random, &lengths);
            let length_ns =
                random::rounded(&mut self.random, Span::new(shortest, longest)).unsigned_abs();
            fault.end_ns =
                fault.start_ns + length_ns.min(window_ns.saturating_sub(fault.slack_ns()).max(1));
        }
        Some(fault.moved_to(self.from_ns + delay_ns))
    }
}
