//! The counters of each protocol. Those of IPv4 include IPv6, and events that we lack stay at zero.

use elsewhen_net::Family;
use elsewhen_net::counters::Packets;
use elsewhen_net::listing::{Entry, SocketState};

use super::View;
use super::sockets::of_version;

/// A line of names, and a line of their values.
fn section(title: &str, names: &str, values: &[(&str, u64)]) -> String {
    let value = |name| values.iter().find(|it| it.0 == name).map_or(0, |it| it.1 as i64);
    let numbers: Vec<_> = names.split(' ').map(|name| value(name).to_string()).collect();
    format!("{title}: {names}\n{title}: {}\n", numbers.join(" "))
}

pub fn basic(View { network, host, .. }: View) -> String {
    let counters = network.counters(host);
    let (received, sent) = (counters.received, counters.sent);
    let total = |it: Packets| it.tcp + it.udp + it.icmp;
    let is_open =
        |it: &&Entry| matches!(it.state, SocketState::Established | SocketState::CloseWait);
    let undelivered = counters.datagrams_to_no_port + counters.datagrams_dropped;
    let ip = section(
        "Ip",
        "Forwarding DefaultTTL InReceives InHdrErrors InAddrErrors ForwDatagrams InUnknownProtos \
         InDiscards InDelivers OutRequests OutDiscards OutNoRoutes ReasmTimeout ReasmReqds ReasmOKs \
         ReasmFails FragOKs FragFails FragCreates",
        &[
            ("Forwarding", 2),
            ("DefaultTTL", 64),
            ("InReceives", total(received)),
            ("InDelivers", total(received)),
            ("OutRequests", total(sent)),
        ],
    );
    let icmp = section(
        "Icmp",
        "InMsgs InErrors OutMsgs OutErrors",
        &[("InMsgs", received.icmp), ("OutMsgs", sent.icmp)],
    );
    let tcp = section(
        "Tcp",
        "RtoAlgorithm RtoMin RtoMax MaxConn ActiveOpens PassiveOpens AttemptFails EstabResets \
         CurrEstab InSegs OutSegs RetransSegs InErrs OutRsts InCsumErrors",
        &[
            ("RtoAlgorithm", 1),
            ("RtoMin", 200),
            ("RtoMax", 120_000),
            ("MaxConn", u64::MAX),
            ("ActiveOpens", counters.active_opens),
            ("PassiveOpens", counters.passive_opens),
            ("AttemptFails", counters.failed_opens),
            ("EstabResets", counters.reset_connections),
            ("CurrEstab", network.list(host, Family::Tcp).iter().filter(is_open).count() as u64),
            ("InSegs", received.tcp),
            ("OutSegs", sent.tcp),
            ("RetransSegs", counters.segments_resent),
            ("OutRsts", counters.resets_sent),
        ],
    );
    let udp = section(
        "Udp",
        "InDatagrams NoPorts InErrors OutDatagrams RcvbufErrors SndbufErrors InCsumErrors \
         IgnoredMulti MemErrors",
        &[
            ("InDatagrams", received.udp.saturating_sub(undelivered)),
            ("NoPorts", counters.datagrams_to_no_port),
            ("InErrors", counters.datagrams_dropped),
            ("OutDatagrams", sent.udp),
            ("RcvbufErrors", counters.datagrams_dropped),
        ],
    );
    [ip, icmp, tcp, udp].concat()
}

pub fn extended(View { network, host, .. }: View) -> String {
    let overflows = network.counters(host).listen_overflows;
    let traffic = network.interfaces(host).iter().map(|it| network.traffic(host, it));
    let (received, sent) =
        traffic.fold((0, 0), |sum, it| (sum.0 + it.received.bytes, sum.1 + it.sent.bytes));
    let tcp = section(
        "TcpExt",
        "SyncookiesSent SyncookiesRecv SyncookiesFailed ListenOverflows ListenDrops \
         TCPFastOpenActive TCPFastOpenActiveFail TCPFastOpenPassive TCPFastOpenPassiveFail",
        &[("ListenOverflows", overflows), ("ListenDrops", overflows)],
    );
    tcp + &section("IpExt", "InOctets OutOctets", &[("InOctets", received), ("OutOctets", sent)])
}

fn in_use(view: View, is_ipv6: bool) -> [usize; 3] {
    [Family::Tcp, Family::Udp, Family::Raw].map(|family| {
        let entries = of_version(view, family, is_ipv6);
        entries.iter().filter(|it| it.state != SocketState::TimeWait).count()
    })
}

pub fn ipv4_sockets(view: View) -> String {
    let list = |family| view.network.list(view.host, family);
    let all = [Family::Tcp, Family::Udp, Family::Ping, Family::Raw, Family::Unix, Family::Netlink];
    let used = all.into_iter().flat_map(list).filter(|it| it.inode != 0).count();
    let (waiting, living): (Vec<_>, Vec<_>) =
        list(Family::Tcp).into_iter().partition(|it| it.state == SocketState::TimeWait);
    let is_orphan = |it: &&Entry| {
        it.inode == 0 && !matches!(it.state, SocketState::SynReceived | SocketState::Established)
    };
    let [tcp, udp, raw] = in_use(view, false);
    format!(
        "sockets: used {used}\nTCP: inuse {tcp} orphan {} tw {} alloc {} mem 0\n\
         UDP: inuse {udp} mem 0\nUDPLITE: inuse 0\nRAW: inuse {raw}\nFRAG: inuse 0 memory 0\n",
        living.iter().filter(is_orphan).count(),
        waiting.len(),
        living.len()
    )
}

pub fn ipv6_sockets(view: View) -> String {
    let [tcp, udp, raw] = in_use(view, true);
    format!(
        "TCP6: inuse {tcp}\nUDP6: inuse {udp}\nUDPLITE6: inuse 0\nRAW6: inuse {raw}\n\
         FRAG6: inuse 0 memory 0\n"
    )
}
