//! Ways to look into a timeline without changing it.

mod files;
mod probe;
mod processes;
mod trace;

pub use files::{Browser, Found};
pub(crate) use probe::Probe;
pub use probe::{Direction, Hit, Position, Reason, Scan, Steps, Target};
pub use processes::{ProcessEntry, ProcessState, ThreadState};
pub(crate) use trace::Trace;
pub use trace::Tracer;
