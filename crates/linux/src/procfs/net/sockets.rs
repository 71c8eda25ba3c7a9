//! The lists of sockets in /proc/net. Linux hides each socket's address in memory behind zeros.

use elsewhen_net::listing::{Entry, SocketState};
use elsewhen_net::{Address, Family};

use super::{View, table, words};
use crate::base::clock::TICK_NS;

/// `__SO_ACCEPTCON`.
const LISTENING: u32 = 1 << 16;

pub fn of_version(view: View, family: Family, is_ipv6: bool) -> Vec<Entry> {
    let mut entries = view.network.list(view.host, family);
    entries.retain(|entry| matches!(entry.local, Address::Inet6(_)) == is_ipv6);
    entries
}

pub fn internet(view: View, family: Family, is_ipv6: bool) -> String {
    let is_tcp = family == Family::Tcp;
    let ends = match is_ipv6 {
        true => format!("{:38}{:38}", "local_address", "remote_address"),
        false => "local_address rem_address   ".into(),
    };
    let heading = format!(
        "  sl  {ends}st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode{}",
        if is_tcp { "" } else { " ref pointer drops" }
    );
    let rows = of_version(view, family, is_ipv6).into_iter().enumerate().map(|(slot, entry)| {
        let Entry { state, receive_queue, waiting, uid, inode, drops, .. } = entry;
        let ends = entry.ends().into_iter().flatten();
        let ends: String =
            ends.map(|it| format!(" {}:{:04X}", words(it.ip()), it.port())).collect();
        let send_queue = if state == SocketState::Listening { 0 } else { entry.send_queue };
        let ticks = waiting.due_ns.saturating_sub(view.now_ns) / TICK_NS;
        let rest = if is_tcp {
            view.network.tcp_figures(view.now_ns, entry.id).map(|it| it.to_string()).join(" ")
        } else {
            drops.to_string()
        };
        format!(
            "{slot:4}:{ends} {:02X} {send_queue:08X}:{receive_queue:08X} {:02X}:{ticks:08X} {:08X} \
             {uid:5} {:8} {inode} 1 0000000000000000 {rest}",
            state as u8, waiting.timer as u8, waiting.retransmits, waiting.probes
        )
    });
    let width = match is_tcp {
        _ if is_ipv6 => 0,
        true => 149,
        false => 127,
    };
    table(&heading, width, rows)
}

pub fn unix(view: View) -> String {
    let rows = view.network.list(view.host, Family::Unix).into_iter().map(|entry| {
        let flags = if entry.state == SocketState::Listening { LISTENING } else { 0 };
        // These are `SS_CONNECTED` and `SS_UNCONNECTED`.
        let state = if entry.state == SocketState::Established { 3 } else { 1 };
        let name = entry.unix_name().map(|name| String::from_utf8_lossy(&name).replace('\0', "@"));
        format!(
            "0000000000000000: 00000002 00000000 {flags:08X} {:04X} {state:02X} {:5}{}",
            entry.socket_type,
            entry.inode,
            name.map_or(String::new(), |name| format!(" {name}"))
        )
    });
    table("Num       RefCount Protocol Flags    Type St Inode Path", 0, rows)
}

pub fn netlink(view: View) -> String {
    let rows = view.network.list(view.host, Family::Netlink).into_iter().filter_map(|entry| {
        let Address::Netlink { port: port @ 1.., groups } = entry.local else { return None };
        Some(format!(
            "0000000000000000 {:<3} {port:<10} {groups:08x} 0        0        0     2        0        {:<8}",
            entry.protocol, entry.inode
        ))
    });
    let heading =
        "sk               Eth Pid        Groups   Rmem     Wmem     Dump  Locks    Drops    Inode";
    table(heading, 0, rows)
}
