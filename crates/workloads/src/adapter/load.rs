//! How hard the clients press, and with which mix.
//!
//! A steady, gentle load never fills a log or leaves writes in flight, and a steady, heavy one costs
//! too much to simulate. So the load is drawn again every few seconds, in the manner of swarm testing.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::Rng;
use tokio::time::Instant;

use super::operations::Mix;
use crate::common::dice;

const PERIOD_SECONDS: RangeInclusive<f64> = 1.0..=8.0;
/// In a burst, each client sends again as soon as it has its answer, up to this many times.
const BURST_OPERATIONS: RangeInclusive<f64> = 2.0..=32.0;
/// The share of operations that only read, which each period picks one of.
const READ_SHARES: [f64; 5] = [0.05, 0.25, 0.5, 0.5, 0.9];
const KEY_TURNOVERS: [u32; 3] = [1, 1, 5];

#[derive(Clone, Copy)]
pub struct Load {
    start: Instant,
    pub end: Instant,
    /// The clients with a lower number than this are at work.
    pub clients: usize,
    pub mix: Mix,
    /// How many operations a client performs at each beat.
    pub burst: u32,
    beat: Duration,
}

/// Each doubling within the range is as likely as the next.
pub fn scaled(range: RangeInclusive<f64>) -> f64 {
    dice().random_range(range.start().ln()..=range.end().ln()).exp()
}

impl Load {
    /// The rate stays at about `rate` operations a second, however they are bunched.
    pub fn draw(clients: &RangeInclusive<u32>, rate: u32) -> Self {
        let (least, most) = (f64::from(*clients.start()), f64::from(*clients.end()));
        let clients = scaled(least..=most + 1.0).clamp(least, most) as u32;
        let burst = if dice().random_ratio(1, 3) { scaled(BURST_OPERATIONS) as u32 } else { 1 };
        let beat = Duration::from_secs(1) * clients * burst / rate;
        let (start, length) = (Instant::now(), Duration::from_secs_f64(scaled(PERIOD_SECONDS)));
        let read_share = READ_SHARES[dice().random_range(0..READ_SHARES.len())];
        let key_turnover = KEY_TURNOVERS[dice().random_range(0..KEY_TURNOVERS.len())];
        let mix = Mix { read_share, key_turnover };
        Self { start, end: start + length, clients: clients as usize, mix, burst, beat }
    }

    /// Clients share their beats, so that their operations overlap even at a low rate.
    pub fn next_beat(&self, is_first: bool) -> Instant {
        let past = self.start.elapsed().div_duration_f64(self.beat) as u32;
        let beat = self.start + self.beat * (past + u32::from(!is_first));
        let offbeat =
            if self.burst > 1 { 0.0 } else { dice().random_range(-1.0..1.0_f64).max(0.0) };
        beat + self.beat.mul_f64(offbeat)
    }
}
