//! ICMP: echoes, the errors that come back for datagrams, and the sockets that see them.
//!
//! A ping socket holds its echo identifier as a port, and a raw socket holds its protocol number.

use std::net::{IpAddr, SocketAddr};

use etherparse::checksum::Sum16BitWords;
use libc::{
    ECONNREFUSED, EINVAL, IPPROTO_ICMP, IPPROTO_ICMPV6, IPPROTO_RAW, IPPROTO_UDP,
    SO_EE_ORIGIN_ICMP, SO_EE_ORIGIN_ICMP6,
};

use super::{Draft, Header};
use crate::capture;
use crate::error::{Result, fail};
use crate::error_queue::Report;
use crate::host::{Flow, HostId};
use crate::network::Network;
use crate::poll::ERR;
use crate::settings::HOPS;
use crate::socket::{Family, Role, SocketId};
use crate::wire::{Packet, Payload};

const HEADER_BYTES: usize = 8;
/// How much of a datagram's data an error quotes.
const QUOTED_BYTES_MAX: usize = 520;

/// The numbers in which ICMP and ICMPv6 differ.
struct Version {
    protocol: i32,
    origin: u8,
    echo_request: u8,
    echo_reply: u8,
    unreachable: u8,
    no_host: u8,
    no_port: u8,
}

impl Version {
    fn of(flow: Flow) -> Self {
        match flow.remote {
            SocketAddr::V4(_) => Self {
                protocol: IPPROTO_ICMP,
                origin: SO_EE_ORIGIN_ICMP,
                echo_request: 8,
                echo_reply: 0,
                unreachable: 3,
                no_host: 1,
                no_port: 3,
            },
            SocketAddr::V6(_) => Self {
                protocol: IPPROTO_ICMPV6,
                origin: SO_EE_ORIGIN_ICMP6,
                echo_request: 128,
                echo_reply: 129,
                unreachable: 1,
                no_host: 3,
                no_port: 4,
            },
        }
    }
}

/// This is zero for a message that holds its right checksum.
fn checksum(flow: Flow, message: &[u8]) -> [u8; 2] {
    let mut sum = Sum16BitWords::new();
    if let (IpAddr::V6(local), IpAddr::V6(remote)) = (flow.local.ip(), flow.remote.ip()) {
        sum = sum.add_16bytes(local.octets()).add_16bytes(remote.octets());
        sum = sum.add_4bytes((message.len() as u32).to_be_bytes());
        sum = sum.add_4bytes(IPPROTO_ICMPV6.to_be_bytes());
    }
    sum.add_slice(message).ones_complement().to_ne_bytes()
}

fn seal(flow: Flow, message: &mut [u8]) {
    message[2..4].fill(0);
    let sum = checksum(flow, message);
    message[2..4].copy_from_slice(&sum);
}

fn without_ports(Flow { local, remote }: Flow) -> Flow {
    Flow { local: SocketAddr::new(local.ip(), 0), remote: SocketAddr::new(remote.ip(), 0) }
}

impl Network {
    pub(super) fn icmp_send(&mut self, id: SocketId, mut draft: Draft) -> Result<()> {
        let (mut message, version) = (std::mem::take(&mut draft.bytes), Version::of(draft.flow));
        if self.sockets[id].common.family == Family::Ping {
            if message.len() < HEADER_BYTES || message[..2] != [version.echo_request, 0] {
                return fail(EINVAL);
            }
            message[4..6].copy_from_slice(&draft.flow.local.port().to_be_bytes());
            seal(draft.flow, &mut message);
        } else if draft.flow.remote.is_ipv6() {
            if message.len() < 4 {
                return fail(EINVAL);
            }
            seal(draft.flow, &mut message);
        }
        draft.flow = without_ports(draft.flow);
        self.launch(id, &draft, Payload::Icmp(draft.header, message));
        Ok(())
    }

    pub(crate) fn icmp_arrive(&mut self, host: HostId, flow: Flow, header: Header, bytes: Vec<u8>) {
        if bytes.len() < HEADER_BYTES {
            return;
        }
        self.show_to_raw_sockets(host, flow, header, &bytes);
        let version = Version::of(flow);
        if checksum(flow, &bytes) != [0; 2] {
            return;
        }
        if bytes[0] == version.echo_request {
            self.answer_echo(host, flow, header, bytes);
        } else if bytes[0] == version.echo_reply
            && let Some(id) = self.ping_socket(host, flow, &bytes)
        {
            self.enqueue(id, flow, header, bytes);
        }
    }

    /// By default, Linux answers an echo for many hosts only over IPv6.
    fn answer_echo(&mut self, host: HostId, mut flow: Flow, header: Header, mut bytes: Vec<u8>) {
        if self.hosts[host.0].is_group(flow.local.ip()) {
            let route = self.hosts[host.0].route_to(flow.remote.ip(), None);
            let Some(route) = route.filter(|_| flow.remote.is_ipv6()) else { return };
            flow.local.set_ip(route.source);
        }
        bytes[0] = Version::of(flow).echo_reply;
        seal(flow, &mut bytes);
        self.wire.transmit(host, flow, Payload::Icmp(Header { hops: HOPS, ..header }, bytes));
    }

    fn ping_socket(&self, host: HostId, flow: Flow, message: &[u8]) -> Option<SocketId> {
        let identifier = u16::from_be_bytes(*message.get(4..)?.first_chunk()?);
        let mut holders = self.port_holders(host, Version::of(flow).protocol, identifier);
        holders.find(|it| it.common.takes(&self.hosts[host.0], flow)).map(|it| it.common.id)
    }

    fn raw_sockets(&self, host: HostId, flow: Flow) -> Vec<SocketId> {
        let holders = self.port_holders(host, IPPROTO_RAW, Version::of(flow).protocol as u16);
        let chosen = holders.filter(|socket| {
            let Role::Datagram(datagrams) = &socket.role else { return false };
            datagrams.peer.is_none_or(|peer| peer.ip() == flow.remote.ip())
                && socket.common.takes(&self.hosts[host.0], flow)
        });
        chosen.map(|socket| socket.common.id).collect()
    }

    /// Over IPv4 they also get the IP header.
    fn show_to_raw_sockets(&mut self, host: HostId, flow: Flow, header: Header, message: &[u8]) {
        for id in self.raw_sockets(host, flow) {
            let filter = &self.sockets[id].common.options.icmp_filter;
            if filter[usize::from(message[0] / 8)] >> (message[0] % 8) & 1 == 0 {
                let bytes = match flow.remote {
                    SocketAddr::V4(_) => capture::icmp(flow, header, message),
                    SocketAddr::V6(_) => message.to_vec(),
                };
                self.enqueue(id, flow, header, bytes);
            }
        }
    }

    /// Tells the sender of `original` that it did not get there. `flow` is as the sender saw it.
    pub(crate) fn datagram_unreachable(
        &mut self,
        host: HostId,
        flow: Flow,
        errno: i32,
        original: Payload,
    ) {
        let version = Version::of(flow);
        let (senders, data) = match &original {
            Payload::Udp(_, data) => {
                (self.port_receiver(host, IPPROTO_UDP, flow).into_iter().collect(), data)
            }
            Payload::Icmp(_, data) => match self.ping_socket(host, flow, data) {
                Some(id) => (vec![id], data),
                None => (self.raw_sockets(host, flow), data),
            },
            _ => return,
        };
        // A host that finds no neighbour reports that to itself.
        let (code, offender) = match errno {
            ECONNREFUSED => (version.no_port, flow.remote),
            _ => (version.no_host, flow.local),
        };
        let back = without_ports(Flow { local: flow.local, remote: offender });
        for id in senders {
            let (common, datagrams) = self.sockets.datagrams(id);
            if common.options.receive_errors {
                common.errors.push(Report {
                    errno,
                    origin: version.origin,
                    icmp_type: version.unreachable,
                    code,
                    offender: Some(common.address_of(back.remote)),
                    destination: Some(common.address_of(flow.remote)),
                    quoted: data[..data.len().min(QUOTED_BYTES_MAX)].to_vec(),
                    ..Report::default()
                });
            }
            if common.options.receive_errors || datagrams.peer.is_some() && errno == ECONNREFUSED {
                common.error = Some(errno);
                self.wire.wake(id, ERR);
            }
        }
        if !self.raw_sockets(host, back).is_empty() {
            let mut message = vec![version.unreachable, code, 0, 0, 0, 0, 0, 0];
            let quoted = capture::encode(&Packet { flow: flow.reversed(), payload: original });
            message.extend(quoted.into_iter().flatten().take(28 + QUOTED_BYTES_MAX));
            seal(back, &mut message);
            self.show_to_raw_sockets(host, back, Header { hops: HOPS, class: 0 }, &message);
        }
    }
}
