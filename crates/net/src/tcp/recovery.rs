//! What the sender believes lost, and how much it dares to have in flight.

use std::ops::Range;

use super::{MSS, Segment};

const PACKET: u64 = MSS as u64;
/// The congestion window until the first loss, which spares healthy links a slow start.
const UNLIMITED: u64 = 1 << 30;
/// Linux's initial window, which a connection that never fills it keeps.
const INITIAL_WINDOW: u64 = 10 * PACKET;

#[derive(Clone, Copy)]
struct Congestion {
    window: u64,
    /// Slow start ends here.
    threshold: u64,
}

/// The answer to one or more losses in a window of data.
struct Episode {
    /// It is over when this is acknowledged.
    end: u64,
    /// When it began and what held before, until an acknowledgement shows whether it was needed.
    undo: Option<(u64, Congestion)>,
}

/// Methods take `flight`: from the first byte not acknowledged to the first never sent.
pub(super) struct Recovery {
    /// What the peer holds beyond a hole.
    sacked: Vec<Range<u64>>,
    /// Before this, all that the peer does not hold counts as lost.
    lost_end: u64,
    /// Before this, it has been sent again.
    resent_end: u64,
    /// Data past this left after the first hole was resent. If it arrives, that was lost again.
    witness: u64,
    congestion: Congestion,
    episode: Option<Episode>,
}

impl Default for Recovery {
    fn default() -> Self {
        let congestion = Congestion { window: UNLIMITED, threshold: UNLIMITED };
        Self {
            sacked: Vec::new(),
            lost_end: 0,
            resent_end: 0,
            witness: 0,
            congestion,
            episode: None,
        }
    }
}

fn total(runs: &[Range<u64>]) -> u64 {
    runs.iter().map(|run| run.end - run.start).sum()
}

impl Recovery {
    pub fn is_under_way(&self) -> bool {
        self.episode.is_some()
    }

    /// The congestion window and the end of slow start, in bytes, once a loss has set them.
    pub fn congestion(&self) -> Option<[u64; 2]> {
        let Congestion { window, threshold } = self.congestion;
        (threshold != UNLIMITED).then_some([window, threshold])
    }

    /// How many bytes the peer holds beyond a hole, how many are lost, and how many went again.
    pub fn scoreboard(&self, flight: &Range<u64>) -> [u64; 3] {
        let before = |end| self.missing(flight.start..end);
        [total(&self.sacked), before(self.lost_end), before(self.resent_end)]
    }

    /// The first stretch that is lost and not yet sent again.
    pub fn next_lost(&self, flight: &Range<u64>) -> Option<Range<u64>> {
        let mut start = self.resent_end.max(flight.start);
        for run in &self.sacked {
            if start < run.start {
                return Some(start..run.start);
            }
            start = start.max(run.end);
        }
        (start < self.lost_end).then_some(start..self.lost_end)
    }

    /// How many bytes may go from `start`. The first hole never waits, as in fast retransmit.
    pub fn allowance(&self, flight: &Range<u64>, start: u64) -> u64 {
        let resent = self.missing(flight.start..self.resent_end);
        let in_flight = resent + flight.end - self.lost_end.max(flight.start);
        match self.congestion.window.saturating_sub(in_flight) {
            room if room >= PACKET => room,
            _ if start == flight.start => PACKET,
            _ => 0,
        }
    }

    pub fn note_resent(&mut self, flight: &Range<u64>, resent: &Range<u64>) {
        self.resent_end = resent.end;
        if resent.start == flight.start {
            self.witness = flight.end;
        }
    }

    /// Takes in a segment that has just acknowledged `gained` more bytes.
    pub fn note_ack(&mut self, now_ns: u64, flight: &Range<u64>, gained: u64, segment: &Segment) {
        if gained > 0 {
            self.advance(flight, gained, segment.echo_ns);
        }
        // Acknowledgements can pass each other, but the peer never gives up what it holds.
        if gained > 0 || total(&segment.sacked) > total(&self.sacked) {
            self.sacked.clone_from(&segment.sacked);
        }
        let Some(held_end) = self.sacked.last().map(|run| run.end) else { return };
        self.begin(now_ns, flight);
        self.lost_end = self.lost_end.max(held_end);
        if held_end > self.witness {
            self.resent_end = flight.start;
        }
    }

    pub fn note_timeout(&mut self, now_ns: u64, flight: &Range<u64>) {
        self.begin(now_ns, flight);
        self.congestion.window = PACKET;
        (self.resent_end, self.lost_end) = (flight.start, flight.end);
    }

    fn advance(&mut self, flight: &Range<u64>, gained: u64, echo_ns: Option<u64>) {
        self.witness = flight.end;
        let undo = self.episode.as_mut().and_then(|episode| episode.undo.take());
        if let Some((began_ns, before)) = undo
            && echo_ns.is_some_and(|echo_ns| echo_ns < began_ns)
        {
            // The original arrived, so it was only late.
            (self.congestion, self.lost_end, self.episode) = (before, self.resent_end, None);
        }
        self.episode.take_if(|episode| episode.end <= flight.start);
        let Congestion { window, threshold } = &mut self.congestion;
        if window < threshold {
            *window = (*window + gained).min(*threshold);
        } else if *window < UNLIMITED && self.episode.is_none() {
            *window += (PACKET * gained.min(*window)).div_ceil(*window);
        }
    }

    /// Shrinks the window to 0.7 of what was in use, as CUBIC does, once for each episode.
    fn begin(&mut self, now_ns: u64, flight: &Range<u64>) {
        if self.episode.is_none() {
            self.episode = Some(Episode { end: flight.end, undo: Some((now_ns, self.congestion)) });
            let used = match self.congestion.window {
                // No slow start has earned more.
                UNLIMITED => INITIAL_WINDOW,
                window => window.min((flight.end - flight.start).max(INITIAL_WINDOW)),
            };
            let window = (used * 7 / 10).max(2 * PACKET);
            self.congestion = Congestion { window, threshold: window };
        }
    }

    /// How much of the range the peer does not hold.
    fn missing(&self, Range { start, end }: Range<u64>) -> u64 {
        let overlap = |run: &Range<u64>| run.end.min(end).saturating_sub(run.start.max(start));
        end.saturating_sub(start) - self.sacked.iter().map(overlap).sum::<u64>()
    }
}
