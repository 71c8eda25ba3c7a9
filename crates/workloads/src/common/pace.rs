//! How many clients there are, and when each sends its next request.

use std::time::Duration;

use rand::Rng;
use tokio::time::{Instant, sleep_until};

use super::address::Address;
use super::dice;

/// A client catches up on at most this much delay, so that a long outage does not end in a flood of
/// requests.
const BACKLOG_MAX: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub struct Load {
    /// The address of each server
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', required = true)]
    pub endpoints: Vec<Address>,
    /// Requests a second, over all clients
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub rate: u32,
    /// Concurrent clients, each with one request in flight
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub clients: u32,
}

/// Clients share a beat, so that their requests overlap even at a low rate.
#[derive(Clone)]
pub struct Pace {
    beat: Instant,
    period: Duration,
}

impl Load {
    pub fn pace(&self) -> Pace {
        Pace { beat: Instant::now(), period: Duration::from_secs(1) * self.clients / self.rate }
    }
}

impl Pace {
    pub async fn wait(&mut self) {
        let missed = self.beat.elapsed().saturating_sub(BACKLOG_MAX).div_duration_f64(self.period);
        self.beat += self.period * (1 + missed as u32);
        let offbeat = dice().random_range(-1.0..1.0_f64).max(0.0);
        sleep_until(self.beat + self.period.mul_f64(offbeat)).await;
    }
}
