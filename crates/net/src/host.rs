//! A host's interfaces and settings, as netlink, /proc and /sys show them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::RangeInclusive;

use libc::{EINVAL, ENETUNREACH};
use rand_pcg::Pcg64Mcg;

use crate::error::{Result, fail, unsupported};
use crate::socket::SocketId;

pub const SUBNET: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 0);
pub const SUBNET_PREFIX: u8 = 16;
pub const SUBNET_BROADCAST: Ipv4Addr = Ipv4Addr::new(10, 0, 255, 255);
/// Where the default route points. It forwards nothing.
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
/// `net.core.somaxconn`.
pub const SOMAXCONN: usize = 4096;
/// `net.ipv4.ip_local_port_range`.
pub const EPHEMERAL_PORTS: RangeInclusive<u16> = 32768..=60999;
/// `net.core.{rmem,wmem}_{default,max}`.
pub const BUFFER_BYTES: usize = 212_992;
/// `net.unix.max_dgram_qlen`.
pub const UNIX_DATAGRAMS_MAX: usize = 10;

/// Hosts are numbered from 0 in the order they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostId(pub(crate) usize);

impl HostId {
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interface {
    pub index: u32,
    pub name: &'static str,
    pub address: Ipv4Addr,
    pub prefix: u8,
    pub mac: [u8; 6],
    pub mtu: u32,
    /// `IFF_*` bits.
    pub flags: u32,
    /// An `ARPHRD_*` value.
    pub hardware: u16,
}

/// `lo` and `eth0` of the host that has this address.
pub fn interfaces(address: Ipv4Addr) -> [Interface; 2] {
    let up = libc::IFF_UP | libc::IFF_RUNNING | libc::IFF_LOWER_UP;
    let [a, b, c, d] = address.octets();
    let lo = Interface {
        index: 1,
        name: "lo",
        address: Ipv4Addr::LOCALHOST,
        prefix: 8,
        mac: [0; 6],
        mtu: 65536,
        flags: (up | libc::IFF_LOOPBACK) as u32,
        hardware: libc::ARPHRD_LOOPBACK,
    };
    let eth0 = Interface {
        index: 2,
        name: "eth0",
        address,
        prefix: SUBNET_PREFIX,
        mac: [0x02, 0x42, a, b, c, d],
        mtu: 1500,
        flags: (up | libc::IFF_BROADCAST | libc::IFF_MULTICAST) as u32,
        hardware: libc::ARPHRD_ETHER,
    };
    [lo, eth0]
}

pub(crate) fn in_subnet(ip: Ipv4Addr) -> bool {
    (ip.to_bits() ^ SUBNET.to_bits()).leading_zeros() >= u32::from(SUBNET_PREFIX)
}

pub(crate) fn is_broadcast(ip: Ipv4Addr) -> bool {
    ip.is_broadcast() || ip == SUBNET_BROADCAST
}

/// The two ends of a conversation, as one of them sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Flow {
    pub local: SocketAddrV4,
    pub remote: SocketAddrV4,
}

impl Flow {
    pub fn reversed(self) -> Self {
        Self { local: self.remote, remote: self.local }
    }
}

pub(crate) struct Host {
    pub address: Ipv4Addr,
    /// Draws ports, names and sequence numbers, so that no host's choices shift another's.
    pub random: Pcg64Mcg,
    /// Who holds which port: protocol, port, holder.
    pub ports: BTreeSet<(i32, u16, SocketId)>,
    pub connections: BTreeMap<Flow, SocketId>,
    pub netlink_ports: BTreeSet<u32>,
}

impl Host {
    pub fn new(address: Ipv4Addr, random: Pcg64Mcg) -> Self {
        Self {
            address,
            random,
            ports: BTreeSet::new(),
            connections: BTreeMap::new(),
            netlink_ports: BTreeSet::new(),
        }
    }

    pub fn owns(&self, ip: Ipv4Addr) -> bool {
        ip.is_loopback() || ip == self.address
    }

    /// Fills in the wildcards at both ends, or says why there is no way.
    pub fn route(&self, mut local: SocketAddrV4, mut remote: SocketAddrV4) -> Result<Flow> {
        let bound = Some(*local.ip()).filter(|&ip| self.owns(ip));
        if remote.ip().is_unspecified() {
            remote.set_ip(bound.unwrap_or(Ipv4Addr::LOCALHOST));
        }
        let target = *remote.ip();
        if target.is_multicast() {
            return unsupported("IP multicast", ENETUNREACH);
        }
        if !(target.is_loopback() || in_subnet(target) || is_broadcast(target)) {
            return fail(ENETUNREACH);
        }
        let usual = if target.is_loopback() { Ipv4Addr::LOCALHOST } else { self.address };
        local.set_ip(bound.unwrap_or(usual));
        if local.ip().is_loopback() && !self.owns(target) {
            return fail(EINVAL);
        }
        Ok(Flow { local, remote })
    }
}
