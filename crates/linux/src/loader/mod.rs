//! Lays a program out in a new address space.

pub mod elf;
pub mod link;
pub mod stack;
mod vdso;
