//! Options, addresses, and what is refused.

use elsewhen_net::{Address, Credentials, Error, UnixAddress, poll};
use libc::*;

use crate::world::*;

#[test]
fn an_accepted_socket_inherits_options() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    w.set(listener, SOL_TCP, TCP_NODELAY, 7);
    w.set(listener, SOL_SOCKET, SO_RCVBUF, 10_000);
    w.dial(w.db, DB);
    let (server, _) = w.net.accept(listener).unwrap();
    assert_eq!(w.get(server, SOL_TCP, TCP_NODELAY), 1);
    let names = [SO_RCVBUF, SO_TYPE, SO_DOMAIN, SO_PROTOCOL, SO_ACCEPTCONN];
    let values = names.map(|name| w.get(server, SOL_SOCKET, name));
    assert_eq!(values, [20_000, SOCK_STREAM, AF_INET, IPPROTO_TCP, 0]);
    assert_eq!(w.get(listener, SOL_SOCKET, SO_ACCEPTCONN), 1);
}

#[test]
fn timeouts_are_kept_for_the_kernel() {
    let mut w = World::new(1);
    let socket = w.tcp(w.app);
    let timeval = [2_i64, 500_000].map(i64::to_le_bytes).concat();
    w.net.set_option(0, socket, SOL_SOCKET, SO_RCVTIMEO, &timeval).unwrap();
    assert_eq!(w.net.receive_timeout_ns(socket), Some(2500 * MS));
    assert_eq!(w.net.send_timeout_ns(socket), None);
    assert_eq!(w.net.get_option(0, socket, SOL_SOCKET, SO_RCVTIMEO), Ok(timeval));
}

#[test]
fn bad_values_get_an_errno() {
    let mut w = World::new(1);
    let (tcp, udp) = (w.tcp(w.app), w.udp(w.app));
    assert_eq!(w.net.set_option(0, tcp, SOL_SOCKET, SO_REUSEADDR, &[1]), errno(EINVAL));
    assert_eq!(w.net.set_option(0, tcp, SOL_TCP, TCP_KEEPIDLE, &[0; 4]), errno(EINVAL));
    assert_eq!(w.net.set_option(0, tcp, SOL_SOCKET, SO_SNDTIMEO, &[0xff; 16]), errno(EDOM));
    assert_eq!(w.net.set_option(0, udp, SOL_TCP, TCP_NODELAY, &[0; 4]), errno(ENOPROTOOPT));
    assert_eq!(
        w.net.socket(w.app, AF_INET, SOCK_STREAM, IPPROTO_UDP, USER),
        errno(EPROTONOSUPPORT)
    );
    assert_eq!(w.net.pair(w.app, AF_INET, SOCK_STREAM, 0, USER), errno(EOPNOTSUPP));
}

#[test]
fn what_only_linux_has_is_named() {
    let mut w = World::new(1);
    let packets =
        w.net.socket(w.app, AF_PACKET, SOCK_DGRAM, 0, Credentials { may_use_raw: true, ..USER });
    assert_eq!(
        packets,
        Err(Error::Unsupported { what: "packet sockets".into(), errno: EAFNOSUPPORT })
    );
    let socket = w.tcp(w.app);
    let signature = w.net.set_option(0, socket, SOL_TCP, TCP_MD5SIG, &[1; 4]);
    let what = "the socket option TCP_MD5SIG".into();
    assert_eq!(signature, Err(Error::Unsupported { what, errno: ENOPROTOOPT }));
}

#[test]
fn what_a_container_also_refuses_is_not_named() {
    let mut w = World::new(1);
    let mut open = |domain, kind, protocol| w.net.socket(w.app, domain, kind, protocol, USER);
    assert_eq!(open(AF_INET6, SOCK_STREAM, IPPROTO_MPTCP), errno(EPROTONOSUPPORT));
    assert_eq!(open(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT), errno(EPROTONOSUPPORT));
    assert_eq!(open(AF_ALG, SOCK_SEQPACKET, 0), errno(EAFNOSUPPORT));
    let socket = w.tcp(w.app);
    assert_eq!(w.net.set_option(0, socket, SOL_SOCKET, SO_RCVBUFFORCE, &[1; 4]), errno(EPERM));
    assert_eq!(w.net.set_option(0, socket, SOL_TCP, TCP_ULP, b"tls"), errno(ENOENT));
    assert_eq!(w.net.get_option(0, socket, SOL_SOCKET, SO_PEERSEC), errno(ENOPROTOOPT));
}

#[test]
fn a_silent_client_is_accepted_when_the_deferral_is_over() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    w.set(listener, SOL_TCP, TCP_DEFER_ACCEPT, 5);
    w.dial(w.app, DB);
    assert_eq!(w.wait_for(listener, poll::IN) / 1000, 7);
    let (server, _) = w.net.accept(listener).unwrap();
    let info = w.net.get_option(w.now, server, SOL_TCP, TCP_INFO).unwrap();
    assert!((200..=1000).contains(&u32::from_le_bytes(*info[68..].first_chunk().unwrap())));
}

#[test]
fn tcp_info_shows_the_round_trip_and_a_stall() {
    let mut w = World::new(1);
    w.impair(&[delay(MS, MS)]);
    let listener = w.listener(DB, 1);
    let client = w.dial(w.app, DB);
    w.wait_for(listener, poll::IN);
    w.cut(true);
    w.send(client, b"lost").unwrap();
    w.wait(SECOND);
    let info = w.net.get_option(w.now, client, SOL_TCP, TCP_INFO).unwrap();
    let word = |at: usize| u32::from_le_bytes(*info[at..].first_chunk().unwrap());
    let [retransmits, unacked, silent_ms, rtt_us, window, total_retransmits] =
        [info[2].into(), word(24), word(44), word(68), word(80), word(100)];
    assert_eq!([retransmits, unacked, window, total_retransmits], [2, 1, 1, 2]);
    assert!((1200..2000).contains(&rtt_us) && (390..400).contains(&silent_ms), "{info:?}");
}

#[test]
fn a_pacing_rate_spreads_a_send() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.set(client, SOL_SOCKET, SO_MAX_PACING_RATE, 1_000_000);
    w.set(server, SOL_SOCKET, SO_RCVLOWAT, 300_000);
    w.send(client, &pattern(300_000)).unwrap();
    assert_eq!(w.wait_for(server, poll::IN), 290);
}

#[test]
fn a_socket_keeps_to_its_device_and_may_bind_a_foreign_address() {
    let mut w = World::new(1);
    let listener = w.listener("0.0.0.0:5432", 8);
    w.net.set_option(0, listener, SOL_SOCKET, SO_BINDTODEVICE, b"lo").unwrap();
    let client = w.dial(w.app, DB);
    w.wait(2 * MS);
    assert_eq!(w.error(client), ECONNREFUSED);
    let socket = w.tcp(w.db);
    assert_eq!(w.net.bind(socket, &inet("10.0.0.9:80")), errno(EADDRNOTAVAIL));
    w.set(socket, SOL_IP, IP_FREEBIND, 1);
    assert_eq!(w.net.bind(socket, &inet("10.0.0.9:80")), Ok(()));
}

#[test]
fn a_datagram_socket_learns_its_address_from_the_default_route() {
    let mut w = World::new(1);
    let socket = w.udp(w.app);
    w.net.connect(0, socket, &inet("192.0.2.1:53"), true).unwrap();
    assert_eq!(w.net.local_address(socket).inet().unwrap().ip().to_string(), "10.0.0.3");
    assert_eq!(w.send(socket, b"out"), errno(ENETUNREACH));
}

#[test]
fn addresses_survive_their_bytes() {
    assert_eq!(inet("10.0.0.2:80").encode(), [2, 0, 0, 80, 10, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0]);
    let name = Address::Unix(UnixAddress::Abstract(b"a\0b".to_vec()));
    for address in [inet(DB), name, Address::Unspecified, Address::Netlink { port: 7, groups: 1 }] {
        assert_eq!(Address::decode(&address.encode()), Ok(address));
    }
    assert_eq!(Address::decode(&inet(DB).encode()[..15]), errno(EINVAL));
    assert_eq!(Address::decode(&[1]), errno(EINVAL));
}
