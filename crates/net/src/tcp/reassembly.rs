//! Segments that arrived beyond a hole.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Segment;

/// Every acknowledgement lists the runs, so their number is bounded. The rest is sent again.
const RUNS_MAX: usize = 64;

#[derive(Default)]
pub(super) struct Reassembly {
    segments: BTreeMap<u64, Segment>,
    /// What the segments cover, in order, with a hole before each.
    pub runs: Vec<Range<u64>>,
}

impl Reassembly {
    pub fn keep(&mut self, segment: &Segment) {
        let (start, end) = (segment.sequence, segment.end());
        let first = self.runs.partition_point(|run| run.end < start);
        let after = self.runs.partition_point(|run| run.start <= end);
        let merged = match &self.runs[first..after] {
            [] if self.runs.len() == RUNS_MAX => return,
            [run] if run.start <= start && end <= run.end => return,
            met => met.iter().fold(start..end, |a, b| a.start.min(b.start)..a.end.max(b.end)),
        };
        self.runs.splice(first..after, [merged]);
        self.segments.insert(start, segment.clone());
    }

    /// A segment with no hole before it, now that all before `next` has arrived.
    pub fn take(&mut self, next: u64) -> Option<Segment> {
        let segment = self.segments.first_entry().filter(|first| *first.key() <= next)?.remove();
        self.runs.retain(|run| run.start > next);
        Some(segment)
    }
}
