//! System calls: the list in `table`, and a file for each family.
//!
//! A handler is named after its call and takes the six argument registers.

mod advice;
pub mod aio;
mod attributes;
mod control;
mod copy;
mod descriptor;
mod epoll;
mod futex;
mod io;
mod ioctl;
mod ipc;
mod lock;
mod memfd;
mod memory;
mod message;
mod mqueue;
mod numa;
mod open;
mod path;
mod platform;
mod poll;
mod prctl;
mod priority;
mod process;
mod ptrace;
mod resource;
pub mod seccomp;
mod signal;
mod socket;
mod socket_ioctl;
mod stat;
mod sync;
mod system;
pub mod table;
mod terminal;
mod time;
mod timer;
mod user;
mod wait;
mod watch;
mod xattr;
