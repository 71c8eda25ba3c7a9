//! Seeded storms.

use elsewhen_net::poll::{IN, OUT};
use elsewhen_net::{
    Address, Connections, Distribution, Error, Impairment, LinkFault, Odds, SocketId,
};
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
    chunk_bytes_max: usize,
    sent: usize,
    received: Vec<u8>,
    /// The end of the peer's stream, or the first error.
    outcome: Option<elsewhen_net::Result<()>>,
}

impl Peer {
    fn new(w: &mut World, socket: SocketId, random: &mut Pcg64Mcg) -> Self {
        if random.random() {
            w.set(socket, SOL_SOCKET, SO_SNDBUF, random.random_range(1..40_000));
            w.set(socket, SOL_SOCKET, SO_RCVBUF, random.random_range(1..40_000));
        }
        let chunk_bytes_max = 1 << random.random_range(10..18);
        Self { socket, ready: IN | OUT, chunk_bytes_max, sent: 0, received: vec![], outcome: None }
    }

    fn failed(&self) -> bool {
        matches!(self.outcome, Some(Err(_)))
    }

    fn step(&mut self, w: &mut World, stream: &[u8], random: &mut Pcg64Mcg) {
        // Each host's clock runs a little ahead of the network's.
        let now = w.now + random.random_range(0..50_000);
        if self.ready & OUT != 0 && self.sent < stream.len() && !self.failed() {
            let end = stream.len().min(self.sent + random.random_range(1..self.chunk_bytes_max));
            match w.net.send(now, self.socket, &stream[self.sent..end], None) {
                Ok(count) => self.sent += count,
                Err(Error::WouldBlock) => self.ready &= !OUT,
                Err(error) => self.outcome = Some(Err(error)),
            }
            if self.sent == stream.len() {
                w.net.shutdown(now, self.socket, SHUT_WR).unwrap();
            }
        }
        if self.ready & IN != 0 && self.outcome.is_none() {
            let max = random.random_range(1..self.chunk_bytes_max);
            match w.net.receive(now, self.socket, max, false) {
                Ok(received) if received.bytes.is_empty() => self.outcome = Some(Ok(())),
                Ok(received) => self.received.extend(received.bytes),
                Err(Error::WouldBlock) => self.ready &= !IN,
                Err(error) => self.outcome = Some(Err(error)),
            }
        }
    }
}

/// Any that leaves a connection alive and its data whole.
fn any_impairment(random: &mut Pcg64Mcg) -> Impairment {
    use Distribution::*;
    let odds = Odds(Odds::CERTAIN.0 >> random.random_range(0..8));
    let delay_ns_max = 1 << random.random_range(12..33);
    let distribution = [Uniform, Normal, Exponential, Pareto][random.random_range(0..4)];
    match random.random_range(0..12) {
        0 => Impairment::Cut,
        1 => Impairment::Clog,
        2 | 3 => Impairment::Delay { distribution, delay_ns_min: 0, delay_ns_max },
        4 | 5 => loss(odds),
        6 => Impairment::Loss { odds, burst_packets: random.random_range(2..20) },
        7 => Impairment::Duplicate { odds },
        8 | 9 => Impairment::Reorder { odds, delay_ns_max },
        _ => Impairment::Bandwidth { bytes_per_second: 1 << random.random_range(9..30) },
    }
}

/// The faults of both directions, of which one begins or ends at a time.
#[derive(Default)]
struct Weather {
    faults: [Vec<LinkFault>; 2],
    extra: Option<Impairment>,
}

impl Weather {
    fn change(&mut self, w: &mut World, random: &mut Pcg64Mcg) {
        let direction = random.random_range(0..2);
        let faults = &mut self.faults[direction];
        let at = random.random_range(0..5);
        if at < faults.len() {
            faults.remove(at);
        } else {
            let extra = self.extra.filter(|_| random.random_ratio(1, 20));
            let impairment = extra.unwrap_or_else(|| any_impairment(random));
            let share = percent([100, 50][random.random_range(0..2)]);
            let connections = Connections { port: None, share };
            faults.push(LinkFault { id: random.random(), connections, impairment });
        }
        let (from, to) = [(w.app, w.db), (w.db, w.app)][direction];
        w.net.set_link_faults(w.now, from, to, faults.clone());
    }
}

#[derive(Debug, PartialEq)]
struct Storm {
    wakeups: Vec<(u64, SocketId, u32)>,
    errors: Vec<Error>,
    /// Whether each end got the stream, or after an error, a start of it.
    intact: bool,
}

/// Sends a stream each way through a minute of changing faults, and on after they heal.
fn storm(network_seed: u64, program_seed: u64, extra: Option<Impairment>) -> Storm {
    let mut random = Pcg64Mcg::seed_from_u64(program_seed);
    let stream = pattern(STREAM_BYTES);
    let mut w = World::new(network_seed);
    let mut peers = <[_; 2]>::from(w.connection()).map(|id| Peer::new(&mut w, id, &mut random));
    let (mut weather, mut wakeups) = (Some(Weather { extra, ..Weather::default() }), Vec::new());
    let steps_per_change = 1 << random.random_range(2..9);
    while peers.iter().any(|peer| peer.outcome.is_none()) {
        assert!(w.now < 600 * SECOND, "seed {program_seed} is stuck");
        if w.now > 60 * SECOND && weather.take().is_some() {
            w.impair_both(&[]);
        }
        if let Some(weather) = &mut weather
            && random.random_ratio(1, steps_per_change)
        {
            weather.change(&mut w, &mut random);
        }
        peers[random.random_range(0..2)].step(&mut w, &stream, &mut random);
        let longest_ns = if random.random_ratio(1, 10) { 100 * MS } else { MS };
        w.wait(random.random_range(0..longest_ns));
        for (socket, bits) in w.wakeups() {
            wakeups.push((w.now, socket, bits));
            peers[usize::from(socket != peers[0].socket)].ready |= bits;
        }
    }
    let intact = peers.iter().all(|peer| {
        stream.starts_with(&peer.received) && (peer.failed() || peer.received.len() == stream.len())
    });
    peers.iter().for_each(|peer| w.close(peer.socket));
    w.wait(1000 * SECOND);
    assert_eq!((w.net.socket_count(), w.net.next_due_ns()), (0, None));
    let errors = peers.into_iter().filter_map(|peer| peer.outcome?.err()).collect();
    Storm { wakeups, errors, intact }
}

#[test]
fn streams_survive_any_stack_of_faults_that_heals() {
    for seed in 0..200 {
        let Storm { errors, intact, .. } = storm(seed, seed, None);
        assert_eq!((errors, intact), (vec![], true), "seed {seed}");
    }
}

#[test]
fn a_reset_ends_a_stream_with_an_error_and_no_damage() {
    let mut resets = 0;
    for seed in 0..40 {
        let Storm { errors, intact, .. } = storm(seed, seed, Some(Impairment::Reset));
        let expected = |error: &Error| matches!(error, Error::Errno(ECONNRESET | EPIPE));
        assert!(intact && errors.iter().all(expected), "seed {seed}: {errors:?}");
        resets += errors.len();
    }
    assert!(resets > 10);
}

#[test]
fn only_corruption_damages_a_stream() {
    let corrupt = Impairment::Corrupt { odds: percent(10) };
    assert!((0..20).any(|seed| !storm(seed, seed, Some(corrupt)).intact));
}

#[test]
fn equal_seeds_give_equal_traces() {
    for seed in 0..10 {
        assert_eq!(storm(seed, seed, None), storm(seed, seed, None));
    }
    assert_ne!(storm(1, 1, None), storm(2, 1, None));
}

fn disturb(w: &mut World, random: &mut Pcg64Mcg) {
    let host = if random.random() { w.app } else { w.db };
    let stack = [any_impairment(random), any_impairment(random)];
    match random.random_range(0..20) {
        0 => w.net.power_off(w.now, host),
        1..=4 => w.net.power_on(w.now, host),
        5 => w.impair(&[Impairment::Reset]),
        6..=12 => w.impair(&stack[random.random_range(0..3)..]),
        _ => w.impair_back(&stack[random.random_range(0..3)..]),
    }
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
