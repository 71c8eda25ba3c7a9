//! The parameters of each kind. A correct system survives every default, and none is costly to
//! simulate. docs/faults.md lists them.

use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::aim::names;
use super::draw::Draw;
use super::random::{self, pick};
use crate::{
    Connections, Direction, DiskAccess, DiskOperation, Distribution, Effect, FaultKind, Jitter,
    MICROSECOND, MILLISECOND, MemoryLimit, Odds, Parameter, SECOND, Span, Traffic,
};

const PERCENT: u64 = 10_000;

const CATCH_UP_NS: (u64, u64) = (5 * MILLISECOND, 100 * MILLISECOND);

impl Draw<'_> {
    pub fn effect(&mut self) -> Effect {
        match self.aim.kind {
            FaultKind::Partition => self.partition(),
            kind if kind.is_network() => self.network_effect(),
            _ => self.node_effect(),
        }
    }

    fn network_effect(&mut self) -> Effect {
        let traffic = self.traffic();
        match self.aim.kind {
            FaultKind::Delay => self.delay(traffic),
            FaultKind::Loss => {
                let (min, max) = if self.sometimes(1, 3) { (2, 16) } else { (1, 1) };
                let burst_packets = self.number(Parameter::BurstPackets, min, max) as u32;
                Effect::Loss { traffic, odds: self.odds(PERCENT, 50 * PERCENT), burst_packets }
            }
            FaultKind::Duplicate => {
                Effect::Duplicate { traffic, odds: self.odds(PERCENT, 50 * PERCENT) }
            }
            FaultKind::Reorder => Effect::Reorder {
                traffic,
                odds: self.odds(PERCENT, 50 * PERCENT),
                delay_ns_max: self.number(Parameter::DelayNs, MILLISECOND, 500 * MILLISECOND),
            },
            FaultKind::Clog => Effect::Clog { traffic },
            FaultKind::Bandwidth => {
                let bytes_per_second = self.number(Parameter::BytesPerSecond, 8 << 10, 8 << 20);
                Effect::Bandwidth { traffic, bytes_per_second }
            }
            FaultKind::Reset => Effect::Reset { traffic },
            FaultKind::Corrupt => {
                Effect::Corrupt { traffic, odds: self.odds(PERCENT / 10, 10 * PERCENT) }
            }
            other => unreachable!("{other} has no traffic"),
        }
    }

    fn traffic(&mut self) -> Traffic {
        let (settings, victims) = (self.aim.settings, self.victims());
        let mut peers = settings.peers.clone();
        if peers.is_empty() && self.sometimes(1, 4) {
            let peer = self.aim.others(victims).choose(&mut self.random);
            peers.extend(peer.map(|target| target.name.clone()));
        }
        let percent = if self.sometimes(1, 5) { 50 } else { 100 };
        let share = self.number(Parameter::SharePpm, percent * PERCENT, percent * PERCENT);
        let directions = [Direction::Both, Direction::Both, Direction::Out, Direction::In];
        Traffic {
            nodes: names(victims),
            peers,
            direction: self.choice(&settings.directions, &directions),
            connections: Connections { port: settings.port, share: Odds(share as u32) },
        }
    }

    /// Here a range in the settings is that of each packet's delay.
    fn delay(&mut self, traffic: Traffic) -> Effect {
        use Distribution::{Exponential, Normal, Pareto, Uniform};
        let settings = self.aim.settings;
        let span = settings.span(Parameter::DelayNs).unwrap_or_else(|| {
            let least = if self.sometimes(1, 4) { 100 * MICROSECOND } else { 5 * MILLISECOND };
            let max = self.number(Parameter::DelayNs, least, 5 * SECOND);
            Span::new(max / 4 * self.random.random_range(0..4), max)
        });
        Effect::Delay {
            traffic,
            distribution: self
                .choice(&settings.distributions, &[Uniform, Normal, Exponential, Pareto]),
            delay_ns_min: span.min.unsigned_abs(),
            delay_ns_max: span.max.unsigned_abs(),
        }
    }

    fn node_effect(&mut self) -> Effect {
        let (settings, victims) = (self.aim.settings, self.victims());
        let nodes = names(victims);
        match self.aim.kind {
            FaultKind::Kill => Effect::Kill { nodes },
            FaultKind::Stop => {
                let longest_ns = victims.iter().map(|target| target.grace_ns).max().unwrap_or(0);
                Effect::Stop {
                    nodes,
                    grace_ns: self.number(Parameter::GraceNs, longest_ns, longest_ns),
                }
            }
            FaultKind::Power => Effect::Power { nodes },
            FaultKind::Pause => {
                let (min, max) = if self.sometimes(2, 3) { CATCH_UP_NS } else { (0, 0) };
                Effect::Pause { nodes, catch_up_ns: self.number(Parameter::CatchUpNs, min, max) }
            }
            FaultKind::ThreadPause => {
                // Not rounded: a race may be one instruction wide.
                let span = settings.span(Parameter::AfterInstructions);
                let (least, most) =
                    if settings.place.is_anywhere() { (16, 2_000_000) } else { (0, 0) };
                let count =
                    random::scaled(&mut self.random, span.unwrap_or(Span::new(least, most)));
                let is_jitter = [Parameter::ProbabilityPpm, Parameter::DelayNs]
                    .iter()
                    .any(|&it| settings.span(it).is_some());
                let jitter = is_jitter.then(|| self.jitter());
                Effect::ThreadPause { nodes, after_instructions: count.unsigned_abs(), jitter }
            }
            FaultKind::Throttle => Effect::Throttle {
                nodes,
                percent: self.number(Parameter::SpeedPercent, 2, 50) as u32,
            },
            FaultKind::Memory => {
                let limit = match settings.span(Parameter::LimitBytes) {
                    Some(_) => MemoryLimit::TotalBytes(self.number(Parameter::LimitBytes, 0, 0)),
                    None => MemoryLimit::HeadroomBytes(self.number(
                        Parameter::HeadroomBytes,
                        0,
                        16 << 20,
                    )),
                };
                let kills = settings.kills.unwrap_or_else(|| self.sometimes(1, 2));
                Effect::Memory { nodes, limit, kills }
            }
            FaultKind::ClockJump => {
                let least = if self.sometimes(1, 4) { 10 * MILLISECOND } else { SECOND };
                let offset_ns = self.signed(Parameter::OffsetNs, least, 300 * SECOND);
                Effect::ClockJump { nodes, offset_ns }
            }
            FaultKind::ClockDrift => {
                let drift = self.signed(Parameter::DriftPpm, PERCENT / 100, 5 * PERCENT);
                Effect::ClockDrift { nodes, parts_per_million: drift as i32 }
            }
            FaultKind::Command => {
                let command = settings.commands.choose(&mut self.random).expect("the aim has one");
                Effect::Command { nodes, command: command.clone() }
            }
            _ => self.disk_effect(nodes),
        }
    }

    pub fn jitter(&mut self) -> Jitter {
        let odds = self.odds(4 * PERCENT, 100 * PERCENT);
        let delay_ns_max = self.number(Parameter::DelayNs, 5 * MILLISECOND, 500 * MILLISECOND);
        Jitter { odds, delay_ns_max, addresses: Default::default() }
    }

    fn disk_effect(&mut self, nodes: Vec<String>) -> Effect {
        let settings = self.aim.settings;
        let path = settings.path.clone().unwrap_or_else(|| "/".into());
        match self.aim.kind {
            FaultKind::DiskSlow => {
                let is_open = settings.span(Parameter::DelayNs).is_none();
                let stalls = settings.stall.unwrap_or_else(|| is_open && self.sometimes(1, 4));
                let delay_ns = self.number(Parameter::DelayNs, MILLISECOND, 500 * MILLISECOND);
                Effect::DiskSlow {
                    nodes,
                    access: self.access(path),
                    delay_ns: (!stalls).then_some(delay_ns),
                }
            }
            FaultKind::DiskError => {
                let least = if self.sometimes(2, 3) { 5 * PERCENT } else { 100 * PERCENT };
                Effect::DiskError {
                    nodes,
                    access: self.access(path),
                    odds: self.odds(least, 100 * PERCENT),
                }
            }
            FaultKind::DiskFull => {
                let most = if self.sometimes(1, 2) { 1 << 20 } else { 0 };
                Effect::DiskFull {
                    nodes,
                    path,
                    free_bytes: self.number(Parameter::FreeBytes, 0, most),
                }
            }
            FaultKind::DiskLoss => Effect::DiskLoss { nodes },
            FaultKind::BitRot => {
                Effect::BitRot { nodes, path, bits: self.number(Parameter::Bits, 1, 8) as u32 }
            }
            other => unreachable!("{other} is no disk fault"),
        }
    }

    fn access(&mut self, path: String) -> DiskAccess {
        use DiskOperation::{Fsync, Read, Write};
        let parts: [&[_]; 5] = [&[Fsync], &[Fsync], &[Write], &[Write, Fsync], &[Read]];
        let operations = match &self.aim.settings.operations[..] {
            [] if self.sometimes(3, 4) => pick(&mut self.random, &parts),
            [] => &[Read, Write, Fsync],
            listed => listed,
        };
        DiskAccess { path, operations: operations.into() }
    }

    fn odds(&mut self, min: u64, max: u64) -> Odds {
        Odds(self.number(Parameter::ProbabilityPpm, min, max) as u32)
    }
}
