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
mod distinct;
mod doctor;
mod exec;
mod explain;
mod explore;
mod faults;
mod fuzz;
mod gallery;
mod gdb;
mod guided;
mod images;
mod launch;
mod limits;
mod plan;
mod processes;
mod replay;
mod report;
mod resume;
mod run;
mod sample;
mod servers;
mod shards;
mod tutorial;
mod workloads;
mod xds;
