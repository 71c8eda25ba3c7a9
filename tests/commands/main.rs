//! The commands, run as a user runs them.
#![allow(clippy::disallowed_methods, reason = "these tests watch the simulator from outside")]

mod bad_input;
mod demo;
mod desk;
mod exec;
mod explore;
mod faults;
mod gallery;
mod plan;
mod processes;
mod replay;
mod run;
mod sample;
