//! Options, addresses, and what is refused.

use elsewhen_net::{Address, Error, UnixAddress};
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
    assert_eq!(w.net.get_option(socket, SOL_SOCKET, SO_RCVTIMEO), Ok(timeval));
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
    let packets = w.net.socket(w.app, AF_PACKET, SOCK_DGRAM, 0, USER);
    assert_eq!(
        packets,
        Err(Error::Unsupported { what: "packet sockets".into(), errno: EAFNOSUPPORT })
    );
    let socket = w.tcp(w.app);
    let fast_open = w.net.set_option(0, socket, SOL_TCP, TCP_FASTOPEN, &[1; 4]);
    assert!(matches!(fast_open, Err(Error::Unsupported { errno: ENOPROTOOPT, .. })));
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
