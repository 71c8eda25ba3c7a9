//! Unix sockets. Poll bits in hexadecimal are what Linux gave for the same steps.

use elsewhen_net::Error::WouldBlock;
use elsewhen_net::poll::OUT;
use elsewhen_net::{Address, Credentials, HostId, SocketId, UnixAddress};
use libc::*;

use crate::world::*;

fn path(key: u64) -> Address {
    Address::decode(b"\x01\0/run/db\0junk").unwrap().with_key(key)
}

fn unix(w: &mut World, host: HostId, socket_type: i32) -> SocketId {
    w.net.socket(host, AF_UNIX, socket_type, 0, USER).unwrap()
}

/// One end of a pair whose other end wrote `b` and closed without reading.
fn deserted(w: &mut World, socket_type: i32) -> SocketId {
    let (a, b) = w.net.pair(w.db, AF_UNIX, socket_type, 0, USER).unwrap();
    w.send(a, b"a").unwrap();
    w.send(b, b"b").unwrap();
    w.close(b);
    a
}

#[test]
fn fresh_sockets_fail_as_on_linux() {
    let mut w = World::new(1);
    for (socket_type, bits, read, listen) in [
        (SOCK_STREAM, 0x314, errno(EINVAL), EINVAL),
        (SOCK_DGRAM, 0x304, Err(WouldBlock), EOPNOTSUPP),
        (SOCK_SEQPACKET, 0x314, errno(ENOTCONN), EINVAL),
    ] {
        let socket = w.net.socket(w.db, AF_UNIX, socket_type, 0, USER).unwrap();
        assert_eq!(w.net.readiness(socket), bits);
        assert_eq!(w.read(socket), read);
        assert_eq!(w.send(socket, b"x"), errno(ENOTCONN));
        assert_eq!(w.net.listen(socket, 1), errno(listen));
    }
}

#[test]
fn each_type_learns_of_a_closed_peer_in_its_own_way() {
    let mut w = World::new(1);
    let stream = deserted(&mut w, SOCK_STREAM);
    assert_eq!(w.net.readiness(stream), 0x235d);
    assert_eq!([(); 3].map(|()| w.read(stream)), [Ok(vec![b'b']), errno(ECONNRESET), Ok(vec![])]);
    assert_eq!(w.send(stream, b"x"), errno(EPIPE));

    let packets = deserted(&mut w, SOCK_SEQPACKET);
    assert_eq!([(); 3].map(|()| w.read(packets)), [errno(ECONNRESET), Ok(vec![b'b']), Ok(vec![])]);
    assert_eq!(w.send(packets, b"x"), errno(EPIPE));

    let datagrams = deserted(&mut w, SOCK_DGRAM);
    assert_eq!(w.net.readiness(datagrams), 0x345);
    assert_eq!([(); 2].map(|()| w.read(datagrams)), [Ok(vec![b'b']), Err(WouldBlock)]);
    assert_eq!([(); 2].map(|()| w.send(datagrams, b"x")), [errno(ECONNREFUSED), errno(ENOTCONN)]);
}

#[test]
fn a_path_is_found_by_its_key_from_any_host() {
    let mut w = World::new(1);
    let (db, app, root) = (w.db, w.app, Credentials { pid: 1, ..Credentials::default() });
    let listener = w.net.socket(db, AF_UNIX, SOCK_STREAM, 0, root).unwrap();
    w.net.bind(listener, &path(5)).unwrap();
    w.net.listen(listener, 0).unwrap();
    let [client, late, datagrams] =
        [SOCK_STREAM, SOCK_STREAM, SOCK_DGRAM].map(|socket_type| unix(&mut w, app, socket_type));
    assert_eq!(w.net.connect(0, client, &path(6), true), errno(ECONNREFUSED));
    assert_eq!(w.net.connect(0, datagrams, &path(5), true), errno(EPROTOTYPE));
    assert_eq!(w.net.connect(0, client, &path(5), true), Ok(()));
    assert_eq!(w.net.connect(0, late, &path(5), false), errno(EAGAIN));
    assert_eq!(w.net.peer_address(client).unwrap().encode(), b"\x01\0/run/db\0");

    let (server, _) = w.net.accept(listener).unwrap();
    assert_eq!([client, server].map(|id| w.net.peer_credentials(id)), [Some(root), Some(USER)]);
    assert_eq!(w.edges(late, OUT), 1);
    assert_eq!(w.net.connect(0, late, &path(5), true), Ok(()));
    w.close(listener);
    assert_eq!(w.read(late), errno(ECONNRESET));
}

#[test]
fn abstract_names_belong_to_one_host_and_end_with_their_socket() {
    let mut w = World::new(1);
    let [first, second, remote] = [w.db, w.db, w.app].map(|host| unix(&mut w, host, SOCK_DGRAM));
    w.net.bind(first, &Address::Unix(UnixAddress::Unnamed)).unwrap();
    let name = w.net.local_address(first);
    assert_eq!(name.encode().len(), 8);
    assert_eq!(w.net.send(0, remote, b"x", Some(&name)), errno(ECONNREFUSED));
    assert_eq!(w.net.bind(second, &name), errno(EADDRINUSE));
    w.close(first);
    assert_eq!(w.net.bind(second, &name), Ok(()));
}

#[test]
fn a_full_stream_wakes_its_writer_once_mostly_read() {
    let mut w = World::new(1);
    let (a, b) = w.net.pair(w.db, AF_UNIX, SOCK_STREAM, 0, USER).unwrap();
    assert_eq!(w.send(a, &vec![0; 1 << 20]), Ok(212_992));
    assert_eq!(w.send(a, b"x"), Err(WouldBlock));
    w.net.receive(0, b, 100_000, false).unwrap();
    assert_eq!(w.edges(a, OUT), 0);
    w.net.receive(0, b, 100_000, false).unwrap();
    assert_eq!(w.edges(a, OUT), 1);
    w.net.shutdown(0, a, SHUT_WR).unwrap();
    assert_eq!([(); 2].map(|()| w.read(b).unwrap().len()), [12_992, 0]);
    assert_eq!(w.send(b, b"x"), Ok(1));
}

#[test]
fn a_crowded_datagram_socket_blocks_its_senders() {
    let mut w = World::new(1);
    let [sender, receiver] = [w.db; 2].map(|host| unix(&mut w, host, SOCK_DGRAM));
    w.net.bind(receiver, &path(5)).unwrap();
    let sends = std::iter::from_fn(|| w.net.send(0, sender, b"log", Some(&path(5))).ok());
    assert_eq!(sends.count(), 11);
    assert_eq!(w.read(receiver).unwrap(), b"log");
    assert_eq!(w.edges(sender, OUT), 1);
}
