//! The models that fit in one file each.

pub mod bank;
pub mod counter;
mod initial;
pub mod kv;
pub mod mutex;
pub mod register;
pub mod set;
pub mod set_full;
