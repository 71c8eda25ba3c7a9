//! What goes wrong in a timeline, and when.
//!
//! ```
//! use elsewhen_faults::{Mix, Target, plan};
//!
//! let targets = ["a", "b"].map(|name| Target { name: name.into(), node_faults: true });
//! let faults = plan(7, &Mix::parse_list("partition,kill")?, &targets, 60_000_000_000);
//! assert!(faults.is_sorted_by_key(|fault| fault.start_ns));
//! # Ok::<(), elsewhen_faults::ParseFaultError>(())
//! ```
//!
//! A [`Mix`] says which kinds are allowed, [`plan`] turns it into a list of [`Fault`]s, and
//! [`vary`] makes a nearby list. All of it is pure: the simulator applies the effects.

mod effect;
mod fault;
mod kind;
mod mix;
mod plan;
mod vary;

pub use effect::{Direction, DiskAccess, DiskOperation, Durability, Effect, MemoryLimit, Traffic};
pub use elsewhen_net::{Connections, Distribution, Odds};
pub use fault::{Fault, TRIGGER_PATIENCE_NS, Target, Trigger, TriggerEvent};
pub use kind::{FaultKind, ParseFaultError};
pub use mix::Mix;
pub use plan::plan;
pub use vary::vary;

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;

/// When the last fault has ended. The rest of the timeline shows whether the system recovers.
pub fn quiet_from_ns(duration_ns: u64) -> u64 {
    duration_ns / 4 * 3
}
