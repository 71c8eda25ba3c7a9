//! Interfaces, and the routes, neighbours and multicast groups on them.

use std::net::{IpAddr, Ipv4Addr};

use elsewhen_net::Route;
use elsewhen_net::counters::Traffic;
use elsewhen_net::host::Interface;
use ipnet::IpNet;

use super::{View, table, words};

type Attribute = fn(&Interface, Traffic) -> String;

const ZERO: Attribute = |_, _| "0".into();

/// The files in an interface's folder in /sys. A fault loses packets between interfaces, not in one.
pub const ATTRIBUTES: &[(&str, Attribute)] = &[
    ("addr_len", |it, _| it.mac.len().to_string()),
    ("address", |it, _| mac(it.mac)),
    ("broadcast", |it, _| mac(it.broadcast_mac())),
    ("carrier", |_, _| "1".into()),
    ("dormant", ZERO),
    ("duplex", |_, _| "full".into()),
    ("flags", |it, _| {
        format!("{:#x}", it.flags & !(libc::IFF_RUNNING | libc::IFF_LOWER_UP) as u32)
    }),
    ("ifindex", |it, _| it.index.to_string()),
    ("iflink", |it, _| it.index.to_string()),
    ("mtu", |it, _| it.mtu.to_string()),
    ("operstate", |it, _| if it.is_loopback() { "unknown" } else { "up" }.into()),
    ("speed", |_, _| Interface::MEGABITS_PER_SECOND.to_string()),
    ("tx_queue_len", |_, _| Interface::QUEUE_LENGTH.to_string()),
    ("type", |it, _| it.hardware.to_string()),
    ("uevent", |it, _| format!("INTERFACE={}\nIFINDEX={}", it.name, it.index)),
    ("statistics/collisions", ZERO),
    ("statistics/rx_bytes", |_, it| it.received.bytes.to_string()),
    ("statistics/rx_dropped", ZERO),
    ("statistics/rx_errors", ZERO),
    ("statistics/rx_packets", |_, it| it.received.packets.to_string()),
    ("statistics/tx_bytes", |_, it| it.sent.bytes.to_string()),
    ("statistics/tx_dropped", ZERO),
    ("statistics/tx_errors", ZERO),
    ("statistics/tx_packets", |_, it| it.sent.packets.to_string()),
];

fn mac(bytes: [u8; 6]) -> String {
    bytes.map(|byte| format!("{byte:02x}")).join(":")
}

pub fn traffic(View { network, host, .. }: View) -> String {
    let heading = "Inter-|   Receive                                                |  Transmit\n \
        face |bytes    packets errs drop fifo frame compressed multicast\
        |bytes    packets errs drop fifo colls carrier compressed";
    let rows = network.interfaces(host).iter().map(|interface| {
        let Traffic { received, sent } = network.traffic(host, interface);
        format!(
            "{:>6}: {:7} {:7}    0    0    0     0          0         0 \
             {:8} {:7}    0    0    0     0       0          0",
            interface.name, received.bytes, received.packets, sent.bytes, sent.packets
        )
    });
    table(heading, 0, rows)
}

pub fn ipv6_addresses(view: View) -> String {
    let lines = view.network.interfaces(view.host).iter().filter_map(|it| {
        let (bits, prefix) = (it.ipv6?.addr().to_bits(), it.ipv6?.prefix_len());
        let scope = if it.is_loopback() { 0x10 } else { 0 };
        Some(format!("{bits:032x} {:02x} {prefix:02x} {scope:02x} 80 {:>8}\n", it.index, it.name))
    });
    lines.collect()
}

fn flags(route: &Route) -> u16 {
    libc::RTF_UP | if route.gateway.is_some() { libc::RTF_GATEWAY } else { 0 }
}

pub fn ipv4_routes(view: View) -> String {
    let heading =
        "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT";
    let rows = view.network.routes(view.host).filter(|it| it.source.is_ipv4()).map(|route| {
        let gateway = route.gateway.unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        let [destination, gateway, mask] =
            [route.destination.addr(), gateway, route.destination.netmask()].map(words);
        let (name, flags) = (&route.interface.name, flags(&route));
        format!("{name}\t{destination}\t{gateway}\t{flags:04X}\t0\t0\t0\t{mask}\t0\t0\t0")
    });
    table(heading, 127, rows)
}

pub fn ipv6_routes(view: View) -> String {
    let lines = view.network.routes(view.host).filter_map(|route| {
        let IpNet::V6(destination) = route.destination else { return None };
        let (gateway, metric) = match route.gateway {
            Some(IpAddr::V6(ip)) => (ip.to_bits(), 1024),
            _ => (0, 256),
        };
        Some(format!(
            "{:032x} {:02x} {:032x} 00 {gateway:032x} {metric:08x} 00000001 00000000 {:08x} {:>8}\n",
            destination.addr().to_bits(),
            destination.prefix_len(),
            0,
            flags(&route),
            route.interface.name
        ))
    });
    lines.collect()
}

pub fn neighbours(view: View) -> String {
    let heading = "IP address       HW type     Flags       HW address            Mask     Device";
    let rows = view.network.neighbours(view.host).filter(|it| it.ip.is_ipv4()).map(|it| {
        let (mac, name) = (mac(it.mac), &it.interface.name);
        format!("{:<16} 0x1         0x2         {mac}     *        {name}", it.ip)
    });
    table(heading, 0, rows)
}

pub fn ipv4_groups(View { network, host, .. }: View) -> String {
    let rows = network.interfaces(host).iter().flat_map(|interface| {
        let mut groups = network.groups(host, interface);
        groups.retain(|group, _| group.is_ipv4());
        let first =
            format!("{}\t{:<10}: {:5}      V3", interface.index, interface.name, groups.len());
        let row = |(group, users)| format!("\t\t\t\t{} {users:5} 0:00000000\t\t0", words(group));
        [first].into_iter().chain(groups.into_iter().rev().map(row))
    });
    table("Idx\tDevice    : Count Querier\tGroup    Users Timer\tReporter", 0, rows)
}

pub fn ipv6_groups(View { network, host, .. }: View) -> String {
    let lines = network.interfaces(host).iter().flat_map(|interface| {
        network.groups(host, interface).into_iter().filter_map(|(group, users)| {
            let IpAddr::V6(group) = group else { return None };
            let (index, name, bits) = (interface.index, &interface.name, group.to_bits());
            Some(format!("{index:<4} {name:<15} {bits:032x} {users:5} 00000004 0\n"))
        })
    });
    lines.collect()
}

/// The Ethernet addresses that the groups map to.
pub fn group_macs(View { network, host, .. }: View) -> String {
    let lines = network.interfaces(host)[1..].iter().flat_map(|interface| {
        network.groups(host, interface).into_keys().map(|group| {
            let mac = match group {
                IpAddr::V4(ip) => 0x0100_5e00_0000 | u64::from(ip.to_bits() & 0x7f_ffff),
                IpAddr::V6(ip) => 0x3333_0000_0000 | u64::from(ip.to_bits() as u32),
            };
            format!("{:<4} {:<15} 1     0     {mac:012x}\n", interface.index, interface.name)
        })
    });
    lines.collect()
}
