//! One fault on one direction of a link, with what it remembers.

use std::net::SocketAddr;

use elsewhen_random::{Purpose, Seed, Stream};
use rand::Rng;

use super::{Impairment, LinkFault, Odds, Packet, SECOND_NS};
use crate::host::{Flow, low_bits};

/// A bandwidth limit queues a second of traffic, or this much if that is more.
const QUEUE_BYTES_MIN: u64 = 16 << 10;

fn transfer_ns(bytes: u64, bytes_per_second: u64) -> u64 {
    (bytes * SECOND_NS).div_ceil(bytes_per_second.max(1))
}

impl LinkFault {
    /// The answer is the same for a flow and its reverse.
    pub(crate) fn touches(&self, seed: &Seed, Flow { local, remote }: Flow) -> bool {
        let number = |end: SocketAddr| u64::from(low_bits(end.ip())) << 16 | u64::from(end.port());
        let ends = [local.min(remote), local.max(remote)].map(number);
        let purpose = Purpose::Connection { fault: self.id, ends };
        let share = self.connections.share;
        self.connections.port.is_none_or(|port| port == local.port() || port == remote.port())
            && (share >= Odds::CERTAIN || share.draw(&mut seed.fixed(purpose)))
    }
}

/// Each method leaves a packet alone unless the fault is of its kind.
pub(super) struct ActiveFault {
    pub fault: LinkFault,
    /// Whether it applies to the packet in hand.
    pub selected: bool,
    /// When a bandwidth limit has sent all that it took.
    pub idle_ns: u64,
    /// Its own, so that taking one fault away does not shift the draws of another.
    random: Stream,
    burst_left: u32,
}

impl ActiveFault {
    pub fn new(fault: LinkFault, seed: &Seed, from: usize, to: usize) -> Self {
        let random = seed.stream(Purpose::LinkFault { fault: fault.id, from, to });
        Self { fault, selected: false, idle_ns: 0, random, burst_left: 0 }
    }

    /// A bit for each frame that is lost.
    pub fn lose(&mut self, packet: &Packet) -> u64 {
        let Impairment::Loss { odds, burst_packets } = self.fault.impairment else { return 0 };
        let mut lost_frames = 0;
        for frame in 0..packet.frame_count() {
            if self.burst_left == 0 && odds.draw(&mut self.random) {
                self.burst_left = burst_packets.max(1);
            }
            if self.burst_left > 0 {
                self.burst_left -= 1;
                lost_frames |= 1 << frame;
            }
        }
        lost_frames
    }

    pub fn corrupt(&mut self, packet: &mut Packet) {
        let Impairment::Corrupt { odds } = self.fault.impairment else { return };
        for frame in packet.frames_mut() {
            if odds.draw(&mut self.random) {
                let bit = self.random.random_range(0..8 * frame.len() as u32);
                frame[bit as usize / 8] ^= 1 << (bit % 8);
            }
        }
    }

    pub fn duplicates(&mut self) -> bool {
        matches!(self.fault.impairment, Impairment::Duplicate { odds } if odds.draw(&mut self.random))
    }

    pub fn delay_ns(&mut self) -> u64 {
        match self.fault.impairment {
            Impairment::Delay { distribution, delay_ns_min, delay_ns_max } => {
                distribution.draw_ns(delay_ns_min, delay_ns_max, &mut self.random)
            }
            _ => 0,
        }
    }

    /// How long the packet stands aside.
    pub fn reorder_ns(&mut self) -> u64 {
        match self.fault.impairment {
            Impairment::Reorder { odds, delay_ns_max } if odds.draw(&mut self.random) => {
                self.random.random_range(0..=delay_ns_max)
            }
            _ => 0,
        }
    }

    pub fn bytes_per_second(&self) -> Option<u64> {
        match self.fault.impairment {
            Impairment::Bandwidth { bytes_per_second } => Some(bytes_per_second),
            _ => None,
        }
    }

    pub fn queue_is_full(&self, now_ns: u64) -> bool {
        self.bytes_per_second().is_some_and(|rate| {
            self.idle_ns.saturating_sub(now_ns) > transfer_ns(QUEUE_BYTES_MIN, rate).max(SECOND_NS)
        })
    }

    /// When the last byte of the packet has left.
    pub fn enqueue(&mut self, now_ns: u64, packet: &Packet) -> u64 {
        let Some(rate) = self.bytes_per_second() else { return now_ns };
        self.idle_ns = self.idle_ns.max(now_ns) + transfer_ns(packet.wire_bytes(), rate);
        self.idle_ns
    }
}
