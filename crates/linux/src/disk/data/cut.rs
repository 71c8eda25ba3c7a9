//! What a power cut leaves of one file.
//!
//! Changes of length reach the disk in order, so the file ends as it did at some earlier moment, or
//! inside an append. Within that length, each sector holds what it held at some moment of its own.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Change, Edit, FileLog};
use crate::Loss;
use crate::disk::Stamp;
use crate::disk::fate::{Fate, SECTOR_BYTES};
use crate::fs::contents::Contents;
use crate::stop::*;

struct Remains {
    /// The changes before this index set the file's length, and their resizes stand.
    ordered: usize,
    len: u64,
    /// For each change, the parts of its write that landed.
    landed: Vec<Vec<Range<u64>>>,
}

impl FileLog {
    pub(in crate::disk) fn cut(
        &mut self,
        fate: &mut Fate,
        at_risk: impl Fn(Stamp) -> bool,
    ) -> Outcome<Vec<Loss>> {
        let Some(inode) = self.inode.upgrade() else { return Ok(Vec::new()) };
        let mut contents = inode.contents().expect("only a file has a log").borrow_mut();
        let remains = self.decide(contents.len(), fate, at_risk);
        let written = self.rewind(&mut contents)?;
        self.replay(&mut contents, &remains, &written)?;
        let is_named = inode.attributes.get().links > 0;
        let losses = if is_named { self.describe(&remains) } else { Vec::new() };
        self.commit_while(|_| true);
        Ok(losses)
    }

    fn decide(&self, len: u64, fate: &mut Fate, at_risk: impl Fn(Stamp) -> bool) -> Remains {
        let changes = &self.changes;
        let safe = changes.iter().rposition(|it| !at_risk(it.stamp)).map_or(0, |last| last + 1);
        let ordered = safe + fate.prefix(changes.range(safe..).map(|change| change.stamp));
        let len = match changes.get(ordered) {
            Some(Change { edit: Edit::Write(range), old_len, .. }) => {
                fate.tear(range.start.max(*old_len)..range.end).unwrap_or(*old_len)
            }
            Some(change) => change.old_len,
            None => len,
        };
        // What was written after a removal of bytes that did not happen has nowhere to land.
        let removes = |change: &&Change| match change.edit {
            Edit::Write(_) => false,
            Edit::Zero(_) => true,
            Edit::Resize(len) => len < change.old_len,
        };
        let reached = ordered + changes.range(ordered..).take_while(|it| !removes(it)).count();

        // Newest first, since a sector that holds a write also holds every write before it.
        let mut landed = vec![Vec::new(); changes.len()];
        let mut sectors = BTreeSet::new();
        for (index, change) in changes.range(..reached).enumerate().rev() {
            let Edit::Write(range) = &change.edit else {
                // Clearing part of a sector writes the rest of it.
                let Range { start, end } = change.edit.range();
                sectors.extend(
                    [start, end].map(|at| at / SECTOR_BYTES).iter().filter(|_| removes(&change)),
                );
                continue;
            };
            let end = if index < ordered { range.end } else { range.end.min(len) };
            for part in by_sector(range.start..end) {
                let backs_length = index <= ordered && part.end > change.old_len && !fate.is_strict;
                let sector = part.start / SECTOR_BYTES;
                if backs_length
                    || !at_risk(change.stamp)
                    || sectors.contains(&sector)
                    || fate.lands(change.stamp)
                {
                    sectors.insert(sector);
                    landed[index].push(part);
                }
            }
        }
        Remains { ordered, len, landed }
    }

    fn replay(
        &self,
        contents: &mut Contents,
        remains: &Remains,
        written: &[Vec<u8>],
    ) -> Outcome<()> {
        for (index, change) in self.changes.iter().enumerate() {
            match &change.edit {
                Edit::Write(range) => {
                    for part in &remains.landed[index] {
                        let bytes = &written[index][(part.start - range.start) as usize..];
                        contents.write(part.start, &bytes[..(part.end - part.start) as usize])?;
                    }
                }
                _ if index >= remains.ordered => {}
                Edit::Zero(range) => contents.zero(range.clone())?,
                Edit::Resize(len) => contents.set_len(*len)?,
            }
        }
        contents.set_len(remains.len)
    }

    fn describe(&self, remains: &Remains) -> Vec<Loss> {
        let mut losses = Vec::new();
        for (index, change) in self.changes.iter().enumerate() {
            let what = match &change.edit {
                Edit::Write(Range { start, end }) => {
                    let parts = remains.landed[index].iter();
                    match parts.map(|part| part.end - part.start).sum::<u64>() {
                        0 => format!("the write of bytes {start} to {end} was lost"),
                        kept if kept == end - start => continue,
                        kept => format!(
                            "the write of bytes {start} to {end} was torn: {kept} of them landed"
                        ),
                    }
                }
                _ if index < remains.ordered => continue,
                Edit::Zero(Range { start, end }) => {
                    format!("the zeroing of bytes {start} to {end} was lost")
                }
                Edit::Resize(len) => {
                    format!("the change of size from {} to {len} bytes was lost", change.old_len)
                }
            };
            losses.push(self.loss(change.stamp, what));
        }
        losses
    }
}

fn by_sector(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let sectors = range.start / SECTOR_BYTES..range.end.div_ceil(SECTOR_BYTES);
    sectors
        .map(move |n| range.start.max(n * SECTOR_BYTES)..range.end.min((n + 1) * SECTOR_BYTES))
        .filter(|part| !part.is_empty())
}
