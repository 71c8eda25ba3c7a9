//! Address spaces, and the kernel's copies to and from them.

pub mod access;
pub mod buffers;
pub mod futex;
pub mod layout;
pub mod ring;
pub mod space;
pub mod spaces;
