//! Multicast groups: who has joined which, on which interface, and from whom they want to hear.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use libc::*;

use crate::address::Address;
use crate::error::{Error, Result, fail};
use crate::host::{Flow, Host, HostId, Interface};
use crate::network::Network;
use crate::options::field;
use crate::settings::{MEMBERSHIPS_MAX, SOURCES_MAX};
use crate::socket::{Family, Role, SocketId};

const ALL_HOSTS: Ipv4Addr = Ipv4Addr::new(224, 0, 0, 1);
const ALL_NODES: Ipv6Addr = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 0, 0, 1);
/// Linux bounds a socket's IPv6 groups only by the memory that they take.
const IPV6_MEMBERSHIPS_MAX: usize = 340;

/// By group, and by the index of the interface.
#[derive(Default)]
pub(super) struct Memberships(BTreeMap<(IpAddr, u32), Filter>);

#[derive(Default)]
struct Filter {
    /// Whether `sources` are the only ones to hear, and not the ones to block.
    includes: bool,
    sources: BTreeSet<IpAddr>,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Join,
    Leave,
    /// Adds a source to a filter, or takes one from it.
    Source {
        ip: IpAddr,
        includes: bool,
        adds: bool,
    },
}

struct Request {
    change: Change,
    group: IpAddr,
    /// The interface is named by its index, or else by its address, or not at all.
    index: u32,
    address: Ipv4Addr,
}

impl Request {
    fn decode(level: i32, name: i32, value: &[u8]) -> Result<Self> {
        let ipv4 = |offset| field::<4>(value, offset).map(Ipv4Addr::from);
        let number = |offset| field(value, offset).map(u32::from_le_bytes);
        let stored = |offset| {
            let address = Address::decode(&field::<128>(value, offset)?).ok();
            let ip = address.and_then(|it| it.inet()).map(|it| it.ip());
            ip.filter(|ip| ip.is_ipv4() == (level == SOL_IP)).ok_or(Error::Errno(EADDRNOTAVAIL))
        };
        let change = |source: Result<IpAddr>| {
            let (includes, adds) = match name {
                IP_ADD_MEMBERSHIP | IPV6_ADD_MEMBERSHIP | MCAST_JOIN_GROUP => {
                    return Ok(Change::Join);
                }
                IP_ADD_SOURCE_MEMBERSHIP | MCAST_JOIN_SOURCE_GROUP => (true, true),
                IP_DROP_SOURCE_MEMBERSHIP | MCAST_LEAVE_SOURCE_GROUP => (true, false),
                IP_BLOCK_SOURCE | MCAST_BLOCK_SOURCE => (false, true),
                IP_UNBLOCK_SOURCE | MCAST_UNBLOCK_SOURCE => (false, false),
                _ => return Ok(Change::Leave),
            };
            source.map(|ip| Change::Source { ip, includes, adds })
        };
        let none = Ipv4Addr::UNSPECIFIED;
        let (group, index, address, source) = match (level, name) {
            (_, MCAST_JOIN_GROUP..=MCAST_LEAVE_SOURCE_GROUP) => {
                (stored(8)?, number(0)?, none, stored(136))
            }
            (SOL_IPV6, _) => (field::<16>(value, 0)?.into(), number(16)?, none, fail(EINVAL)),
            (_, IP_ADD_MEMBERSHIP | IP_DROP_MEMBERSHIP) => {
                (ipv4(0)?.into(), number(8).unwrap_or(0), ipv4(4)?, fail(EINVAL))
            }
            _ => (ipv4(0)?.into(), 0, ipv4(4)?, ipv4(8).map(IpAddr::from)),
        };
        let request = Self { change: change(source)?, group, index, address };
        if group.is_multicast() { Ok(request) } else { fail(EINVAL) }
    }

    fn interface<'a>(&self, host: &'a Host) -> Option<&'a Interface> {
        match self.index {
            0 if self.address.is_unspecified() => host.interfaces.get(1),
            0 => host.interface_with(self.address.into()),
            index => host.interface(index),
        }
    }
}

impl Memberships {
    fn apply(&mut self, change: Change, key: (IpAddr, u32)) -> Result<()> {
        let is_member = self.0.contains_key(&key);
        let (ip, includes, adds) = match change {
            Change::Join if is_member => return fail(EADDRINUSE),
            Change::Join => return self.join(key),
            Change::Leave => {
                return self.0.remove(&key).map(drop).ok_or(Error::Errno(EADDRNOTAVAIL));
            }
            Change::Source { ip, includes, adds } => (ip, includes, adds),
        };
        if includes && adds && !is_member {
            self.join(key)?;
        }
        let filter =
            self.0.get_mut(&key).filter(|it| it.sources.is_empty() || it.includes == includes);
        let filter = filter.ok_or(Error::Errno(EINVAL))?;
        if adds && filter.sources.len() == SOURCES_MAX {
            return fail(ENOBUFS);
        }
        if !if adds { filter.sources.insert(ip) } else { filter.sources.remove(&ip) } {
            return fail(EADDRNOTAVAIL);
        }
        filter.includes = includes;
        if includes && filter.sources.is_empty() {
            self.0.remove(&key);
        }
        Ok(())
    }

    fn join(&mut self, key: (IpAddr, u32)) -> Result<()> {
        let count = self.0.keys().filter(|it| it.0.is_ipv4() == key.0.is_ipv4()).count();
        if count >= if key.0.is_ipv4() { MEMBERSHIPS_MAX } else { IPV6_MEMBERSHIPS_MAX } {
            return fail(ENOBUFS);
        }
        self.0.insert(key, Filter::default());
        Ok(())
    }
}

impl Network {
    pub(crate) fn change_membership(
        &mut self,
        id: SocketId,
        level: i32,
        name: i32,
        value: &[u8],
    ) -> Result<()> {
        if self.sockets[id].common.family == Family::Tcp {
            return fail(EPROTO);
        }
        let request = Request::decode(level, name, value)?;
        let (common, datagrams) = self.sockets.datagrams(id);
        let (host, memberships) = (&mut self.hosts[common.host.0], &mut datagrams.memberships);
        // To leave, a socket need not say on which interface it joined.
        let is_vague = request.index == 0 && request.address.is_unspecified();
        let joined = memberships.0.keys().find(|key| key.0 == request.group).map(|key| key.1);
        let joined = joined.filter(|_| is_vague && request.change == Change::Leave);
        let index = joined.or(request.interface(host).map(|it| it.index));
        memberships.apply(request.change, (request.group, index.ok_or(Error::Errno(ENODEV))?))?;
        host.group_members.insert(id);
        Ok(())
    }

    /// The groups that the host has joined on an interface, each with its number of users.
    pub fn groups(&self, host: HostId, interface: &Interface) -> BTreeMap<IpAddr, usize> {
        let mut groups = BTreeMap::from([(ALL_HOSTS.into(), 1)]);
        groups.extend(interface.ipv6.map(|_| (ALL_NODES.into(), 1)));
        let members = self.hosts[host.0].group_members.iter();
        let keys = members.filter_map(|&id| self.memberships(id)).flat_map(|it| it.0.keys());
        for (group, _) in keys.filter(|key| key.1 == interface.index) {
            *groups.entry(*group).or_default() += 1;
        }
        groups
    }

    pub(super) fn has_joined(&self, host: HostId, flow: Flow) -> bool {
        let group = flow.local.ip();
        let mut members = self.hosts[host.0].group_members.iter();
        group == ALL_HOSTS
            || group == ALL_NODES
            || members.any(|&id| self.filter_passes(id, flow) == Some(true))
    }

    /// Unless it asks otherwise, a socket also hears the groups that others on its host joined.
    pub(super) fn wants(&self, id: SocketId, flow: Flow) -> bool {
        let options = &self.sockets[id].common.options;
        let hears_all =
            options.for_ip(flow.local.is_ipv4(), IP_MULTICAST_ALL, IPV6_MULTICAST_ALL) != 0;
        !flow.local.ip().is_multicast() || self.filter_passes(id, flow).unwrap_or(hears_all)
    }

    /// `None` unless the socket has joined the packet's group where the packet came in.
    fn filter_passes(&self, id: SocketId, flow: Flow) -> Option<bool> {
        let interface = self.hosts[self.sockets[id].common.host.0].interface_of(flow)?;
        let filter = self.memberships(id)?.0.get(&(flow.local.ip(), interface.index))?;
        Some(filter.sources.contains(&flow.remote.ip()) == filter.includes)
    }

    fn memberships(&self, id: SocketId) -> Option<&Memberships> {
        match &self.sockets[id].role {
            Role::Datagram(datagrams) => Some(&datagrams.memberships),
            _ => None,
        }
    }
}
