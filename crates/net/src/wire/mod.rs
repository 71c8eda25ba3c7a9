//! Everything that leaves a socket: packets, timers and wakeups.

mod agenda;
mod delay;
mod fault;
mod impairment;
mod link;
mod packet;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;

use elsewhen_random::Seed;
use ipnet::Ipv4Net;

use crate::counters::Counters;
use crate::host::{Flow, HostId};
use crate::socket::SocketId;
use agenda::{Agenda, Arrival};
pub(crate) use agenda::{Event, Ticket};
pub use impairment::{Connections, Distribution, Impairment, LinkFault, Odds};
pub(crate) use link::Bottleneck;
use link::Link;
pub(crate) use packet::{Packet, Payload};

pub(crate) const SECOND_NS: u64 = 1_000_000_000;
pub(crate) const MILLISECOND_NS: u64 = 1_000_000;
/// Three ARP requests, a second apart.
const NEIGHBOUR_TIMEOUT_NS: u64 = 3 * SECOND_NS;

#[derive(Default)]
pub(crate) struct Wire {
    pub seed: Seed,
    /// The time of the call or event in hand.
    pub now_ns: u64,
    pub hosts: BTreeMap<IpAddr, HostId>,
    /// Each host has its own.
    pub counters: Vec<Counters>,
    pub agenda: Agenda,
    /// Packets that stay on their host, delivered before the call in hand returns.
    pub loopback: VecDeque<(HostId, Packet)>,
    pub wakeups: VecDeque<(SocketId, u32)>,
    pub unpowered: BTreeSet<HostId>,
    /// Since when each of these hosts keeps TCP data from its programs.
    pub withholding: BTreeMap<HostId, u64>,
    links: BTreeMap<(HostId, HostId), Link>,
    /// How many links have a bandwidth limit. While none has, TCP need not look for one.
    limited_links: usize,
}

impl Wire {
    pub fn wake(&mut self, socket: SocketId, bits: u32) {
        if bits != 0 {
            self.wakeups.push_back((socket, bits));
        }
    }

    /// Gives the faults that are new.
    pub fn set_faults(
        &mut self,
        from: HostId,
        to: HostId,
        faults: Vec<LinkFault>,
    ) -> Vec<LinkFault> {
        let link = self.links.entry((from, to)).or_insert_with(|| Link::new(&self.seed, from, to));
        self.limited_links -= usize::from(link.is_limited());
        let (begun, clogged) = link.set_faults(self.now_ns, faults, &mut self.agenda);
        self.limited_links += usize::from(link.is_limited());
        for packet in clogged {
            self.carry(from, to, packet);
        }
        begun
    }

    /// The tightest bandwidth limit on the way from `flow.local` to `flow.remote`.
    pub fn bottleneck(&self, from: HostId, flow: Flow) -> Option<Bottleneck> {
        if self.limited_links == 0 {
            return None;
        }
        let to = *self.hosts.get(&flow.remote.ip())?;
        self.links.get(&(from, to))?.bottleneck(flow.reversed())
    }

    /// Sends from `flow.local` to `flow.remote`.
    pub fn transmit(&mut self, from: HostId, flow: Flow, payload: Payload) {
        if self.unpowered.contains(&from) {
            return;
        }
        let target = flow.remote.ip();
        let packet = Packet { flow: flow.reversed(), payload };
        let to = if target.is_loopback() { Some(from) } else { self.hosts.get(&target).copied() };
        if let Some(to) = to {
            self.counters[from.0].note_sent((to != from).then_some(target), &packet);
            self.carry(from, to, packet);
        } else if !matches!(packet.payload, Payload::Unreachable { .. }) {
            let original = Box::new(packet.payload);
            let payload = Payload::Unreachable { errno: libc::EHOSTUNREACH, original };
            let packet = Packet { flow, payload };
            let arrival = Arrival { from, to: from, departure_ns: self.now_ns, packet };
            self.agenda.add(self.now_ns + NEIGHBOUR_TIMEOUT_NS, Event::Arrival(Box::new(arrival)));
        }
    }

    /// Gives the sender's own host a copy of what is meant for many.
    pub fn loop_back(&mut self, from: HostId, flow: Flow, payload: Payload) {
        let packet = Packet { flow: flow.reversed(), payload };
        self.counters[from.0].note_sent(None, &packet);
        self.carry(from, from, packet);
    }

    /// Sends to every other host on a network. Each copy meets the faults of its own link.
    pub fn flood(&mut self, from: HostId, network: Ipv4Net, flow: Flow, payload: &Payload) {
        if self.unpowered.contains(&from) {
            return;
        }
        let packet = Packet { flow: flow.reversed(), payload: payload.clone() };
        self.counters[from.0].note_sent(Some(network.broadcast().into()), &packet);
        let members = self.hosts.range(IpAddr::V4(network.network())..=network.broadcast().into());
        for to in members.map(|(_, &host)| host).filter(|&to| to != from).collect::<Vec<_>>() {
            self.carry(from, to, packet.clone());
        }
    }

    fn carry(&mut self, from: HostId, to: HostId, packet: Packet) {
        if from == to {
            return self.loopback.push_back((to, packet));
        }
        let link = self.links.entry((from, to)).or_insert_with(|| Link::new(&self.seed, from, to));
        if let Some(reset) = link.carry(self.now_ns, packet, &mut self.agenda) {
            self.carry(to, from, reset);
        }
    }
}
