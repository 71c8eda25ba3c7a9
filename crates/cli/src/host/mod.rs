//! The machine that Elsewhen runs on: whether it suits, and keeping guests from exhausting it.

mod checks;
pub mod paths;
mod watchdog;

pub use checks::{Remark, Weight, examine};
pub use watchdog::guard_memory;
