//! What can be wrong with one direction of a link.

use serde::{Deserialize, Serialize};

/// A probability, in parts per million. Integers give the same draws on every host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Odds(pub u32);

impl Odds {
    pub const CERTAIN: Self = Self(1_000_000);

    pub fn draw(self, random: &mut impl rand::Rng) -> bool {
        random.random_range(0..Self::CERTAIN.0) < self.0
    }
}

/// How delays are spread between their least and their greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Distribution {
    Uniform,
    Normal,
    Exponential,
    Pareto,
}

/// Which of a link's connections a fault touches. Each pair of UDP ports counts as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connections {
    /// Only those that have this port at either end.
    pub port: Option<u16>,
    /// The odds that any one connection is touched, for as long as the fault holds.
    pub share: Odds,
}

impl Connections {
    pub const ALL: Self = Self { port: None, share: Odds::CERTAIN };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impairment {
    /// Drops every packet, also those in flight when the cut begins.
    Cut,
    /// Holds each packet on top of the base latency. Packets keep their order.
    Delay {
        distribution: Distribution,
        delay_ns_min: u64,
        delay_ns_max: u64,
    },
    /// Each packet has these odds of starting a run of `burst_packets` losses.
    Loss {
        odds: Odds,
        burst_packets: u32,
    },
    Duplicate {
        odds: Odds,
    },
    /// Holds a packet back for up to this long, while later ones pass it.
    Reorder {
        odds: Odds,
        delay_ns_max: u64,
    },
    /// Flips a bit of a packet's data in a way that the checksum misses.
    Corrupt {
        odds: Odds,
    },
    /// Holds packets until the fault is gone, then delivers them in order.
    Clog,
    Bandwidth {
        bytes_per_second: u64,
    },
    /// Resets TCP connections at both ends: those that exist, and any that tries to cross.
    Reset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkFault {
    /// Names the fault for as long as it holds, on every link that it touches. It seeds the fault's
    /// draws and its choice of connections, so that both directions choose the same ones.
    pub id: u64,
    pub connections: Connections,
    pub impairment: Impairment,
}
