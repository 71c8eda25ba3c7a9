//! TCP when chosen packets are lost, late, repeated or reset.

use elsewhen_net::Error::WouldBlock;
use elsewhen_net::Impairment::{self, *};
use elsewhen_net::poll::{ERR, IN, OUT};
use elsewhen_net::{Connections, LinkFault, Odds, SocketId};
use libc::*;

use crate::world::*;

const LOSE: Impairment = Loss { odds: Odds::CERTAIN, burst_packets: 1 };
const REPEAT: Impairment = Duplicate { odds: Odds::CERTAIN };
const HOLD_BACK: Impairment = Reorder { odds: Odds::CERTAIN, delay_ns_max: 20 * SECOND };

fn send_under(w: &mut World, impairment: Impairment, client: SocketId, bytes: &[u8]) {
    w.impair(&[impairment]);
    w.send(client, bytes).unwrap();
    w.impair(&[]);
}

fn dial_from_fixed_port(w: &mut World) -> SocketId {
    let client = w.tcp(w.app);
    w.net.bind(client, &inet("10.0.0.3:999")).unwrap();
    assert_eq!(w.net.connect(w.now, client, &inet(DB), false), errno(EINPROGRESS));
    client
}

#[test]
fn data_beyond_a_hole_is_kept_until_the_hole_fills() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    // With no way back, nothing is repaired: only the originals can make the stream whole.
    w.impair_back(&[Cut]);
    send_under(&mut w, Reorder { odds: Odds::CERTAIN, delay_ns_max: 150 * MS }, client, b"one ");
    w.send(client, b"two").unwrap();
    w.net.shutdown(w.now, client, SHUT_WR).unwrap();
    w.wait(MS);
    assert_eq!(w.read(server), Err(WouldBlock));
    assert!(w.wait_for(server, IN) <= 150);
    assert_eq!([w.read(server).unwrap(), w.read(server).unwrap()], [&b"one two"[..], b""]);
}

#[test]
fn several_holes_are_repaired_in_one_round_trip() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.impair_back(&[delay(20 * MS, 20 * MS)]);
    for _ in 0..5 {
        send_under(&mut w, LOSE, client, b"a");
        w.send(client, b"b").unwrap();
    }
    w.wait(23 * MS);
    assert_eq!(w.read(server).unwrap(), b"ababababab");
}

#[test]
fn a_lost_retransmission_is_noticed_from_later_data() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    send_under(&mut w, LOSE, client, b"a");
    w.send(client, b"b").unwrap();
    w.impair(&[LOSE]);
    w.wait(5 * MS);
    w.impair(&[]);
    w.send(client, b"c").unwrap();
    assert!(w.wait_for(server, IN) <= 1);
    assert_eq!(w.read(server).unwrap(), b"abc");
}

#[test]
fn a_lost_tail_is_probed_for_but_a_lone_packet_waits_for_the_timeout() {
    for (length, expected_ms) in [(5000, 2..7), (100, 200..203)] {
        let mut w = World::new(1);
        let (client, server) = w.connection();
        send_under(&mut w, LOSE, client, &pattern(length));
        assert!(expected_ms.contains(&w.wait_for(server, IN)));
        w.wait(2 * MS);
        assert_eq!(w.read(server).unwrap(), pattern(length));
    }
}

#[test]
fn a_clog_delivers_once_and_at_once_whatever_the_backoff() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.impair(&[Clog]);
    w.send(client, b"early ").unwrap();
    w.wait(30 * SECOND);
    w.send(client, b"late").unwrap();
    w.impair(&[]);
    w.wait(3 * MS);
    assert_eq!(w.read(server).unwrap(), b"early late");
}

#[test]
fn a_lost_window_update_is_found_by_a_probe() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.send(client, &pattern(2 << 20)).unwrap();
    w.wait(SECOND);
    w.impair_back(&[LOSE]);
    assert_eq!(w.read(server).unwrap().len(), 1 << 20);
    w.impair_back(&[]);
    // Probes go at 0.2, 0.6 and 1.4 seconds.
    assert_eq!(w.wait_for(server, IN) / 100, 4);
}

#[test]
fn a_shut_window_times_out_when_probes_go_unanswered_or_by_the_user_timeout() {
    for (user_timeout_ms, seconds) in [(0, 923..927), (5000, 4..5)] {
        let mut w = World::new(1);
        let (client, _) = w.connection();
        w.set(client, SOL_TCP, TCP_USER_TIMEOUT, user_timeout_ms);
        w.send(client, &pattern(2 << 20)).unwrap();
        w.wait(100 * MS);
        w.cut(user_timeout_ms == 0);
        assert!(seconds.contains(&(w.wait_for(client, ERR) / 1000)));
        assert_eq!(w.error(client), ETIMEDOUT);
    }
}

#[test]
fn a_handshake_survives_the_loss_of_any_of_its_packets() {
    for lost in 0..3 {
        let mut w = World::new(1);
        let listener = w.listener(DB, 8);
        w.impair(if lost == 0 { &[LOSE] } else { &[] });
        let client = w.dial(w.app, DB);
        w.impair(if lost == 2 { &[LOSE] } else { &[] });
        w.impair_back(if lost == 1 { &[LOSE] } else { &[] });
        w.wait(100 * MS);
        w.impair_both(&[]);
        assert_eq!(w.wait_for(listener, IN) / 100, 9);
        assert_eq!(w.net.readiness(client) & (OUT | ERR), OUT);
    }
}

#[test]
fn a_lost_refusal_comes_again_with_the_next_syn() {
    let mut w = World::new(1);
    w.impair_back(&[LOSE]);
    let client = w.dial(w.app, DB);
    w.wait(500 * MS);
    w.impair_back(&[]);
    assert_eq!((w.wait_for(client, ERR), w.error(client)), (500, ECONNREFUSED));
}

#[test]
fn a_lost_fin_is_sent_again_and_time_wait_answers_a_second_one() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.impair(&[LOSE]);
    w.close(client);
    w.impair(&[]);
    assert_eq!(w.wait_for(server, IN) / 100, 2);
    w.impair(&[LOSE]);
    w.close(server);
    w.wait(100 * MS);
    assert_eq!(w.net.socket_count(), 2);
    w.impair(&[]);
    w.wait(200 * MS);
    assert_eq!(w.net.socket_count(), 1);
}

#[test]
fn a_connection_with_every_packet_doubled_looks_the_same() {
    let mut w = World::new(1);
    w.impair_both(&[REPEAT]);
    let listener = w.listener(DB, 8);
    let client = w.dial(w.app, DB);
    w.wait(2 * MS);
    let (server, _) = w.net.accept(listener).unwrap();
    w.send(client, b"once").unwrap();
    w.close(client);
    w.wait(SECOND);
    assert_eq!([w.read(server).unwrap(), w.read(server).unwrap()], [&b"once"[..], b""]);
    assert_eq!((w.error(server), w.net.accept(listener)), (0, Err(WouldBlock)));
}

#[test]
fn late_packets_of_an_earlier_connection_do_not_touch_the_next() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    let old = dial_from_fixed_port(&mut w);
    w.wait(2 * MS);
    w.impair(&[HOLD_BACK, REPEAT]);
    w.send(old, b"stale").unwrap();
    w.net.shutdown(w.now, old, SHUT_WR).unwrap();
    w.net.set_option(w.now, old, SOL_SOCKET, SO_LINGER, &[1, 0, 0, 0, 0, 0, 0, 0]).unwrap();
    w.close(old);
    w.impair(&[]);
    w.net.accept(listener).unwrap();
    let client = dial_from_fixed_port(&mut w);
    w.wait_for(listener, IN);
    let (server, _) = w.net.accept(listener).unwrap();
    assert!(w.net.next_due_ns() > Some(w.now + 2 * MS), "nothing is late");
    w.wait(20 * SECOND);
    w.send(client, b"fresh").unwrap();
    w.wait(MS);
    assert_eq!([w.read(server), w.read(server)], [Ok(b"fresh".to_vec()), Err(WouldBlock)]);
}

#[test]
fn a_late_syn_opens_nothing() {
    let mut w = World::new(1);
    let listener = w.listener(DB, 8);
    w.impair(&[HOLD_BACK]);
    let client = dial_from_fixed_port(&mut w);
    w.impair(&[]);
    w.wait_for(listener, IN);
    let (server, _) = w.net.accept(listener).unwrap();
    w.close(server);
    w.wait(2 * MS);
    w.close(client);
    w.wait(2 * MS);
    assert!(w.net.next_due_ns() < Some(20 * SECOND), "the first SYN is not late");
    w.wait(30 * SECOND);
    assert_eq!((w.net.accept(listener), w.net.socket_count()), (Err(WouldBlock), 1));
}

#[test]
fn a_reset_hits_both_ends_of_the_chosen_idle_connections() {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.listener("10.0.0.2:80", 1);
    let spared = w.dial(w.app, "10.0.0.2:80");
    let connections = Connections { port: Some(5432), ..Connections::ALL };
    let reset = LinkFault { id: 1, connections, impairment: Reset };
    w.net.set_link_faults(w.now, w.db, w.app, vec![reset]);
    assert_eq!([w.read(client), w.read(server)], [errno(ECONNRESET), errno(ECONNRESET)]);
    w.wait(SECOND);
    assert_eq!(w.send(spared, b"x"), Ok(1));
}

#[test]
fn a_reset_in_either_direction_refuses_new_connections_until_it_ends() {
    for impair in [World::impair, World::impair_back] {
        let mut w = World::new(1);
        let listener = w.listener(DB, 8);
        impair(&mut w, &[Reset]);
        let client = w.dial(w.app, DB);
        w.wait(2 * MS);
        assert_eq!((w.error(client), w.net.socket_count()), (ECONNREFUSED, 2));
        impair(&mut w, &[]);
        w.dial(w.app, DB);
        assert!(w.wait_for(listener, IN) <= 1);
    }
}
