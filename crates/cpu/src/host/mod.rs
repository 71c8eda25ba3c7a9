//! The host's side of running guest code.

mod requirements;

pub use requirements::{UnsupportedHost, check_host};
