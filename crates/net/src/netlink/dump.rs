//! The rows of each dump: a fixed header, then attributes.

use std::net::IpAddr;

use ipnet::IpNet;
use libc::{
    AF_INET, AF_INET6, IFA_ADDRESS, IFA_BROADCAST, IFA_F_PERMANENT, IFA_LABEL, IFA_LOCAL,
    IFLA_ADDRESS, IFLA_BROADCAST, IFLA_IFNAME, IFLA_MTU, IFLA_OPERSTATE, IFLA_TXQLEN,
    RT_SCOPE_HOST, RT_SCOPE_LINK, RT_SCOPE_UNIVERSE, RT_TABLE_MAIN, RTA_DST, RTA_GATEWAY, RTA_OIF,
    RTA_PREFSRC, RTA_TABLE, RTM_GETADDR, RTM_GETLINK, RTM_GETROUTE, RTM_NEWADDR, RTM_NEWLINK,
    RTM_NEWROUTE, RTN_UNICAST, RTPROT_BOOT, RTPROT_KERNEL,
};

use crate::host::Interface;

type Row = Vec<u8>;

/// The message type and the rows that answer a request, if it is one we know.
pub(super) fn table(request: u16, family: i32, all: &[Interface]) -> Option<(u16, Vec<Row>)> {
    let addresses = all.iter().flat_map(|it| it.addresses().map(move |net| (it, net)));
    let is_asked = |net: &IpNet| ![AF_INET, AF_INET6].contains(&family) || family == family_of(net);
    let addresses = addresses.filter(|(_, net)| is_asked(net));
    Some(match request {
        RTM_GETLINK => (RTM_NEWLINK, all.iter().map(link).collect()),
        RTM_GETADDR => (RTM_NEWADDR, addresses.map(address).collect()),
        RTM_GETROUTE => (RTM_NEWROUTE, addresses.flat_map(routes).collect()),
        _ => return None,
    })
}

fn family_of(net: &IpNet) -> i32 {
    if net.addr().is_ipv4() { AF_INET } else { AF_INET6 }
}

fn octets(ip: IpAddr) -> Vec<u8> {
    match ip {
        IpAddr::V4(ip) => ip.octets().into(),
        IpAddr::V6(ip) => ip.octets().into(),
    }
}

fn attribute(row: &mut Row, kind: u16, value: &[u8]) {
    row.extend((4 + value.len() as u16).to_le_bytes());
    row.extend(kind.to_le_bytes());
    row.extend(value);
    row.resize(row.len().next_multiple_of(4), 0);
}

fn label(interface: &Interface) -> Vec<u8> {
    [interface.name.as_bytes(), &[0]].concat()
}

fn link(interface: &Interface) -> Row {
    let loopback = interface.is_loopback();
    let header = [u32::from(interface.hardware) << 16, interface.index, interface.flags, 0];
    let mut row = header.map(u32::to_le_bytes).concat();
    let state = if loopback { libc::IF_OPER_UNKNOWN } else { libc::IF_OPER_UP };
    attribute(&mut row, IFLA_IFNAME, &label(interface));
    attribute(&mut row, IFLA_TXQLEN, &1000_u32.to_le_bytes());
    attribute(&mut row, IFLA_OPERSTATE, &[state as u8]);
    attribute(&mut row, IFLA_MTU, &interface.mtu.to_le_bytes());
    attribute(&mut row, IFLA_ADDRESS, &interface.mac);
    attribute(&mut row, IFLA_BROADCAST, &[if loopback { 0 } else { 0xff }; 6]);
    row
}

fn address((interface, net): (&Interface, IpNet)) -> Row {
    let scope = if interface.is_loopback() { RT_SCOPE_HOST } else { RT_SCOPE_UNIVERSE };
    let mut row = vec![family_of(&net) as u8, net.prefix_len(), IFA_F_PERMANENT as u8, scope];
    row.extend(interface.index.to_le_bytes());
    attribute(&mut row, IFA_ADDRESS, &octets(net.addr()));
    if let IpNet::V4(net) = net {
        attribute(&mut row, IFA_LOCAL, &net.addr().octets());
        if !interface.is_loopback() {
            attribute(&mut row, IFA_BROADCAST, &net.broadcast().octets());
        }
        attribute(&mut row, IFA_LABEL, &label(interface));
    }
    row
}

/// The default route leads to the first address of `eth0`'s network, which forwards nothing.
fn routes((interface, net): (&Interface, IpNet)) -> Vec<Row> {
    let route = |prefix, origin, scope, addresses: &[(u16, IpAddr)]| {
        let family = family_of(&net) as u8;
        let mut row = vec![family, prefix, 0, 0, RT_TABLE_MAIN, origin, scope, RTN_UNICAST];
        row.extend(0_u32.to_le_bytes());
        attribute(&mut row, RTA_TABLE, &u32::from(RT_TABLE_MAIN).to_le_bytes());
        for &(kind, address) in addresses {
            attribute(&mut row, kind, &octets(address));
        }
        attribute(&mut row, RTA_OIF, &interface.index.to_le_bytes());
        row
    };
    let gateway = net.hosts().find(|&ip| ip != net.network()).filter(|_| interface.name == "eth0");
    let default = gateway.map(|ip| route(0, RTPROT_BOOT, RT_SCOPE_UNIVERSE, &[(RTA_GATEWAY, ip)]));
    let subnet = [(RTA_DST, net.network()), (RTA_PREFSRC, net.addr())];
    let direct = route(net.prefix_len(), RTPROT_KERNEL, RT_SCOPE_LINK, &subnet);
    default.into_iter().chain((!interface.is_loopback()).then_some(direct)).collect()
}
