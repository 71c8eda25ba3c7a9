//! Small clusters of shell scripts, run on the simulator from their compose files.
#![allow(clippy::disallowed_methods, reason = "tests prepare and inspect the host's files")]

mod branching;
mod containers;
mod faults;
mod host;
mod looking;
mod properties;
mod resources;
mod revision;
mod services;
mod system_call_page;
mod trial;
