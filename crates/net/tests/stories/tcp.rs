//! TCP on healthy links. Poll bits in hexadecimal are what Linux gave for the same steps.

use elsewhen_net::Error::WouldBlock;
use elsewhen_net::poll::{ERR, IN, OUT, RDHUP};
use libc::*;

use crate::world::*;

#[test]
fn a_fresh_socket_is_not_connected() {
    let mut w = World::new(1);
    let socket = w.tcp(w.app);
    assert_eq!(w.net.readiness(socket), 0x114);
    assert_eq!(w.read(socket), errno(ENOTCONN));
    assert_eq!(w.send(socket, b"x"), errno(EPIPE));
    assert_eq!(w.net.accept(socket), errno(EINVAL));
    assert_eq!(w.net.shutdown(0, socket, SHUT_RDWR), errno(ENOTCONN));
    assert_eq!(w.net.readiness(socket), 0x2155);
}

#[test]
fn a_connect_takes_a_round_trip() {
    let mut w = World::new(1);
    let listener = w.listener("0.0.0.0:5432", 8);
    let client = w.dial(w.app, DB);
    assert_eq!(w.net.readiness(client), 0);
    assert_eq!(w.net.connect(0, client, &inet(DB), false), errno(EALREADY));
    assert_eq!(w.net.accept(listener), Err(WouldBlock));
    w.wait(2 * MS);
    assert_eq!(w.wakeups(), [(client, 0x104), (listener, 0x41)]);
    assert_eq!(w.net.connect(w.now, client, &inet(DB), false), Ok(()));
    assert_eq!(w.net.connect(w.now, client, &inet(DB), false), errno(EISCONN));
    let (server, peer) = w.net.accept(listener).unwrap();
    assert_eq!(peer, w.net.local_address(client));
    assert_eq!(w.net.local_address(server), inet(DB));
    assert_eq!(w.net.describe(server), format!("TCP socket {DB} to {peer} (established)"));
    assert_eq!(w.net.next_due_ns(), None);
}

#[test]
fn loopback_takes_no_time() {
    for address in ["127.0.0.9:5432", DB, "0.0.0.0:5432"] {
        let mut w = World::new(1);
        let listener = w.listener("0.0.0.0:5432", 8);
        let client = w.tcp(w.db);
        assert_eq!(w.net.connect(0, client, &inet(address), true), Ok(()));
        w.send(client, b"hello").unwrap();
        let (server, _) = w.net.accept(listener).unwrap();
        assert_eq!(w.read(server).unwrap(), b"hello");
        assert_eq!(w.net.next_due_ns(), None);
    }
}

#[test]
fn a_refused_socket_can_try_again() {
    let mut w = World::new(1);
    let client = w.dial(w.app, DB);
    assert!(w.wait_for(client, ERR) <= 1);
    assert_eq!(w.net.connect(w.now, client, &inet(DB), true), errno(ECONNREFUSED));
    w.listener(DB, 8);
    assert_eq!(w.net.connect(w.now, client, &inet(DB), true), Err(WouldBlock));
    w.wait_for(client, OUT);
    assert_eq!(w.net.connect(w.now, client, &inet(DB), true), Ok(()));
}

#[test]
fn addresses_without_a_host_are_unreachable() {
    let mut w = World::new(1);
    let client = w.tcp(w.app);
    assert_eq!(w.net.connect(0, client, &inet("192.0.2.1:80"), true), errno(ENETUNREACH));
    let client = w.dial(w.app, "10.0.9.9:80");
    assert_eq!(w.wait_for(client, ERR), 3000);
    assert_eq!(w.error(client), EHOSTUNREACH);
    assert_eq!(w.error(client), 0);
}

#[test]
fn a_full_backlog_holds_clients_off_until_an_accept() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 0);
    w.dial(w.app, DB);
    w.wait(2 * MS);
    let late = w.dial(w.app, DB);
    w.wait(500 * MS);
    assert_eq!(w.net.readiness(late), 0);
    w.net.accept(listener).unwrap();
    assert_eq!(w.wait_for(late, OUT), 500);
    assert_eq!(w.error(late), 0);
}

#[test]
fn closing_a_listener_resets_what_it_did_not_accept() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    let client = w.dial(w.app, DB);
    w.wait(2 * MS);
    w.close(listener);
    w.wait(MS);
    assert_eq!(w.read(client), errno(ECONNRESET));
    assert_eq!(w.net.socket_count(), 1);
}

#[test]
fn a_connection_reset_in_the_queue_is_still_accepted() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    let client = w.dial(w.db, DB);
    w.net.set_option(0, client, SOL_SOCKET, SO_LINGER, &[1, 0, 0, 0, 0, 0, 0, 0]).unwrap();
    w.close(client);
    let (server, _) = w.net.accept(listener).unwrap();
    assert_eq!(w.read(server), errno(ECONNRESET));
}

#[test]
fn each_arrival_is_an_edge_and_then_all_is_quiet() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.send(client, b"one").unwrap();
    w.send(client, b"two").unwrap();
    assert_eq!(w.net.unsent_bytes(client), Ok(6));
    w.wait(50 * MS);
    assert_eq!(w.wakeups(), [(server, 0x41), (server, 0x41)]);
    assert_eq!(w.net.receive(w.now, server, 4, true).unwrap().bytes, b"onet");
    assert_eq!(w.net.readable_bytes(server), Ok(6));
    assert_eq!(w.read(server).unwrap(), b"onetwo");
    assert_eq!(w.read(server), Err(WouldBlock));
    assert_eq!(w.net.unsent_bytes(client), Ok(0));
    assert_eq!(w.net.next_due_ns(), None);
}

#[test]
fn a_request_and_its_reply_cost_one_event_each() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    for (from, to) in [(client, server), (server, client)].repeat(200) {
        w.send(from, b"ping").unwrap();
        w.wait(w.net.next_due_ns().unwrap() - w.now);
        assert_eq!(w.read(to).unwrap(), b"ping");
    }
}

#[test]
fn a_reader_that_sleeps_for_an_hour_only_blocks_the_writer() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    let mut sent = 0;
    while let Ok(count) = w.send(client, &[7; 300_000]) {
        sent += count;
        w.wait(2 * MS);
    }
    w.wait(3600 * SECOND);
    assert_eq!(w.net.readiness(client), 0);
    w.wakeups();
    let mut received = 0;
    while let Ok(bytes) = w.read(server) {
        received += bytes.len();
        w.wait(2 * MS);
    }
    assert_eq!(received, sent);
    assert_eq!(w.edges(client, OUT), 1);
}

#[test]
fn a_half_closed_connection_still_carries_the_reply() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.net.shutdown(w.now, client, SHUT_WR).unwrap();
    assert_eq!(w.send(client, b"x"), errno(EPIPE));
    w.wait(100 * SECOND);
    assert_eq!(w.edges(server, RDHUP), 1);
    assert_eq!(w.read(server).unwrap(), b"");
    w.send(server, b"reply").unwrap();
    w.close(server);
    w.wait(MS);
    assert_eq!(w.read(client).unwrap(), b"reply");
    assert_eq!(w.read(client).unwrap(), b"");
}

#[test]
fn writing_to_a_closed_peer_works_once() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.close(server);
    w.wait_for(client, IN);
    assert_eq!(w.net.readiness(client), 0x2145);
    assert_eq!(w.send(client, b"x"), Ok(1));
    w.wait(2 * MS);
    assert_eq!(w.net.readiness(client), 0x215d);
    assert_eq!(w.read(client).unwrap(), b"");
    assert_eq!(w.send(client, b"x"), errno(EPIPE));
    assert_eq!(w.net.readiness(client), 0x2155);
    assert_eq!(w.net.peer_address(client), errno(ENOTCONN));
}

#[test]
fn closing_with_unread_data_resets() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.send(client, b"a").unwrap();
    w.send(server, b"b").unwrap();
    w.wait(MS);
    w.close(server);
    w.wait(MS);
    assert_eq!(w.net.readiness(client), 0x215d);
    assert_eq!(w.read(client).unwrap(), b"b");
    assert_eq!(w.read(client), errno(ECONNRESET));
    assert_eq!(w.read(client).unwrap(), b"");
    assert_eq!(w.send(client, b"x"), errno(EPIPE));
}

#[test]
fn both_ends_can_close_at_once() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.close(client);
    w.close(server);
    w.wait(61 * SECOND);
    assert_eq!((w.net.socket_count(), w.net.next_due_ns()), (0, None));
}

#[test]
fn a_socket_can_connect_to_itself() {
    let mut w = World::new(1);
    let socket = w.tcp(w.db);
    w.net.bind(socket, &inet(DB)).unwrap();
    assert_eq!(w.net.connect(0, socket, &inet(DB), true), Ok(()));
    w.send(socket, b"echo").unwrap();
    assert_eq!(w.read(socket).unwrap(), b"echo");
}
