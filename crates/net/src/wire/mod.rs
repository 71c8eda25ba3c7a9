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
        if target.is_loopback() {
            self.carry(from, from, packet);
        } else if let Some(&to) = self.hosts.get(&target) {
            self.carry(from, to, packet);
        } else {
            let protocol = match packet.payload {
                Payload::Tcp(_) => libc::IPPROTO_TCP,
                Payload::Udp(..) => libc::IPPROTO_UDP,
                Payload::Unreachable { .. } => return,
            };
            let payload = Payload::Unreachable { protocol, errno: libc::EHOSTUNREACH };
            let packet = Packet { flow, payload };
            let arrival = Arrival { from, to: from, departure_ns: self.now_ns, packet };
            self.agenda.add(self.now_ns + NEIGHBOUR_TIMEOUT_NS, Event::Arrival(Box::new(arrival)));
        }
    }

    /// Sends to every host on a network.
    pub fn broadcast(&mut self, from: HostId, network: Ipv4Net, flow: Flow, payload: &Payload) {
        let members = self.hosts.range(IpAddr::V4(network.network())..=network.broadcast().into());
        let members: Vec<_> = members.map(|(_, &host)| host).collect();
        for to in members {
            self.carry(from, to, Packet { flow: flow.reversed(), payload: payload.clone() });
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
