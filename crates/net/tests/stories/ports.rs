//! Who may bind what.

use elsewhen_net::poll::ERR;
use elsewhen_net::{Address, settings};
use libc::*;

use crate::world::*;

#[test]
fn a_wildcard_and_a_specific_address_conflict_on_one_host_only() {
    let mut w = World::new(1);
    w.listener(DB, 8);
    let (same, other, udp) = (w.tcp(w.db), w.tcp(w.app), w.udp(w.db));
    assert_eq!(w.net.bind(same, &inet("0.0.0.0:5432")), errno(EADDRINUSE));
    assert_eq!(w.net.bind(same, &inet("127.0.0.1:5432")), Ok(()));
    assert_eq!(w.net.bind(same, &inet("127.0.0.1:1")), errno(EINVAL));
    assert_eq!(w.net.bind(other, &inet(DB)), errno(EADDRNOTAVAIL));
    assert_eq!(w.net.bind(other, &inet("0.0.0.0:5432")), Ok(()));
    assert_eq!(w.net.bind(udp, &inet(DB)), Ok(()));
}

#[test]
fn a_loopback_listener_is_hidden_from_other_hosts() {
    let mut w = World::new(1);
    w.listener("127.0.0.1:5432", 8);
    let client = w.dial(w.app, DB);
    w.wait_for(client, ERR);
    assert_eq!(w.error(client), ECONNREFUSED);
}

#[test]
fn port_zero_draws_an_ephemeral_port() {
    let mut w = World::new(1);
    let listener = w.listener("0.0.0.0:0", 8);
    let Address::Inet(address) = w.net.local_address(listener) else { panic!("not IPv4") };
    assert!(settings::EPHEMERAL_PORTS.contains(&address.port()));
}

#[test]
fn time_wait_holds_the_port_for_a_minute() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.close(server);
    w.wait(MS);
    w.close(client);
    w.wait(59 * SECOND);
    let restarted = w.tcp(w.db);
    assert_eq!(w.net.bind(restarted, &inet(DB)), errno(EADDRINUSE));
    w.wait(2 * SECOND);
    assert_eq!(w.net.bind(restarted, &inet(DB)), Ok(()));
}

#[test]
fn reuse_address_allows_a_restart_but_not_a_second_listener() {
    let mut w = World::new(1);
    let [old, new, rival] = [(); 3].map(|()| {
        let socket = w.tcp(w.db);
        w.set(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        socket
    });
    w.net.bind(old, &inet(DB)).unwrap();
    w.net.listen(old, 8).unwrap();
    w.dial(w.db, DB);
    w.net.accept(old).unwrap();
    assert_eq!(w.net.bind(new, &inet(DB)), errno(EADDRINUSE));
    w.close(old);
    assert_eq!(w.net.bind(new, &inet(DB)), Ok(()));
    assert_eq!(w.net.bind(rival, &inet(DB)), Ok(()));
    assert_eq!(w.net.listen(new, 8), Ok(()));
    assert_eq!(w.net.listen(rival, 8), errno(EADDRINUSE));
}

#[test]
fn reuse_port_spreads_connections() {
    let mut w = World::new(1);
    let listeners = [(); 2].map(|()| {
        let socket = w.tcp(w.db);
        w.set(socket, SOL_SOCKET, SO_REUSEPORT, 1);
        w.net.bind(socket, &inet(DB)).unwrap();
        w.net.listen(socket, 64).unwrap();
        socket
    });
    for _ in 0..20 {
        w.dial(w.app, DB);
    }
    w.wait(2 * MS);
    let [a, b] = listeners.map(|id| std::iter::from_fn(|| w.net.accept(id).ok()).count());
    assert!(a > 0 && b > 0 && a + b == 20, "{a} and {b}");
}
