//! Data that is acknowledged, but reaches its program late and piece by piece, as behind a proxy.
//!
//! A program that wakes from a pause would otherwise find all that came meanwhile at once. It would
//! then take it in nearly the same order every time, one connection after the other.

use std::collections::VecDeque;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::connection::{Connection, Io};
use crate::host::HostId;
use crate::network::Network;
use crate::poll::READABLE;

/// The longest gap between two pieces is the whole time, halved this often.
const HALVINGS: std::ops::RangeInclusive<u32> = 1..=6;

#[derive(Default)]
pub(super) struct Backlog {
    /// A FIN is an empty one.
    pieces: VecDeque<VecDeque<u8>>,
    pub bytes: usize,
    pub due_ns: Option<u64>,
    pace: Option<Box<Pace>>,
}

struct Pace {
    random: Pcg64Mcg,
    gap_ns_max: u64,
    until_ns: u64,
}

impl Pace {
    fn next_ns(&mut self, now_ns: u64) -> u64 {
        self.until_ns.min(now_ns + self.random.random_range(0..=self.gap_ns_max))
    }
}

impl Connection {
    /// Keeps back what has just come in beyond `known` bytes, if it must wait. Says whether it did.
    pub(super) fn withhold(&mut self, io: &Io, known: usize) -> bool {
        let (bytes, backlog) = (&mut self.incoming.bytes, &mut self.incoming.backlog);
        if backlog.pieces.is_empty() && !io.wire.withholding.contains(&io.common.host) {
            return false;
        }
        backlog.bytes += bytes.len() - known;
        backlog.pieces.extend(Some(bytes.split_off(known)).filter(|piece| !piece.is_empty()));
        backlog.pieces.extend(self.incoming.finished.then(VecDeque::new));
        true
    }

    pub(super) fn hand_over_piece(&mut self, io: &mut Io) {
        let backlog = &mut self.incoming.backlog;
        let piece = backlog.pieces.pop_front().expect("one was due");
        let pace = backlog.pace.as_mut().filter(|_| !backlog.pieces.is_empty());
        backlog.due_ns = pace.map(|pace| pace.next_ns(io.wire.now_ns));
        backlog.bytes -= piece.len();
        if piece.is_empty() {
            io.common.read_shut = true;
            self.wake_all(io);
        } else {
            self.incoming.bytes.extend(piece);
            io.wire.wake(io.common.id, READABLE);
        }
    }

    /// The connection is ending, and what it received must stay readable.
    pub(super) fn hand_over_all(&mut self) {
        let pieces = std::mem::take(&mut self.incoming.backlog).pieces;
        self.incoming.bytes.extend(pieces.into_iter().flatten());
    }
}

impl Network {
    /// From now on, programs on the host see no new TCP data.
    pub fn withhold_input(&mut self, host: HostId) {
        self.wire.withholding.insert(host);
    }

    /// Each connection catches up at a pace of its own, and all have done so after `span_ns`.
    pub fn release_input(&mut self, now_ns: u64, host: HostId, span_ns: u64) {
        self.wire.withholding.remove(&host);
        self.at(now_ns, |network| {
            for id in network.hosts[host.0].connections.clone().into_values() {
                let mut random = Pcg64Mcg::from_rng(&mut network.hosts[host.0].random);
                network.drive(id, |connection, io| {
                    let (backlog, now_ns) = (&mut connection.incoming.backlog, io.wire.now_ns);
                    if !backlog.pieces.is_empty() {
                        let gap_ns_max = span_ns >> random.random_range(HALVINGS);
                        let pace =
                            Box::new(Pace { random, gap_ns_max, until_ns: now_ns + span_ns });
                        backlog.due_ns = Some(backlog.pace.insert(pace).next_ns(now_ns));
                    }
                });
            }
        });
    }
}
