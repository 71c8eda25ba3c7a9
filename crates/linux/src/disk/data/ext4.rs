//! What a power cut leaves of one file on ext4. The module `disk` cites each rule.
//!
//! Three points in the file's changes matter. Those before the first are durable. Write-back had
//! got as far as the second, and the journal's last commit as far as the third. A page that has a
//! block is written in place at any time. One that has none needs both write-back and a commit.

use std::collections::BTreeSet;
use std::ops::Range;

use elsewhen_cpu::PAGE_BYTES;

use super::cut::{Remains, split};
use super::{Change, Edit, FileLog};
use crate::disk::fate::{Fate, Risk, SECTOR_BYTES};

const PAGE_SECTORS: u64 = PAGE_BYTES / SECTOR_BYTES;

/// How the part of a write that lies in one page fares, unless a later write carries it along.
#[derive(Clone, Copy, PartialEq)]
enum Landing {
    Whole,
    Lost,
    BySector,
}

/// Indexes into the file's changes.
struct Progress {
    durable: usize,
    written: usize,
    /// Write-back had got this far into the change at `written`.
    written_bytes: u64,
    committed: usize,
}

/// For each change, its pages and how they fare.
type Landings = Vec<Vec<(Range<u64>, Landing)>>;

impl FileLog {
    pub(super) fn remains_on_ext4(&self, fate: &mut Fate, risk: &Risk) -> Remains {
        let progress = self.progress(fate, risk);
        let (len, landings) = self.follow_pages(&progress, fate);
        let mut committed = self.changes.range(..progress.committed);
        let last_resize = committed.rposition(|change| matches!(change.edit, Edit::Resize(_)));

        // Newest first, since a sector that holds a write also holds every write before it.
        let mut landed = vec![Vec::new(); self.changes.len()];
        let mut sectors = BTreeSet::new();
        let sectors_of =
            |at: u64| (0..PAGE_SECTORS).map(move |n| at / PAGE_BYTES * PAGE_SECTORS + n);
        for (index, pages) in landings.into_iter().enumerate().rev() {
            let change = &self.changes[index];
            if change.removes_bytes() {
                // Clearing part of a page writes the rest of it.
                let Range { start, end } = change.edit.range();
                sectors.extend([start, end].into_iter().flat_map(sectors_of));
            }
            let end = if Some(index) > last_resize { len } else { u64::MAX };
            for (page, landing) in pages.into_iter().filter(|(page, _)| page.start < end) {
                if landing == Landing::Whole {
                    sectors.extend(sectors_of(page.start));
                }
                for part in split(page.start..page.end.min(end), SECTOR_BYTES) {
                    let sector = part.start / SECTOR_BYTES;
                    if sectors.contains(&sector)
                        || landing == Landing::BySector && fate.lands(change.stamp)
                    {
                        sectors.insert(sector);
                        landed[index].push(part);
                    }
                }
            }
        }
        Remains { ordered: progress.committed, len, landed }
    }

    fn progress(&self, fate: &mut Fate, risk: &Risk) -> Progress {
        let changes = &self.changes;
        let past = |index: Option<usize>| index.map_or(0, |index| index + 1);
        let is_committed = |stamp| !risk.to_metadata(stamp) || fate.commits(stamp);
        let durable = past(changes.iter().rposition(|change| {
            !risk.to_data(change.stamp) || change.written_back.is_some_and(is_committed)
        }));
        let committed =
            durable + changes.range(durable..).take_while(|it| is_committed(it.stamp)).count();
        // Punching a hole first writes dirty pages back.
        let is_punch = |change: &Change| matches!(change.edit, Edit::Zero(_));
        let least = durable.max(past(changes.range(..committed).rposition(is_punch)));
        let written = least + fate.prefix(changes.range(least..committed).map(|it| it.stamp));
        let tear = match changes.get(written).filter(|_| written < committed) {
            Some(Change { edit: Edit::Write(range), old_len, .. }) => {
                fate.tear(range.start.max(*old_len)..range.end, PAGE_BYTES)
            }
            _ => None,
        };
        Progress { durable, written, written_bytes: tear.unwrap_or(0), committed }
    }

    /// Goes through the changes in order, and returns the size on disk with each page's landing.
    fn follow_pages(&self, progress: &Progress, fate: &mut Fate) -> (u64, Landings) {
        let mut len = self.changes.front().map_or(0, |change| change.old_len);
        let (mut landings, mut delayed) = (Vec::new(), BTreeSet::new());
        for (index, change) in self.changes.range(..self.reached(progress.committed)).enumerate() {
            let (stamp, is_committed) = (change.stamp, index < progress.committed);
            let written = match &change.edit {
                Edit::Write(range) => range.clone(),
                Edit::Resize(new_len) if is_committed => {
                    len = *new_len;
                    0..0
                }
                Edit::Resize(_) | Edit::Zero(_) => 0..0,
            };
            let pages = split(written, PAGE_BYTES).map(|part| {
                let page = part.start / PAGE_BYTES;
                let has_block = !delayed.remove(&page) && !change.fills(page);
                let grows = part.end > change.old_len;
                let is_written = (index, part.end) <= (progress.written, progress.written_bytes);
                // Zeros in place of an append within a page are left to the strict model.
                let grows_durably = grows && (is_written || has_block && is_committed);
                let landing = if index < progress.durable || grows_durably {
                    len = len.max(part.end);
                    Landing::Whole
                } else if !has_block {
                    let lands = is_committed && part.end <= len && fate.lands(stamp);
                    if lands { Landing::Whole } else { Landing::Lost }
                } else {
                    Landing::BySector
                };
                if !has_block && landing == Landing::Lost {
                    delayed.insert(page);
                }
                (part, landing)
            });
            landings.push(pages.collect());
        }
        (len, landings)
    }
}
