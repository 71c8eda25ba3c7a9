//! A signalfd, from which a thread reads the signals that it would otherwise take.

use std::cell::Cell;

use crate::base::id::TaskId;
use crate::base::stop::*;
use crate::signal::{SignalInfo, SignalSet};

const RECORD_BYTES: u64 = 128;

pub struct SignalFile {
    pub wanted: Cell<SignalSet>,
    pub maker: TaskId,
}

impl SignalFile {
    /// `take` dequeues one of the reader's signals from the set that it is given.
    pub fn read(
        &self,
        len: u64,
        mut take: impl FnMut(SignalSet) -> Option<SignalInfo>,
    ) -> Outcome<Vec<u8>> {
        require(len >= RECORD_BYTES, EINVAL)?;
        let taken = (0..len / RECORD_BYTES).map_while(|_| take(self.wanted.get()));
        let records: Vec<_> = taken.map(|info| info.as_record()).collect();
        require(!records.is_empty(), EAGAIN)?;
        Ok(bytemuck::cast_slice(&records).to_vec())
    }
}
