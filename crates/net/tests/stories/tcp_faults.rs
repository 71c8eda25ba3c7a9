//! TCP across cuts and delays.

use elsewhen_net::poll::{ERR, IN};
use libc::*;

use crate::world::*;

#[test]
fn a_connect_into_a_cut_times_out_after_127_seconds() {
    let mut w = World::new(1);
    w.listener(DB, 8);
    w.cut(true);
    let client = w.dial(w.app, DB);
    assert_eq!(w.wait_for(client, ERR), 127_000);
    assert_eq!(w.error(client), ETIMEDOUT);
}

#[test]
fn a_cut_drops_what_is_in_flight_and_the_backoff_outlasts_it() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.send(client, b"late").unwrap();
    w.cut(true);
    w.wait(4 * SECOND);
    w.cut(false);
    // Retransmissions go at 0.2, 0.6, 1.4, 3.0 and 6.2 seconds.
    assert_eq!(w.wait_for(server, IN) / 100, 22);
    assert_eq!(w.read(server).unwrap(), b"late");
}

#[test]
fn later_data_reveals_a_loss_before_the_timeout() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.send(client, b"lost ").unwrap();
    w.cut(true);
    w.cut(false);
    w.send(client, b"and found").unwrap();
    w.wait(3 * MS);
    assert_eq!(w.read(server).unwrap(), b"lost and found");
}

#[test]
fn a_sender_gives_up_after_a_quarter_of_an_hour_and_leaves_the_peer_half_open() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.cut(true);
    w.send(client, b"x").unwrap();
    assert_eq!(w.wait_for(client, ERR) / 1000, 925);
    assert_eq!(w.send(client, b"x"), errno(ETIMEDOUT));
    assert_eq!(w.send(client, b"x"), errno(EPIPE));
    w.cut(false);
    assert_eq!(w.net.next_due_ns(), None);
    w.send(server, b"anyone?").unwrap();
    w.wait(2 * MS);
    assert_eq!(w.read(server), errno(ECONNRESET));
}

#[test]
fn the_user_timeout_gives_up_sooner() {
    let mut w = World::new(1);
    let (client, _) = w.connection();
    w.set(client, SOL_TCP, TCP_USER_TIMEOUT, 5000);
    w.cut(true);
    w.send(client, b"x").unwrap();
    assert_eq!(w.wait_for(client, ERR), 5000);
    assert_eq!(w.read(client), errno(ETIMEDOUT));
}

#[test]
fn keep_alive_spares_a_quiet_peer_and_finds_a_lost_one() {
    let mut w = World::new(1);
    let (client, _) = w.connection();
    w.set(client, SOL_SOCKET, SO_KEEPALIVE, 1);
    w.set(client, SOL_TCP, TCP_KEEPIDLE, 10);
    w.set(client, SOL_TCP, TCP_KEEPINTVL, 2);
    w.set(client, SOL_TCP, TCP_KEEPCNT, 3);
    w.wait(101 * SECOND);
    assert_eq!(w.wakeups(), []);
    w.cut(true);
    assert_eq!(w.wait_for(client, ERR) / 1000, 9 + 3 * 2);
    assert_eq!(w.error(client), ETIMEDOUT);
}

#[test]
fn an_orphan_delivers_after_a_cut_and_then_goes_away() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.cut(true);
    w.send(client, b"last words").unwrap();
    w.close(client);
    w.wait(10 * SECOND);
    w.cut(false);
    w.wait_for(server, IN);
    assert_eq!(w.read(server).unwrap(), b"last words");
    w.wait(61 * SECOND);
    assert_eq!(w.read(server).unwrap(), b"");
    assert_eq!(w.net.socket_count(), 1);
}

#[test]
fn an_orphan_gives_up_in_under_two_minutes() {
    let mut w = World::new(1);
    let (client, _) = w.connection();
    w.cut(true);
    w.close(client);
    w.wait(100 * SECOND);
    assert_eq!(w.net.socket_count(), 2);
    w.wait(10 * SECOND);
    assert_eq!(w.net.socket_count(), 1);
}

#[test]
fn a_new_connection_between_the_same_ports_displaces_a_stale_one() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    let mut servers = Vec::new();
    for _ in 0..2 {
        let client = w.tcp(w.app);
        w.net.bind(client, &inet("10.0.0.3:999")).unwrap();
        w.net.set_option(0, client, SOL_SOCKET, SO_LINGER, &[1, 0, 0, 0, 0, 0, 0, 0]).unwrap();
        assert_eq!(w.net.connect(w.now, client, &inet(DB), false), errno(EINPROGRESS));
        w.wait_for(listener, IN);
        servers.push(w.net.accept(listener).unwrap().0);
        w.cut(true);
        w.close(client);
        w.cut(false);
    }
    assert_eq!((w.error(servers[0]), w.error(servers[1])), (ECONNRESET, 0));
}

#[test]
fn a_delay_slows_one_direction() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.impair(&[delay(80 * MS, 90 * MS)]);
    w.send(client, b"x").unwrap();
    assert!((80..=90).contains(&w.wait_for(server, IN)));
    w.send(server, b"y").unwrap();
    assert_eq!(w.wait_for(client, IN), 0);
}
