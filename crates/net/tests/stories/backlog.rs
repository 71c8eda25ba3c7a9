//! Input that is withheld from a host's programs, and then trickles in.

use std::collections::BTreeSet;

use elsewhen_net::Error::WouldBlock;
use elsewhen_net::SocketId;

use crate::world::*;

const SPAN_NS: u64 = SECOND / 10;

/// Sends each byte alone.
fn spell(w: &mut World, client: SocketId, word: &[u8]) {
    for &byte in word {
        w.send(client, &[byte]).unwrap();
        w.wait(SPAN_NS);
    }
}

#[test]
fn data_keeps_its_order_and_the_end_comes_last() {
    let mut gaps = 0;
    for seed in 0..20 {
        let mut w = World::new(seed);
        let (client, server) = w.connection();
        w.net.withhold_input(w.now, w.db);
        spell(&mut w, client, b"abc");
        w.close(client);
        w.wait(SECOND);
        assert_eq!(w.read(server), Err(WouldBlock));
        w.net.release_input(w.now, w.db, SPAN_NS);
        let mut pieces = Vec::new();
        for _ in 0..1_000 {
            w.wait(SPAN_NS / 1_000);
            pieces.extend(w.read(server));
        }
        pieces.dedup();
        assert_eq!((pieces.concat(), pieces.pop()), (b"abc".into(), Some(Vec::new())));
        assert!(pieces.iter().all(|piece| !piece.is_empty()));
        gaps += pieces.len() - 1;
    }
    assert!(gaps > 10, "{gaps}");
}

#[test]
fn connections_overtake_each_other() {
    let order = |seed| {
        let mut w = World::new(seed);
        let listener = w.listener(DB, 9);
        let clients = [(); 2].map(|()| w.dial(w.app, DB));
        w.wait(SECOND);
        let servers = clients.map(|_| w.net.accept(listener).unwrap().0);
        w.net.withhold_input(w.now, w.db);
        spell(&mut w, clients[0], b"ab");
        spell(&mut w, clients[1], b"xy");
        w.net.release_input(w.now, w.db, SPAN_NS);
        let poll = |_| {
            w.wait(SPAN_NS / 100);
            servers.map(|server| w.read(server).unwrap_or_default()).concat()
        };
        (0..100).flat_map(poll).collect::<Vec<_>>()
    };
    let orders: BTreeSet<_> = (0..200).map(order).collect();
    assert!([b"abxy", b"xyab"].iter().all(|order| orders.contains(&order[..])), "{orders:?}");
}

#[test]
fn a_reset_leaves_the_backlog_readable() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.net.withhold_input(w.now, w.db);
    spell(&mut w, client, b"ab");
    w.impair(&[elsewhen_net::Impairment::Reset]);
    assert_eq!(w.read(server), Ok(b"ab".into()));
}
