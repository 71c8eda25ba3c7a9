//! What goes wrong in a timeline, and when.
//!
//! ```
//! use elsewhen_faults::{Mix, Planner, Target};
//!
//! let mix = Mix::parse_list("partition,kill")?;
//! let planner = Planner::new(&mix, vec![Target::new("a"), Target::new("b")]);
//! let faults = planner.plan(7, 60_000_000_000);
//! assert!(faults.is_sorted_by_key(|fault| fault.start_ns));
//! # Ok::<(), elsewhen_faults::ParseFaultError>(())
//! ```
//!
//! A [`Mix`] says which kinds are allowed, each with its [`Settings`]. A [`Planner`] turns that into
//! a list of [`Fault`]s, each an [`Effect`] with every setting decided. All of it is pure: the
//! simulator applies the effects. [`Coverage`] counts what the partitions among them achieve.

mod check;
mod coverage;
mod describe;
mod effect;
mod fault;
mod kind;
mod mix;
mod parameter;
mod plan;
mod settings;
mod time;
mod trigger;

pub use coverage::{Bound, BoundError, Coverage, Goal, Progress, tests_for};
pub use effect::{
    Command, Direction, DiskAccess, DiskOperation, Durability, Effect, Jitter, MemoryLimit, Traffic,
};
pub use elsewhen_net::{Connections, Distribution, Odds};
pub use fault::{AppliedFault, Fault, GRACE_NS_DEFAULT, Target};
pub use kind::{FaultKind, ParseFaultError, nearest};
pub use mix::Mix;
pub use parameter::{Parameter, Span, Unit};
pub use plan::{Action, Future, Obstacle, Planner, random_sides};
pub use settings::{Quiet, Scheduled, Scope, Settings, Shape};
pub use time::{SinceReady, SinceStart};
pub use trigger::{CallKind, Place, TRIGGER_PATIENCE_NS, Trigger, TriggerEvent};

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const DAY: u64 = 24 * 3600 * SECOND;
