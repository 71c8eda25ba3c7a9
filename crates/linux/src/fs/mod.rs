//! A node's tree of files, which is a read-only image under a copy-on-write layer in memory.

pub mod context;
pub mod descriptors;
pub mod directory;
pub mod epoll;
pub mod generated;
pub mod inode;
pub mod mounts;
pub mod open_file;
mod permission;
pub mod place;
pub mod walk;
pub mod watch;
