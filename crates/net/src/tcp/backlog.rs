//! Data that is acknowledged, but reaches its program late and piece by piece, as behind a proxy.
//!
//! A program that wakes from a pause would otherwise find all that came meanwhile at once. It would
//! then take it in nearly the same order every time, one connection after the other.

use std::collections::{BTreeMap, VecDeque};

use rand::Rng;

use super::connection::{Connection, Io};
use crate::host::HostId;
use crate::network::Network;
use crate::poll::READABLE;

/// A connection lags by the whole time, halved this often.
const HALVINGS: std::ops::RangeInclusive<u32> = 1..=7;
/// The connections from one peer lag alike, but for one in this many.
const LONER_SHARE: u32 = 4;

#[derive(Default)]
pub(super) struct Backlog {
    /// Each with the time at which it came. A FIN is an empty one.
    pieces: VecDeque<(u64, VecDeque<u8>)>,
    pub bytes: usize,
    pub due_ns: Option<u64>,
    replay: Option<Box<Replay>>,
}

/// After `lag_ns`, what came during `held` comes again, pressed into another `lag_ns`.
struct Replay {
    held: std::ops::Range<u64>,
    lag_ns: u64,
}

impl Backlog {
    fn schedule(&mut self) {
        self.due_ns =
            self.replay.as_ref().zip(self.pieces.front()).map(|(replay, &(came_ns, _))| {
                let Replay { held, lag_ns } = &**replay;
                let part = u128::from(came_ns.min(held.end).saturating_sub(held.start));
                let whole = u128::from(held.end - held.start).max(1);
                held.end + lag_ns + (u128::from(*lag_ns) * part / whole) as u64
            });
    }
}

impl Connection {
    /// Keeps back what has just come in beyond `known` bytes, if it must wait. Says whether it did.
    pub(super) fn withhold(&mut self, io: &Io, known: usize) -> bool {
        let (bytes, backlog) = (&mut self.incoming.bytes, &mut self.incoming.backlog);
        if backlog.pieces.is_empty() && !io.wire.withholding.contains_key(&io.common.host) {
            return false;
        }
        backlog.bytes += bytes.len() - known;
        let data = Some(bytes.split_off(known)).filter(|piece| !piece.is_empty());
        let pieces = data.into_iter().chain(self.incoming.finished.then(VecDeque::new));
        backlog.pieces.extend(pieces.map(|piece| (io.wire.now_ns, piece)));
        true
    }

    pub(super) fn hand_over_piece(&mut self, io: &mut Io) {
        let backlog = &mut self.incoming.backlog;
        let (_, piece) = backlog.pieces.pop_front().expect("one was due");
        backlog.schedule();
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
        self.incoming.bytes.extend(pieces.into_iter().flat_map(|(_, piece)| piece));
    }
}

impl Network {
    /// From now on, programs on the host see no new TCP data.
    pub fn withhold_input(&mut self, now_ns: u64, host: HostId) {
        self.wire.withholding.entry(host).or_insert(now_ns);
    }

    /// Each connection catches up at its own pace, and all have done so after `span_ns`.
    pub fn release_input(&mut self, now_ns: u64, host: HostId, span_ns: u64) {
        let Some(since_ns) = self.wire.withholding.remove(&host) else { return };
        self.at(now_ns, |network| {
            let mut peers = BTreeMap::new();
            for (flow, id) in network.hosts[host.0].connections.clone() {
                let random = &mut network.hosts[host.0].random;
                let own_ns =
                    random.random_range(span_ns / 2..=span_ns) >> random.random_range(HALVINGS);
                let usual_ns = *peers.entry(flow.remote.ip()).or_insert(own_ns);
                let lag_ns = if random.random_ratio(1, LONER_SHARE) { own_ns } else { usual_ns };
                network.drive(id, |connection, io| {
                    let held = since_ns.min(io.wire.now_ns)..io.wire.now_ns;
                    connection.incoming.backlog.replay = Some(Box::new(Replay { held, lag_ns }));
                    connection.incoming.backlog.schedule();
                });
            }
        });
    }
}
