//! Puts one file into the state that a power cut leaves, and says what is gone.

use std::ops::Range;

use elsewhen_faults::Durability;

use super::{Change, Edit, FileLog};
use crate::api::event::Loss;
use crate::base::stop::*;
use crate::disk::fate::{Fate, Risk, Uncommitted};
use crate::file::contents::Contents;

pub(super) struct Remains {
    /// The resizes and the zeroings before this index stand.
    pub ordered: usize,
    pub len: u64,
    /// For each change, the parts of its write that landed.
    pub landed: Vec<Vec<Range<u64>>>,
}

impl FileLog {
    pub(in crate::disk) fn list_uncommitted(&self, risk: &Risk, pending: &mut Uncommitted) {
        for change in &self.changes {
            let Change { stamp, edit, written_back, .. } = change;
            let write_back = written_back.filter(|&it| risk.to_metadata(it)).map(|it| it.sequence);
            if !risk.to_metadata(*stamp) {
                // Only its write-back still waits for a commit.
                pending.writes.extend(write_back.filter(|it| pending.writes.last() != Some(it)));
                continue;
            }
            match edit {
                Edit::Write(_) => pending.writes.push(stamp.sequence),
                Edit::Zero(_) | Edit::Resize(_) => pending.metadata.push(stamp.sequence),
            }
            if let (Edit::Resize(0), Some(end)) = (edit, write_back) {
                pending.replacements.push(stamp.sequence..end);
            }
        }
    }

    pub(in crate::disk) fn cut(&mut self, fate: &mut Fate, risk: &Risk) -> Outcome<Vec<Loss>> {
        let Some(inode) = self.inode.upgrade() else { return Ok(Vec::new()) };
        let mut contents = inode.contents().expect("only a file has a log").borrow_mut();
        let remains = match fate.durability {
            Durability::Standard => self.remains_on_ext4(fate, risk),
            _ => self.remains_by_posix(contents.len(), fate, risk),
        };
        let written = self.rewind(&mut contents)?;
        self.replay(&mut contents, &remains, &written)?;
        let is_named = inode.attributes.get().links > 0;
        let losses = if is_named { self.describe(&remains) } else { Vec::new() };
        self.commit_while(|_| true);
        Ok(losses)
    }

    /// How many changes can have left a trace, if the first `ordered` stand. What was written after
    /// a removal of bytes that did not happen has nowhere to land.
    pub(super) fn reached(&self, ordered: usize) -> usize {
        ordered + self.changes.range(ordered..).take_while(|it| !it.removes_bytes()).count()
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
                Edit::Zero(range) => contents.punch(range.clone())?,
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

/// Cuts `range` at each multiple of `unit_bytes`.
pub(super) fn split(range: Range<u64>, unit_bytes: u64) -> impl Iterator<Item = Range<u64>> {
    (range.start / unit_bytes..range.end.div_ceil(unit_bytes))
        .map(move |n| range.start.max(n * unit_bytes)..range.end.min((n + 1) * unit_bytes))
        .filter(|part| !part.is_empty())
}
