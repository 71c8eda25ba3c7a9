//! Everything that leaves a socket: packets, timers and wakeups.

mod agenda;
mod impairment;
mod link;

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::host::{Flow, HostId, is_broadcast};
use crate::socket::SocketId;
use crate::tcp::Segment;
use agenda::Agenda;
pub(crate) use agenda::{Event, Ticket};
pub use impairment::{Connections, Distribution, Impairment, LinkFault, Odds};
use link::Link;
pub use link::LinkFaults;

pub(crate) const SECOND_NS: u64 = 1_000_000_000;
pub(crate) const MILLISECOND_NS: u64 = 1_000_000;
/// Three ARP requests, a second apart.
const NEIGHBOUR_TIMEOUT_NS: u64 = 3 * SECOND_NS;

#[derive(Clone)]
pub(crate) struct Packet {
    /// As the receiver sees it.
    pub flow: Flow,
    pub payload: Payload,
}

#[derive(Clone)]
pub(crate) enum Payload {
    Tcp(Segment),
    Udp(Vec<u8>),
    /// An ICMP error about an earlier packet.
    Unreachable {
        protocol: i32,
        errno: i32,
    },
}

#[derive(Default)]
pub(crate) struct Wire {
    pub seed: u64,
    /// The time of the call or event in hand.
    pub now_ns: u64,
    pub hosts: BTreeMap<Ipv4Addr, HostId>,
    pub agenda: Agenda,
    /// Packets that stay on their host, delivered before the call in hand returns.
    pub loopback: VecDeque<(HostId, Packet)>,
    pub wakeups: VecDeque<(SocketId, u32)>,
    links: BTreeMap<(HostId, HostId), Link>,
}

/// The random stream of a link, or with `from == to`, of a host.
pub(crate) fn random_stream(seed: u64, from: HostId, to: HostId) -> Pcg64Mcg {
    let pair = ((from.0 as u64) << 32) | to.0 as u64;
    Pcg64Mcg::seed_from_u64(seed ^ (pair + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

impl Wire {
    pub fn wake(&mut self, socket: SocketId, bits: u32) {
        if bits != 0 {
            self.wakeups.push_back((socket, bits));
        }
    }

    pub fn set_link(&mut self, from: HostId, to: HostId, faults: LinkFaults) {
        self.link(from, to).set_faults(faults);
        if faults.cut && from != to {
            self.agenda.cancel_all(
                |event| matches!(event, Event::Arrival { from: a, to: b, .. } if (*a, *b) == (from, to)),
            );
        }
    }

    /// Sends from `flow.local` to `flow.remote`.
    pub fn transmit(&mut self, from: HostId, flow: Flow, payload: Payload) {
        let target = *flow.remote.ip();
        let packet = Packet { flow: flow.reversed(), payload };
        if target.is_loopback() {
            self.carry(from, from, packet);
        } else if let Some(&to) = self.hosts.get(&target) {
            self.carry(from, to, packet);
        } else if is_broadcast(target) {
            for to in 0..self.hosts.len() {
                self.carry(from, HostId(to), packet.clone());
            }
        } else {
            let protocol = match packet.payload {
                Payload::Tcp(_) => libc::IPPROTO_TCP,
                Payload::Udp(_) => libc::IPPROTO_UDP,
                Payload::Unreachable { .. } => return,
            };
            let payload = Payload::Unreachable { protocol, errno: libc::EHOSTUNREACH };
            let event = Event::Arrival { from, to: from, packet: Packet { flow, payload } };
            self.agenda.add(self.now_ns + NEIGHBOUR_TIMEOUT_NS, event);
        }
    }

    fn carry(&mut self, from: HostId, to: HostId, packet: Packet) {
        let now_ns = self.now_ns;
        if from == to {
            self.loopback.push_back((to, packet));
        } else if let Some(due_ns) = self.link(from, to).carry(now_ns) {
            self.agenda.add(due_ns, Event::Arrival { from, to, packet });
        }
    }

    fn link(&mut self, from: HostId, to: HostId) -> &mut Link {
        let seed = self.seed;
        self.links.entry((from, to)).or_insert_with(|| Link::new(random_stream(seed, from, to)))
    }
}
