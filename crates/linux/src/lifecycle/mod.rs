//! How threads and processes start, change their program and end.

pub mod exec;
pub mod exit;
pub mod fork;
pub mod launch;
