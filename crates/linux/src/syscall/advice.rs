//! The advice about memory that changes what lies behind it.

use std::ops::Range;

use elsewhen_cpu::{Backing, PAGE_BYTES};

use crate::base::stop::*;
use crate::task::Task;

/// `MADV_REMOVE`, which punches a hole in shared memory or in a file that is mapped shared.
pub fn remove(task: &mut Task, range: Range<u64>) -> Outcome {
    let regions: Vec<_> = task.space.borrow().memory.regions(range.clone()).cloned().collect();
    for region in regions.into_iter().filter(|_| !range.is_empty()) {
        let (pages, offset) = match &region.backing {
            Backing::Shared { pages, offset } => (pages, offset),
            Backing::Private { .. } => return Err(EACCES),
            Backing::Zero => return Err(EINVAL),
        };
        let inside =
            |address: u64| offset + (address.clamp(region.start, region.end) - region.start);
        let part = inside(range.start)..inside(range.end);
        match region.label.shared_file() {
            Some(file) => {
                require(file.can_write(), EACCES)?;
                let size = file.inode.size().next_multiple_of(PAGE_BYTES);
                task.disk().zero_file(file, part.start.min(size)..part.end.min(size))?;
            }
            None => pages.zero(part)?,
        }
    }
    require(task.space.borrow().is_mapped(&range), ENOMEM).map(|()| 0)
}
