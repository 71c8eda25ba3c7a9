//! Seeded storms.

use elsewhen_net::poll::{IN, OUT};
use elsewhen_net::{Address, Error, LinkFaults, SocketId};
use libc::*;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::world::*;

/// More than the first window, so that flow control takes part.
const STREAM_BYTES: usize = 1_300_000;

/// A program that trusts edges: after `WouldBlock` it does nothing until the next one.
struct Peer {
    socket: SocketId,
    ready: u32,
    sent: usize,
    received: Vec<u8>,
    done: bool,
}

impl Peer {
    fn new(socket: SocketId) -> Self {
        Self { socket, ready: IN | OUT, sent: 0, received: Vec::new(), done: false }
    }

    fn step(&mut self, w: &mut World, stream: &[u8], random: &mut Pcg64Mcg) {
        // Each host's clock runs a little ahead of the network's.
        let now = w.now + random.random_range(0..50_000);
        if self.ready & OUT != 0 && self.sent < stream.len() {
            let end = stream.len().min(self.sent + random.random_range(1..9000));
            match w.net.send(now, self.socket, &stream[self.sent..end], None) {
                Err(Error::WouldBlock) => self.ready &= !OUT,
                result => self.sent += result.unwrap(),
            }
            if self.sent == stream.len() {
                w.net.shutdown(now, self.socket, SHUT_WR).unwrap();
            }
        }
        if self.ready & IN != 0 {
            match w.net.receive(now, self.socket, random.random_range(1..6000), false) {
                Err(Error::WouldBlock) => self.ready &= !IN,
                result => {
                    let bytes = result.unwrap().bytes;
                    self.done = bytes.is_empty();
                    self.received.extend(bytes);
                }
            }
        }
    }
}

fn disturb(w: &mut World, random: &mut Pcg64Mcg) {
    let (from, to) = if random.random() { (w.app, w.db) } else { (w.db, w.app) };
    let delay_ns_max = if random.random_ratio(1, 4) { 400 * MS } else { 0 };
    let faults = LinkFaults { cut: random.random_ratio(1, 4), delay_ns_min: 0, delay_ns_max };
    w.net.set_link(from, to, faults);
}

/// Sends a stream each way through cuts and delays, checks both, and returns every wakeup.
fn storm(network_seed: u64, program_seed: u64) -> Vec<(u64, SocketId, u32)> {
    let mut random = Pcg64Mcg::seed_from_u64(program_seed);
    let stream: Vec<u8> = (0..STREAM_BYTES).map(|at| (at % 251) as u8).collect();
    let mut w = World::new(network_seed);
    let mut peers = <[_; 2]>::from(w.connection()).map(Peer::new);
    for peer in &peers {
        w.set(peer.socket, SOL_SOCKET, SO_SNDBUF, random.random_range(1..40_000));
        w.set(peer.socket, SOL_SOCKET, SO_RCVBUF, random.random_range(1..40_000));
    }
    let mut trace = Vec::new();
    while !peers.iter().all(|peer| peer.done) {
        assert!(w.now < 3600 * SECOND, "seed {program_seed} is stuck");
        if random.random_ratio(1, 10) {
            disturb(&mut w, &mut random);
        }
        peers[random.random_range(0..2)].step(&mut w, &stream, &mut random);
        let longest_ns = if random.random_ratio(1, 10) { 100 * MS } else { MS };
        w.wait(random.random_range(0..longest_ns));
        for (socket, bits) in w.wakeups() {
            trace.push((w.now, socket, bits));
            peers[usize::from(socket != peers[0].socket)].ready |= bits;
        }
    }
    for peer in peers {
        assert!(peer.received == stream, "seed {program_seed} damaged the stream");
        w.close(peer.socket);
    }
    w.wait(1000 * SECOND);
    assert_eq!((w.net.socket_count(), w.net.next_due_ns()), (0, None));
    trace
}

#[test]
fn streams_survive_cuts_and_delays() {
    for seed in 0..40 {
        assert!(!storm(seed, seed).is_empty());
    }
}

#[test]
fn equal_seeds_give_equal_traces() {
    assert_eq!(storm(1, 1), storm(1, 1));
    assert_ne!(storm(1, 1), storm(2, 1));
}

fn any_call(w: &mut World, open: &mut Vec<SocketId>, kind: (i32, i32), random: &mut Pcg64Mcg) {
    let host = if random.random() { w.app } else { w.db };
    if open.len() < 6 {
        let socket = w.net.socket(host, kind.0, kind.1, 0, USER).unwrap();
        w.set(socket, SOL_SOCKET, SO_REUSEADDR, 1);
        w.set(socket, SOL_SOCKET, SO_RCVBUF, 1);
        open.push(socket);
    }
    let address = match (kind.0, random.random_range(0..8)) {
        (_, 0) => Address::Unspecified,
        (AF_UNIX, key) => Address::decode(b"\x01\0path").unwrap().with_key(key % 2),
        (_, pick) => inet([DB, DB, "0.0.0.0:5432", "10.0.0.3:5432"][pick as usize % 4]),
    };
    let at = random.random_range(0..open.len());
    let (id, now) = (open[at], w.now);
    assert!(!w.net.describe(id).is_empty());
    match random.random_range(0..16) {
        0 => w.close(open.swap_remove(at)),
        1 | 2 => drop(w.net.bind(id, &address)),
        3 => drop(w.net.listen(id, 1)),
        4 | 5 => open.extend(w.net.accept(id).map(|(child, _)| child)),
        6..=8 => drop(w.net.connect(now, id, &address, random.random())),
        9 | 10 => {
            drop(w.net.send(now, id, &[1; 2000], random.random_bool(0.2).then_some(&address)))
        }
        11 => drop(w.net.receive(now, id, 1500, random.random())),
        12 => drop(w.net.shutdown(now, id, random.random_range(0..3))),
        13 => disturb(w, random),
        _ => w.wait(1 << random.random_range(16..34)),
    }
}

#[test]
fn calls_in_any_order_leave_nothing_behind() {
    let tcp = (AF_INET, SOCK_STREAM);
    let unix = [SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET].map(|socket_type| (AF_UNIX, socket_type));
    let kinds = [&[tcp; 4][..], &[(AF_INET, SOCK_DGRAM)], &unix].concat();
    for (seed, &kind) in (0..160).zip(kinds.iter().cycle()) {
        let (mut w, mut open) = (World::new(seed), Vec::new());
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        for _ in 0..2000 {
            any_call(&mut w, &mut open, kind, &mut random);
        }
        open.into_iter().for_each(|socket| w.close(socket));
        w.wait(1000 * SECOND);
        assert_eq!((w.net.socket_count(), w.net.next_due_ns()), (0, None), "seed {seed}");
    }
}
