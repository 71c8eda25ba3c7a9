//! A node's files: a read-only image under a copy-on-write layer in memory.

pub mod contents;
pub mod directory;
pub mod holes;
pub mod inode;
pub mod layers;
pub mod locks;
pub mod mounts;
pub mod procfs;
pub mod quota;
pub mod root;
pub mod walk;
pub mod watch;
