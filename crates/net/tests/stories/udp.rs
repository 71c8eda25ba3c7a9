//! UDP.

use elsewhen_net::Address;
use elsewhen_net::Error::WouldBlock;
use elsewhen_net::poll::ERR;
use libc::*;

use crate::world::*;

#[test]
fn a_datagram_names_its_source_and_is_cut_to_the_buffer() {
    let mut w = World::new(1);
    let (client, server) = (w.udp(w.app), w.udp(w.db));
    w.net.bind(client, &inet("0.0.0.0:53")).unwrap();
    w.net.bind(server, &inet(DB)).unwrap();
    assert_eq!(w.send(client, b"x"), errno(EDESTADDRREQ));
    assert_eq!(w.net.send(0, client, &[0; 65508], Some(&inet(DB))), errno(EMSGSIZE));
    w.net.send(0, client, b"question", Some(&inet(DB))).unwrap();
    w.wait(MS);
    assert_eq!(w.net.readable_bytes(server), Ok(8));
    let received = w.net.receive(w.now, server, 5, false).unwrap();
    assert_eq!((&received.bytes[..], received.full_length), (&b"quest"[..], 8));
    assert_eq!(received.source, Some(inet("10.0.0.3:53")));
    assert_eq!(w.read(server), Err(WouldBlock));
}

#[test]
fn only_a_socket_that_is_connected_or_asks_hears_of_a_refusal() {
    let mut w = World::new(1);
    let [plain, connected, asking] = [(); 3].map(|()| w.udp(w.app));
    w.net.connect(0, connected, &inet(DB), true).unwrap();
    w.set(asking, SOL_IP, IP_RECVERR, 1);
    for socket in [plain, connected, asking] {
        w.net.send(0, socket, b"x", Some(&inet(DB))).unwrap();
    }
    w.wait(2 * MS);
    assert_eq!(w.wakeups(), [(connected, ERR), (asking, ERR)]);
    assert_eq!(w.read(connected), errno(ECONNREFUSED));
    assert_eq!(w.read(connected), Err(WouldBlock));
}

#[test]
fn connecting_picks_a_source_and_filters_senders_until_undone() {
    let mut w = World::new(1);
    let (socket, stranger) = (w.udp(w.db), w.udp(w.db));
    w.net.bind(socket, &inet("0.0.0.0:5432")).unwrap();
    w.net.connect(0, socket, &inet("10.0.0.3:1"), true).unwrap();
    assert_eq!(w.net.local_address(socket), inet(DB));
    w.net.send(0, stranger, b"one", Some(&inet(DB))).unwrap();
    w.net.connect(0, socket, &Address::Unspecified, true).unwrap();
    assert_eq!(w.net.local_address(socket), inet("0.0.0.0:5432"));
    w.net.send(0, stranger, b"two", Some(&inet(DB))).unwrap();
    assert_eq!(w.read(socket).unwrap(), b"two");
}

#[test]
fn a_full_buffer_drops_datagrams() {
    let mut w = World::new(1);
    let socket = w.udp(w.db);
    w.net.bind(socket, &inet(DB)).unwrap();
    w.set(socket, SOL_SOCKET, SO_RCVBUF, 4096);
    for _ in 0..10 {
        assert_eq!(w.net.send(0, socket, &[0; 4000], Some(&inet(DB))), Ok(4000));
    }
    assert_eq!(std::iter::from_fn(|| w.read(socket).ok()).count(), 2);
}

#[test]
fn a_broadcast_needs_permission_and_reaches_every_host() {
    let mut w = World::new(1);
    let sockets = [w.udp(w.app), w.udp(w.db)];
    for socket in sockets {
        w.net.bind(socket, &inet("0.0.0.0:7")).unwrap();
    }
    let everyone = inet("10.0.255.255:7");
    assert_eq!(w.net.send(0, sockets[0], b"hi", Some(&everyone)), errno(EACCES));
    w.set(sockets[0], SOL_SOCKET, SO_BROADCAST, 1);
    w.net.send(0, sockets[0], b"hi", Some(&everyone)).unwrap();
    w.wait(MS);
    assert_eq!(sockets.map(|socket| w.read(socket).unwrap()), [b"hi", b"hi"]);
}

#[test]
fn only_tcp_and_udp_are_internet_sockets() {
    let mut w = World::new(1);
    let unix = w.net.socket(w.db, AF_UNIX, SOCK_DGRAM, 0, USER).unwrap();
    let sockets = [w.tcp(w.db), w.udp(w.db), unix];
    assert_eq!(sockets.map(|socket| w.net.is_internet(socket)), [true, true, false]);
}

#[test]
fn a_socket_that_forbids_fragments_sends_no_more_than_the_link_carries() {
    let mut w = World::new(1);
    let (client, db) = (w.udp(w.app), inet(DB));
    assert_eq!(w.net.send(0, client, &[0; 1473], Some(&db)), Ok(1473));
    w.net.set_option(0, client, SOL_IP, IP_MTU_DISCOVER, &IP_PMTUDISC_DO.to_le_bytes()).unwrap();
    assert_eq!(w.net.send(0, client, &[0; 1473], Some(&db)), errno(EMSGSIZE));
    assert_eq!(w.net.send(0, client, &[0; 1472], Some(&db)), Ok(1472));
}
