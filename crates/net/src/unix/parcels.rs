//! The parcels in a stream. Each belongs to the bytes that were sent with it.

use std::collections::VecDeque;
use std::ops::Range;

use crate::ancillary::Parcel;

/// Ranges count from the first unread byte.
#[derive(Default)]
pub(super) struct Parcels(VecDeque<(Range<usize>, Parcel)>);

impl Parcels {
    pub fn add(&mut self, bytes: Range<usize>, parcel: Option<Parcel>) {
        self.0.extend(parcel.map(|parcel| (bytes, parcel)));
    }

    /// A read ends with the bytes of the first parcel.
    pub fn limit(&self, max: usize) -> usize {
        self.0.front().map_or(max, |(bytes, _)| bytes.end.min(max))
    }

    /// The parcel that a read of `count` bytes has reached.
    pub fn take(&mut self, count: usize, peek: bool) -> Option<Parcel> {
        let reached = self.0.front().filter(|(bytes, _)| bytes.start < count);
        let parcel = reached.map(|(_, parcel)| parcel.clone());
        if !peek {
            self.0.drain(..usize::from(parcel.is_some()));
            for (bytes, _) in &mut self.0 {
                *bytes = bytes.start - count..bytes.end - count;
            }
        }
        parcel
    }
}
