//! Timers that send signals: those of `timer_create`, which count up from 0, and those of
//! `setitimer`, which have negative numbers.

use crate::base::clock::{Clock, Due};
use crate::base::id::Pid;

#[derive(Clone)]
pub struct Timer {
    pub clock: Clock,
    pub signal: Option<i32>,
    pub thread: Option<Pid>,
    pub value: u64,
    pub due: Option<Due>,
    pub interval_ns: u64,
    pub overruns: i32,
}

impl Timer {
    pub fn new(clock: Clock, signal: Option<i32>, value: u64) -> Self {
        Self { clock, signal, thread: None, value, due: None, interval_ns: 0, overruns: 0 }
    }
}
