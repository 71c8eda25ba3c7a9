//! The commands, run as a user runs them.
#![allow(clippy::disallowed_methods, reason = "these tests watch the simulator from outside")]

mod antithesis;
mod bad_input;
mod browser;
mod cases;
mod check;
mod debug;
mod demo;
mod desk;
mod exec;
mod explain;
mod explore;
mod faults;
mod gallery;
mod gdb;
mod guided;
mod images;
mod plan;
mod processes;
mod replay;
mod report;
mod resume;
mod run;
mod sample;
mod servers;
mod tutorial;
mod workloads;
mod xds;
