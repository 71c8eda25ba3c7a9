//! What a power cut leaves of one file in the strict model, and with an orderly fate, the gentle.
//!
//! Changes of length reach the disk in order, so the file ends as it did at some earlier moment, or
//! inside an append. Within that length, each sector holds what it held at some moment of its own.

use std::collections::BTreeSet;
use std::ops::Range;

use super::cut::{Remains, split};
use super::{Change, Edit, FileLog};
use crate::disk::fate::{Fate, Risk, SECTOR_BYTES};

impl FileLog {
    pub(super) fn remains_by_posix(&self, len: u64, fate: &mut Fate, risk: &Risk) -> Remains {
        let changes = &self.changes;
        let safe = changes.iter().rposition(|it| !risk.to_data(it.stamp)).map_or(0, |at| at + 1);
        let ordered = safe + fate.prefix(changes.range(safe..).map(|change| change.stamp));
        let len = match changes.get(ordered) {
            Some(Change { edit: Edit::Write(range), old_len, .. }) => {
                fate.tear(range.start.max(*old_len)..range.end, SECTOR_BYTES).unwrap_or(*old_len)
            }
            Some(change) => change.old_len,
            None => len,
        };

        // Newest first, since a sector that holds a write also holds every write before it.
        let mut landed = vec![Vec::new(); changes.len()];
        let mut sectors = BTreeSet::new();
        for (index, change) in changes.range(..self.reached(ordered)).enumerate().rev() {
            let Edit::Write(range) = &change.edit else {
                if change.removes_bytes() {
                    // Clearing part of a sector writes the rest of it.
                    let Range { start, end } = change.edit.range();
                    sectors.extend([start, end].map(|at| at / SECTOR_BYTES));
                }
                continue;
            };
            let end = if index < ordered { range.end } else { range.end.min(len) };
            for part in split(range.start..end, SECTOR_BYTES) {
                let sector = part.start / SECTOR_BYTES;
                if index < safe || sectors.contains(&sector) || fate.lands(change.stamp) {
                    sectors.insert(sector);
                    landed[index].push(part);
                }
            }
        }
        Remains { ordered, len, landed }
    }
}
