//! The rows of each dump: a fixed header, then attributes.

use std::net::Ipv4Addr;

use libc::{
    AF_INET, AF_INET6, IFA_ADDRESS, IFA_BROADCAST, IFA_F_PERMANENT, IFA_LABEL, IFA_LOCAL,
    IFLA_ADDRESS, IFLA_BROADCAST, IFLA_IFNAME, IFLA_MTU, IFLA_OPERSTATE, IFLA_TXQLEN,
    RT_SCOPE_HOST, RT_SCOPE_LINK, RT_SCOPE_UNIVERSE, RT_TABLE_MAIN, RTA_DST, RTA_GATEWAY, RTA_OIF,
    RTA_PREFSRC, RTA_TABLE, RTM_GETADDR, RTM_GETLINK, RTM_GETROUTE, RTM_NEWADDR, RTM_NEWLINK,
    RTM_NEWROUTE, RTN_UNICAST, RTPROT_BOOT, RTPROT_KERNEL,
};

use crate::host::{GATEWAY, Interface, SUBNET, SUBNET_BROADCAST, interfaces};

type Row = Vec<u8>;

/// The message type and the rows that answer a request, if it is one we know.
pub(super) fn table(request: u16, family: i32, host: Ipv4Addr) -> Option<(u16, Vec<Row>)> {
    let [lo, eth0] = interfaces(host);
    let (kind, rows) = match request {
        RTM_GETLINK => return Some((RTM_NEWLINK, vec![link(&lo), link(&eth0)])),
        RTM_GETADDR => (RTM_NEWADDR, vec![address(&lo), address(&eth0)]),
        RTM_GETROUTE => (RTM_NEWROUTE, routes(&eth0)),
        _ => return None,
    };
    Some((kind, if family == AF_INET6 { Vec::new() } else { rows }))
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
    let loopback = interface.address.is_loopback();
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

fn address(interface: &Interface) -> Row {
    let loopback = interface.address.is_loopback();
    let scope = if loopback { RT_SCOPE_HOST } else { RT_SCOPE_UNIVERSE };
    let mut row = vec![AF_INET as u8, interface.prefix, IFA_F_PERMANENT as u8, scope];
    row.extend(interface.index.to_le_bytes());
    attribute(&mut row, IFA_ADDRESS, &interface.address.octets());
    attribute(&mut row, IFA_LOCAL, &interface.address.octets());
    if !loopback {
        attribute(&mut row, IFA_BROADCAST, &SUBNET_BROADCAST.octets());
    }
    attribute(&mut row, IFA_LABEL, &label(interface));
    row
}

fn routes(eth0: &Interface) -> Vec<Row> {
    let route = |prefix, origin, scope, addresses: &[(u16, Ipv4Addr)]| {
        let mut row = vec![AF_INET as u8, prefix, 0, 0, RT_TABLE_MAIN, origin, scope, RTN_UNICAST];
        row.extend(0_u32.to_le_bytes());
        attribute(&mut row, RTA_TABLE, &u32::from(RT_TABLE_MAIN).to_le_bytes());
        for (kind, address) in addresses {
            attribute(&mut row, *kind, &address.octets());
        }
        attribute(&mut row, RTA_OIF, &eth0.index.to_le_bytes());
        row
    };
    let subnet = [(RTA_DST, SUBNET), (RTA_PREFSRC, eth0.address)];
    vec![
        route(0, RTPROT_BOOT, RT_SCOPE_UNIVERSE, &[(RTA_GATEWAY, GATEWAY)]),
        route(eth0.prefix, RTPROT_KERNEL, RT_SCOPE_LINK, &subnet),
    ]
}
