//! The processor and the memory of the simulated computer.
//!
//! A [`Memory`] is one process's address space and a [`Context`] one thread's registers.
//! [`Cpu::run`] runs a thread for an exact number of instructions, or until it needs the kernel.
//! `docs/architecture.md` explains how.

#![allow(unsafe_code, reason = "this crate maps guest memory and runs generated code")]

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("Elsewhen needs Linux on an x86-64 processor: it runs guest code on the host's own");

mod cache;
mod context;
mod cpu;
mod edges;
mod emulate;
mod exit;
mod faults;
mod host;
mod memory;
mod model;
mod observe;
mod run;
mod shake;
mod translate;

pub use context::{BadExtendedState, Context, EXTENDED_BYTES};
pub use cpu::{Cpu, CpuError, Statistics, Tuning};
pub use edges::{edge_target, edges_of_function, is_bytecode};
pub use exit::{Access, Exit, Fault, Ran, STRING_BYTES_PER_TICK};
pub use host::{UnsupportedHost, check_host};
pub use memory::{
    ADDRESS_LIMIT, Addressing, Backing, BadAddress, Exhausted, FOOTPRINT_MAX, FrozenPages, Memory,
    OnFork, PAGE_BYTES, Protection, Region, SharedPages, WINDOW_BYTES,
};
pub use model::{
    AT_HWCAP, CACHES, Cache, CacheKind, FAMILY, FEATURE_FLAGS, MODEL, MODEL_NAME, PROCESSORS,
    PROCESSORS_MAX, STEPPING, VENDOR,
};
pub use observe::MemoryAccess;
