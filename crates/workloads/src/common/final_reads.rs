//! Once faults are over, a workload reads from every server before it writes again.
//!
//! A write could cover a loss, and a server that nobody asks could hide one.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

/// Only a simulated node has this file.
const FAULTS_FILE: &str = "/proc/elsewhen/faults";
const POLL_PERIOD: Duration = Duration::from_millis(25);
/// A server that has not answered after this long is given up.
pub const PATIENCE: Duration = Duration::from_secs(8);
pub const RETRY_AFTER: Duration = Duration::from_millis(100);
/// Most episodes are judged within this time, and load would only make that costly.
const REST: Duration = Duration::from_secs(3);

pub struct FinalReads {
    readers_left: watch::Sender<usize>,
    /// The other clients go on from then.
    rest_end: Cell<Instant>,
}

impl FinalReads {
    pub fn new(readers: usize) -> Self {
        Self { readers_left: watch::Sender::new(readers), rest_end: Instant::now().into() }
    }

    pub fn are_due(&self) -> bool {
        *self.readers_left.borrow() > 0
            && std::fs::read(FAULTS_FILE).is_ok_and(|text| text == b"over\n")
    }

    pub async fn wait_until_due(&self) {
        while !self.are_due() {
            sleep(POLL_PERIOD).await;
        }
    }

    /// One reader is done. It goes on, to write, once all are.
    pub async fn finish(&self) {
        self.rest_end.set(Instant::now() + REST);
        self.readers_left.send_modify(|count| *count -= 1);
        self.wait_for_readers().await;
    }

    /// Any other operation waits here first.
    pub async fn give_way(&self) {
        if self.are_due() {
            self.wait_for_readers().await;
        }
        if self.rest_end.get() > Instant::now() {
            sleep_until(self.rest_end.get()).await;
        }
    }

    async fn wait_for_readers(&self) {
        _ = self.readers_left.subscribe().wait_for(|&count| count == 0).await;
    }
}
