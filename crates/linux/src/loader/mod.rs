//! Lays a program out in a new address space.

pub mod elf;
pub mod stack;
