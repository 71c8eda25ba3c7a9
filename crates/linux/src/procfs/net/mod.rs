//! The files that describe a node's network: /proc/net, /proc/sys/net and /sys/class/net.

mod interfaces;
mod sockets;
mod statistics;

use std::fmt::Write;
use std::net::IpAddr;
use std::rc::Rc;

use elsewhen_net::settings::{CONGESTION_CONTROLS, SYSCTLS};
use elsewhen_net::{Family, HostId, Network};

use crate::fs::generated::{NetworkFile, ProcFile};

/// One host's network at one moment.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub network: &'a Network,
    pub host: HostId,
    pub now_ns: u64,
}

type Table = fn(View) -> String;

const TABLES: &[(&str, Table)] = &[
    ("arp", interfaces::neighbours),
    ("dev", interfaces::traffic),
    ("dev_mcast", interfaces::group_macs),
    ("icmp", |view| sockets::internet(view, Family::Ping, false)),
    ("icmp6", |view| sockets::internet(view, Family::Ping, true)),
    ("if_inet6", interfaces::ipv6_addresses),
    ("igmp", interfaces::ipv4_groups),
    ("igmp6", interfaces::ipv6_groups),
    ("ipv6_route", interfaces::ipv6_routes),
    ("netlink", sockets::netlink),
    ("netstat", statistics::extended),
    ("packet", |_| "sk               RefCnt Type Proto  Iface R Rmem   User   Inode\n".into()),
    // The units of the packet scheduler's clock, which `tc` and `ip` read.
    ("psched", |_| "000003e8 00000040 000f4240 3b9aca00\n".into()),
    ("raw", |view| sockets::internet(view, Family::Raw, false)),
    ("raw6", |view| sockets::internet(view, Family::Raw, true)),
    ("route", interfaces::ipv4_routes),
    ("snmp", statistics::basic),
    ("sockstat", statistics::ipv4_sockets),
    ("sockstat6", statistics::ipv6_sockets),
    ("tcp", |view| sockets::internet(view, Family::Tcp, false)),
    ("tcp6", |view| sockets::internet(view, Family::Tcp, true)),
    ("udp", |view| sockets::internet(view, Family::Udp, false)),
    ("udp6", |view| sockets::internet(view, Family::Udp, true)),
    ("unix", sockets::unix),
];

const CONGESTION_FILES: [(&str, &[&str]); 3] = [
    ("ipv4/tcp_allowed_congestion_control", &CONGESTION_CONTROLS),
    ("ipv4/tcp_available_congestion_control", &CONGESTION_CONTROLS),
    ("ipv4/tcp_congestion_control", &[CONGESTION_CONTROLS[1]]),
];

/// What every Linux has in /proc/net, and we lack. The rest there comes with optional modules.
const LACKING_TABLES: [&str; 6] =
    ["fib_trie", "mcfilter", "protocols", "ptype", "snmp6", "softnet_stat"];

const DEVICES: &str = "devices/virtual/net";

fn interface_names(networks: usize) -> impl Iterator<Item = String> {
    ["lo".into()].into_iter().chain((0..networks).map(|number| format!("eth{number}")))
}

/// The folder and the name of each file, for a node on this many networks.
pub fn paths(networks: usize) -> impl Iterator<Item = (Rc<str>, &'static str, ProcFile)> {
    fn place(
        top: &str,
        path: &'static str,
        file: NetworkFile,
    ) -> (Rc<str>, &'static str, ProcFile) {
        match path.rsplit_once('/') {
            Some((folder, name)) => {
                ([top, folder].join("/").into(), name, ProcFile::OfNetwork(file))
            }
            None => (top.into(), path, ProcFile::OfNetwork(file)),
        }
    }
    let tables = TABLES.iter().map(|it| place("/proc/net", it.0, NetworkFile::Table(it.0)));
    let settings = SYSCTLS.iter().map(|it| it.0).chain(CONGESTION_FILES.map(|it| it.0));
    let settings = settings.map(|it| place("/proc/sys/net", it, NetworkFile::Setting(it)));
    let devices = interface_names(networks).enumerate().flat_map(|(number, name)| {
        let top = format!("/sys/{DEVICES}/{name}");
        let attributes = interfaces::ATTRIBUTES.iter();
        attributes.map(move |it| place(&top, it.0, NetworkFile::OfInterface(number, it.0)))
    });
    tables.chain(settings).chain(devices)
}

/// The path and the target of each link.
pub fn links(networks: usize) -> impl Iterator<Item = (String, String)> {
    interface_names(networks)
        .map(|it| (format!("/sys/class/net/{it}"), format!("../../{DEVICES}/{it}")))
}

/// Whether a common kernel may well lack this file too, so that programs do without it.
pub fn is_optional(path: &[u8]) -> bool {
    let path = String::from_utf8_lossy(path);
    if let Some(name) = path.strip_prefix("/proc/net/").or(path.strip_prefix("/proc/self/net/")) {
        return !LACKING_TABLES.contains(&name);
    }
    let is_basic = |name: &str| ["core/", "ipv4/", "ipv6/"].iter().any(|it| name.starts_with(it));
    path.strip_prefix("/proc/sys/net/").is_some_and(|name| !is_basic(name))
}

pub fn text(view: View, file: NetworkFile) -> String {
    fn find<T: Copy>(list: &[(&str, T)], name: &str) -> Option<T> {
        list.iter().find(|it| it.0 == name).map(|it| it.1)
    }
    let line = match file {
        NetworkFile::Table(name) => return find(TABLES, name).expect("it is listed")(view),
        NetworkFile::Setting(path) => match find(SYSCTLS, path) {
            Some(numbers) => numbers.iter().map(u64::to_string).collect::<Vec<_>>().join("\t"),
            None => find(&CONGESTION_FILES, path).expect("it is listed").join(" "),
        },
        NetworkFile::OfInterface(place, name) => {
            let interface = &view.network.interfaces(view.host)[place];
            let attribute = find(interfaces::ATTRIBUTES, name).expect("it is listed");
            attribute(interface, view.network.traffic(view.host, interface))
        }
    };
    line + "\n"
}

/// An address as Linux prints it here: in words of 32 bits, each in the processor's byte order.
fn words(ip: IpAddr) -> String {
    let octets = match ip {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    octets.as_chunks().0.iter().fold(String::new(), |mut text, &word| {
        _ = write!(text, "{:08X}", u32::from_le_bytes(word));
        text
    })
}

/// A heading and its rows, each filled with spaces to at least `width`.
fn table(heading: &str, width: usize, rows: impl Iterator<Item = String>) -> String {
    [heading.to_owned()].into_iter().chain(rows).map(|line| format!("{line:width$}\n")).collect()
}
