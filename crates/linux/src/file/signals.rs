//! A signalfd, from which a thread reads the signals that it would otherwise take.

use std::cell::Cell;

use super::READABLE;
use crate::signal::SignalSet;
use crate::stop::*;
use crate::task::Task;
use crate::wait::TaskId;

const RECORD_BYTES: u64 = 128;

pub struct SignalFile {
    pub wanted: Cell<SignalSet>,
    pub maker: TaskId,
}

impl SignalFile {
    pub fn readiness(&self, task: &Task) -> u32 {
        task.pending_among(self.wanted.get()).next().map_or(0, |_| READABLE)
    }

    pub fn read(&self, task: &mut Task, len: u64) -> Outcome<Vec<u8>> {
        require(len >= RECORD_BYTES, EINVAL)?;
        let taken = (0..len / RECORD_BYTES).map_while(|_| task.take_signal(self.wanted.get()));
        let records: Vec<_> = taken.map(|info| info.as_record()).collect();
        require(!records.is_empty(), EAGAIN)?;
        Ok(bytemuck::cast_slice(&records).to_vec())
    }
}
