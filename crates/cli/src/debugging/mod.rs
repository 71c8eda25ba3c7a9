//! What `debug` and `replay` do at a moment of a finding, or along it.

pub mod capture;
pub mod copy;
pub mod process;
pub mod shell;
pub mod what_if;
