//! The two origins that simulated times count from.
//!
//! A plan must not depend on how long boot takes, so its times count from when the cluster is
//! ready. All that has happened counts from the start of the timeline. The types keep the two from
//! being compared, and only the time of readiness converts one to the other.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

macro_rules! time_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl $name {
            pub const ZERO: Self = Self(0);

            pub fn saturating_add(self, length_ns: u64) -> Self {
                Self(self.0.saturating_add(length_ns))
            }

            pub fn saturating_sub(self, length_ns: u64) -> Self {
                Self(self.0.saturating_sub(length_ns))
            }

            /// The length from `earlier` to this time, or zero if that is later.
            pub fn ns_since(self, earlier: Self) -> u64 {
                self.0.saturating_sub(earlier.0)
            }
        }

        impl Add<u64> for $name {
            type Output = Self;

            fn add(self, length_ns: u64) -> Self {
                Self(self.0 + length_ns)
            }
        }

        impl Sub for $name {
            type Output = u64;

            fn sub(self, earlier: Self) -> u64 {
                self.0 - earlier.0
            }
        }
    };
}

time_type! {
    /// Nanoseconds since the cluster became ready. Planned faults have such times.
    SinceReady
}

time_type! {
    /// Nanoseconds since the timeline started, as on the kernel's clock. Applied faults and
    /// failures have such times.
    SinceStart
}

impl SinceReady {
    pub fn since_start(self, ready_ns: SinceStart) -> SinceStart {
        ready_ns.saturating_add(self.0)
    }
}

impl SinceStart {
    /// A time during boot becomes zero.
    pub fn since_ready(self, ready_ns: SinceStart) -> SinceReady {
        SinceReady(self.ns_since(ready_ns))
    }
}
