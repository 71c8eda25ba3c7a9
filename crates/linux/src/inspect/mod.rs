//! Ways to look into a timeline without changing it.

pub mod blocked;
pub mod debugger;
pub mod files;
pub mod notes;
pub mod probe;
pub mod processes;
pub mod scan;
pub mod trace;
