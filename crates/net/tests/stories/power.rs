//! Power cuts.

use elsewhen_net::SocketId;
use elsewhen_net::poll::{ERR, IN, OUT};
use libc::*;

use crate::world::*;

fn cut_power(w: &mut World, sockets: &[SocketId]) {
    w.net.power_off(w.now, w.db);
    sockets.iter().for_each(|&socket| w.close(socket));
}

#[test]
fn what_was_on_the_wire_arrives_and_nothing_follows() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    assert_eq!(w.send(server, &pattern(2 << 20)), Ok(2 << 20));
    cut_power(&mut w, &[server]);
    w.wait(SECOND);
    assert!(w.read(client).unwrap() == pattern(1 << 20));
    w.wakeups();
    w.wait(3600 * SECOND);
    assert_eq!((w.wakeups(), w.net.socket_count()), (vec![], 1));
    w.send(client, b"x").unwrap();
    assert_eq!(w.wait_for(client, ERR) / 1000, 925);
    assert_eq!(w.error(client), ETIMEDOUT);
}

#[test]
fn a_retransmission_after_the_reboot_is_reset() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    cut_power(&mut w, &[server]);
    w.send(client, b"x").unwrap();
    w.wait(4 * SECOND);
    w.net.power_on(w.now, w.db);
    w.listener(DB, 1);
    assert_eq!(w.wait_for(client, ERR) / 100, 22);
    assert_eq!(w.read(client), errno(ECONNRESET));
}

#[test]
fn keep_alive_finds_a_half_open_connection() {
    for (reboots, seconds, error) in [(true, 7200, ECONNRESET), (false, 7875, ETIMEDOUT)] {
        let mut w = World::new(1);
        let (client, server) = w.connection();
        w.set(client, SOL_SOCKET, SO_KEEPALIVE, 1);
        cut_power(&mut w, &[server]);
        if reboots {
            w.net.power_on(w.now, w.db);
        }
        assert_eq!((w.wait_for(client, ERR) / 1000, w.error(client)), (seconds, error));
    }
}

#[test]
fn a_connect_times_out_while_the_power_is_off_and_is_refused_after() {
    let mut w = World::new(1);
    cut_power(&mut w, &[]);
    let client = w.dial(w.app, DB);
    assert_eq!((w.wait_for(client, ERR), w.error(client)), (127_000, ETIMEDOUT));
    let client = w.dial(w.app, DB);
    w.wait(2 * SECOND);
    w.net.power_on(w.now, w.db);
    assert_eq!((w.wait_for(client, ERR), w.error(client)), (1000, ECONNREFUSED));
}

#[test]
fn a_dead_host_refuses_no_datagram() {
    let mut w = World::new(1);
    let client = w.udp(w.app);
    w.net.connect(0, client, &inet(DB), true).unwrap();
    w.send(client, b"x").unwrap();
    cut_power(&mut w, &[]);
    w.wait(10 * SECOND);
    assert_eq!(w.error(client), 0);
}

#[test]
fn no_socket_outlives_the_power() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    let [waiting, orphan, unaccepted] = [(); 3].map(|()| w.dial(w.app, DB));
    w.wait(2 * MS);
    for _ in 0..2 {
        let (server, _) = w.net.accept(listener).unwrap();
        w.close(server);
    }
    w.wait(2 * MS);
    w.close(waiting);
    w.wait(2 * MS);
    let shaking = w.dial(w.app, DB);
    w.wait_for(shaking, OUT);
    assert_eq!(w.net.socket_count(), 8);
    cut_power(&mut w, &[listener]);
    assert_eq!(w.net.socket_count(), 3);
    w.wait(SECOND);
    assert_eq!([orphan, unaccepted, shaking].map(|client| w.error(client)), [0; 3]);
    w.net.power_on(w.now, w.db);
    let listener = w.listener(DB, 8);
    w.dial(w.app, DB);
    assert!(w.wait_for(listener, IN) <= 1);
}
