//! The objects behind inodes: bytes, pipes, counters, timers and terminals.
//!
//! Each owns its state, and is handed only the wait queues or the time. None waits: it fails with
//! `EAGAIN`, and wakes its key when that may have changed.

pub mod blocks;
pub mod contents;
pub mod device;
pub mod event_counter;
pub mod flags;
pub mod inotify;
pub mod layers;
pub mod locks;
pub mod message_queue;
pub mod page_set;
pub mod pipe;
pub mod quota;
pub mod seals;
pub mod signals;
pub mod terminal;
pub mod timer;
