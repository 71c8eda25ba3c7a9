//! What has reached the disk, as opposed to what has been written.
//!
//! Files always hold what guests see: the page cache. The journal remembers how to take back
//! each change that is not yet durable, and a power cut takes some of them back. It serves the
//! whole cluster, since nodes may share a volume. docs/disk.md states the three models.
//!
//! The standard model is ext4 as Linux 6.1 mounts it by default. Its rules come from fs/ext4:
//!
//! - Metadata joins the one running transaction, so what survives is a prefix of it
//!   (`jbd2_journal_commit_transaction` in fs/jbd2/commit.c).
//! - A sync writes the file's pages, and commits only if the inode has changed since the last
//!   commit (`ext4_sync_file` and `ext4_fsync_journal` in fsync.c). For `fdatasync`, only a change
//!   of its size or of its blocks counts (`ext4_do_update_inode` in inode.c).
//! - A new page gets its block, and counts towards the size on disk, only when it is written back.
//!   So a file grows by whole pages and whole writes (`mpage_map_and_submit_extent` in inode.c).
//! - An append to a page that has a block changes the size on disk at once (`ext4_da_write_end` in
//!   inode.c), and so does a truncation (`ext4_setattr`). The model lands such an append whole.
//! - A rename over another file first writes the new pages back (`ext4_rename` in namei.c). So does
//!   the first close after a truncation to nothing (`ext4_truncate` in inode.c, and
//!   `ext4_release_file` in file.c).

pub mod access;
mod attributes;
mod data;
mod direct;
pub mod drive;
mod fate;
pub mod flush;
mod horizon;
pub mod journal;
mod names;
pub mod rot;
mod usage;
mod writeback;

#[cfg(test)]
mod tests;
