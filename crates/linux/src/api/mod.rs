//! The values that pass between the kernel and its caller.

pub mod error;
pub mod event;
pub mod gaps;
pub mod paths;
pub mod point;
pub mod record;
pub mod refusal;
pub mod site;
pub mod spec;
