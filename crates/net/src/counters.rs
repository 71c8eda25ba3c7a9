//! What a host counts of its traffic, for monitors to read.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use crate::host::{HostId, Interface};
use crate::network::Network;
use crate::wire::{Packet, Payload};

/// What went one way. Bytes include headers.
#[derive(Clone, Copy, Default)]
pub struct Volume {
    pub packets: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub received: Volume,
    pub sent: Volume,
}

/// How many packets of each protocol went one way.
#[derive(Clone, Copy, Default)]
pub struct Packets {
    pub tcp: u64,
    pub udp: u64,
    pub icmp: u64,
}

/// A power cut sets all of these back to zero.
#[derive(Default)]
pub struct Counters {
    pub received: Packets,
    pub sent: Packets,
    pub active_opens: u64,
    pub passive_opens: u64,
    pub failed_opens: u64,
    pub reset_connections: u64,
    pub resets_sent: u64,
    pub segments_resent: u64,
    pub listen_overflows: u64,
    pub datagrams_to_no_port: u64,
    pub datagrams_dropped: u64,
    /// By the address of the other host. What stays on this one is under 127.0.0.1.
    by_peer: BTreeMap<IpAddr, Traffic>,
}

impl Counters {
    /// A `peer` of `None` is the host itself.
    pub(crate) fn note_sent(&mut self, peer: Option<IpAddr>, packet: &Packet) {
        if matches!(&packet.payload, Payload::Tcp(segment) if segment.is_reset()) {
            self.resets_sent += 1;
        }
        self.sent.add(packet);
        self.traffic_with(peer).sent.add(packet);
    }

    pub(crate) fn note_received(&mut self, peer: Option<IpAddr>, packet: &Packet) {
        self.received.add(packet);
        self.traffic_with(peer).received.add(packet);
    }

    fn traffic_with(&mut self, peer: Option<IpAddr>) -> &mut Traffic {
        self.by_peer.entry(peer.unwrap_or(Ipv4Addr::LOCALHOST.into())).or_default()
    }
}

impl Volume {
    fn add(&mut self, packet: &Packet) {
        self.packets += packet.frame_count() as u64;
        self.bytes += packet.wire_bytes();
    }
}

impl Packets {
    fn add(&mut self, packet: &Packet) {
        match packet.payload {
            Payload::Tcp(_) => self.tcp += packet.frame_count() as u64,
            Payload::Udp(..) => self.udp += 1,
            Payload::Icmp(..) | Payload::Unreachable { .. } => self.icmp += 1,
        }
    }
}

/// Another host that this one has heard from.
pub struct Neighbour<'a> {
    pub ip: IpAddr,
    pub mac: [u8; 6],
    pub interface: &'a Interface,
}

impl Network {
    pub fn counters(&self, host: HostId) -> &Counters {
        &self.wire.counters[host.0]
    }

    pub fn traffic(&self, host: HostId, interface: &Interface) -> Traffic {
        let mut total = Traffic::default();
        let peers = self.counters(host).by_peer.iter();
        for (_, part) in peers.filter(|(ip, _)| interface.reaches(**ip)) {
            for (sum, part) in [(&mut total.received, part.received), (&mut total.sent, part.sent)]
            {
                sum.packets += part.packets;
                sum.bytes += part.bytes;
            }
        }
        total
    }

    pub fn neighbours(&self, host: HostId) -> impl Iterator<Item = Neighbour<'_>> {
        let heard = self.counters(host).by_peer.iter().filter(|(_, it)| it.received.packets > 0);
        heard.filter_map(move |(&ip, _)| {
            let mac = self.hosts[self.wire.hosts.get(&ip)?.0].interface_with(ip)?.mac;
            Some(Neighbour { ip, mac, interface: self.hosts[host.0].interface_to(ip)? })
        })
    }
}
