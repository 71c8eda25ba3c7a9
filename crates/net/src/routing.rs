//! A host's routes, and the choice of one for a packet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use ipnet::IpNet;
use libc::{EINVAL, ENETUNREACH};

use crate::error::{Error, Result, fail};
use crate::host::{Flow, Host, HostId, Interface};
use crate::network::Network;

#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub destination: IpNet,
    pub interface: &'a Interface,
    /// The address that packets come from, unless their socket is bound to another.
    pub source: IpAddr,
    /// The first address of the interface's network. It forwards nothing.
    pub gateway: Option<IpAddr>,
}

impl Network {
    /// The main table, in Linux's order.
    pub fn routes(&self, host: HostId) -> impl Iterator<Item = Route<'_>> {
        self.hosts[host.0].routes()
    }
}

impl Host {
    pub fn routes(&self) -> impl Iterator<Item = Route<'_>> {
        let direct = self.interfaces[1..].iter().flat_map(|interface| {
            interface.addresses().map(move |own| Route {
                destination: own.trunc(),
                interface,
                source: own.addr(),
                gateway: None,
            })
        });
        let defaults = direct.clone().filter(|it| it.interface.name == "eth0").map(|route| {
            let network = route.destination;
            let gateway = network.hosts().find(|&ip| ip != network.network());
            Route { destination: IpNet::new_assert(network.addr(), 0).trunc(), gateway, ..route }
        });
        defaults.chain(direct)
    }

    /// `device` is the index of the only interface that may be used.
    pub fn route_to(&self, target: IpAddr, device: Option<u32>) -> Option<Route<'_>> {
        let is_allowed = |interface: &Interface| device.is_none_or(|it| it == interface.index);
        let direct = |interface, source| Route {
            destination: target.into(),
            interface,
            source,
            gateway: None,
        };
        if let Some(owner) = self.interface_with(target) {
            let loopback = &self.interfaces[0];
            let route = direct(loopback, owner.address_like(target)?);
            return (is_allowed(owner) || is_allowed(loopback)).then_some(route);
        }
        if target.is_multicast() || target == Ipv4Addr::BROADCAST {
            let interface = device.map_or(self.interfaces.get(1), |it| self.interface(it))?;
            return Some(direct(interface, interface.address_like(target)?));
        }
        let routes = self.routes().filter(|it| is_allowed(it.interface));
        routes.filter(|it| it.destination.contains(&target)).last()
    }

    /// Fills in the wildcards at both ends, or says why there is no way.
    pub fn route(
        &self,
        local: SocketAddr,
        mut remote: SocketAddr,
        device: Option<u32>,
    ) -> Result<(Flow, Route<'_>)> {
        let ip = local.ip();
        let bound = Some(ip).filter(|_| !ip.is_unspecified() && !self.is_group(ip));
        if bound.is_some_and(|ip| !self.owns(ip) || ip.is_ipv4() != remote.is_ipv4()) {
            return fail(ENETUNREACH);
        }
        if remote.ip().is_unspecified() {
            let loopbacks = [Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()];
            remote.set_ip(bound.unwrap_or(loopbacks[usize::from(remote.is_ipv4())]));
        }
        // What is meant for many leaves by the interface that has the source address.
        let home = bound.filter(|_| self.is_group(remote.ip()));
        let home = home.and_then(|ip| self.interface_with(ip)).map(|it| it.index);
        let route = self.route_to(remote.ip(), device.or(home));
        let route = route.or_else(|| self.route_to(remote.ip(), device));
        let route = route.ok_or(Error::Errno(ENETUNREACH))?;
        let source = bound.unwrap_or(route.source);
        if source.is_loopback() && !route.interface.is_loopback() {
            return fail(EINVAL);
        }
        Ok((Flow { local: SocketAddr::new(source, local.port()), remote }, route))
    }
}

impl Route<'_> {
    /// Nothing leaves the cluster. A sender learns so at once, and need not wait for a timeout.
    pub(crate) fn check_passable(&self) -> Result<()> {
        if self.destination.prefix_len() == 0 { fail(ENETUNREACH) } else { Ok(()) }
    }
}
