//! A host's interfaces and settings, as netlink, /proc and /sys show them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;

use elsewhen_random::Stream;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use libc::{EINVAL, ENETUNREACH};

use crate::error::{Error, Result, fail, unsupported};
use crate::socket::SocketId;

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

/// A host's addresses on one network, each with the length of the network's prefix.
pub type Addresses = (Ipv4Net, Option<Ipv6Net>);

/// What the host's name server knows. Names are in lower case, and a host's own comes first.
pub type Names = Vec<(String, IpAddr)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub index: u32,
    pub name: String,
    pub ipv4: Ipv4Net,
    pub ipv6: Option<Ipv6Net>,
    pub mac: [u8; 6],
    pub mtu: u32,
    /// `IFF_*` bits.
    pub flags: u32,
    /// An `ARPHRD_*` value.
    pub hardware: u16,
}

const UP: i32 = libc::IFF_UP | libc::IFF_RUNNING | libc::IFF_LOWER_UP;

impl Interface {
    fn loopback() -> Self {
        Self {
            index: 1,
            name: "lo".into(),
            ipv4: Ipv4Net::new_assert(Ipv4Addr::LOCALHOST, 8),
            ipv6: Some(Ipv6Addr::LOCALHOST.into()),
            mac: [0; 6],
            mtu: 65536,
            flags: (UP | libc::IFF_LOOPBACK) as u32,
            hardware: libc::ARPHRD_LOOPBACK,
        }
    }

    fn ethernet(number: u32, (ipv4, ipv6): Addresses) -> Self {
        let [a, b, c, d] = ipv4.addr().octets();
        Self {
            index: 2 + number,
            name: format!("eth{number}"),
            ipv4,
            ipv6,
            mac: [0x02, 0x42, a, b, c, d],
            mtu: 1500,
            flags: (UP | libc::IFF_BROADCAST | libc::IFF_MULTICAST) as u32,
            hardware: libc::ARPHRD_ETHER,
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.hardware == libc::ARPHRD_LOOPBACK
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpNet> + use<> {
        [self.ipv4.into()].into_iter().chain(self.ipv6.map(IpNet::from))
    }
}

/// The two ends of a conversation, as one of them sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Flow {
    pub local: SocketAddr,
    pub remote: SocketAddr,
}

impl Flow {
    pub fn reversed(self) -> Self {
        Self { local: self.remote, remote: self.local }
    }
}

/// An address as a number to hash.
pub(crate) fn low_bits(ip: IpAddr) -> u32 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits(),
        IpAddr::V6(ip) => ip.to_bits() as u32,
    }
}

pub(crate) struct Host {
    /// `lo` first.
    pub interfaces: Vec<Interface>,
    pub names: Names,
    /// Draws ports, names and sequence numbers, so that no host's choices shift another's.
    pub random: Stream,
    /// Who holds which port: protocol, port, holder.
    pub ports: BTreeSet<(i32, u16, SocketId)>,
    pub connections: BTreeMap<Flow, SocketId>,
    pub netlink_ports: BTreeSet<u32>,
}

impl Host {
    pub fn new(networks: &[Addresses], names: Names, random: Stream) -> Self {
        let ethernets = (0..).zip(networks).map(|(number, &it)| Interface::ethernet(number, it));
        Self {
            interfaces: [Interface::loopback()].into_iter().chain(ethernets).collect(),
            names,
            random,
            ports: BTreeSet::new(),
            connections: BTreeMap::new(),
            netlink_ports: BTreeSet::new(),
        }
    }

    fn addresses(&self) -> impl Iterator<Item = IpNet> {
        self.interfaces.iter().flat_map(Interface::addresses)
    }

    pub fn owns(&self, ip: IpAddr) -> bool {
        ip.is_loopback() || self.addresses().any(|own| own.addr() == ip)
    }

    pub fn is_broadcast(&self, ip: IpAddr) -> bool {
        let mut ethernets = self.interfaces[1..].iter();
        ip == Ipv4Addr::BROADCAST || ethernets.any(|it| ip == it.ipv4.broadcast())
    }

    /// The interface on whose network `ip` lies.
    pub fn interface_to(&self, ip: IpAddr) -> Option<&Interface> {
        match ip == Ipv4Addr::BROADCAST {
            true => self.interfaces.get(1),
            false => self.interfaces.iter().find(|it| it.addresses().any(|own| own.contains(&ip))),
        }
    }

    /// Fills in the wildcards at both ends, or says why there is no way.
    pub fn route(&self, local: SocketAddr, mut remote: SocketAddr) -> Result<Flow> {
        let bound = Some(local.ip()).filter(|&ip| self.owns(ip));
        if bound.is_some_and(|ip| ip.is_ipv4() != remote.is_ipv4()) {
            return fail(ENETUNREACH);
        }
        if remote.ip().is_unspecified() {
            let loopbacks = [Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()];
            remote.set_ip(bound.unwrap_or(loopbacks[usize::from(remote.is_ipv4())]));
        }
        let target = remote.ip();
        if target.is_multicast() {
            return unsupported("IP multicast", ENETUNREACH);
        }
        let mut usual = self.interface_to(target).into_iter().flat_map(Interface::addresses);
        let usual = usual.find(|own| own.addr().is_ipv4() == target.is_ipv4());
        let source = bound.unwrap_or(usual.ok_or(Error::Errno(ENETUNREACH))?.addr());
        if source.is_loopback() && !self.owns(target) {
            return fail(EINVAL);
        }
        Ok(Flow { local: SocketAddr::new(source, local.port()), remote })
    }
}
