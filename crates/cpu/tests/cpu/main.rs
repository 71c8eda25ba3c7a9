//! Tests of the processor and its memory, through the public interface.

#![allow(unsafe_code, reason = "the tests assemble code and trace a real process")]

#[macro_use]
mod machine;

mod address_space;
mod changing_code;
mod faults;
mod forking;
mod generator;
mod hardware;
mod indirect;
mod model;
mod native;
mod running;
mod vendors;
mod wide;
