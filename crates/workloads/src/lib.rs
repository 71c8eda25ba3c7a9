//! Built-in clients, and the store of `elsewhen demo`.
//!
//! These are ordinary Linux programs. They know nothing of the simulator, and
//! report properties as any other guest would, through `sdk.jsonl`.

#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "this code runs as a guest, where clocks, files and threads are simulated"
)]

mod demo;
mod error;
mod etcd;
mod sdk;

pub use demo::{DEMO_EXPLANATION, DEMO_PROPERTY, demo_compose};
pub use error::WorkloadError;

/// A program to run as a service's command.
#[derive(Debug, clap::Subcommand)]
pub enum Workload {
    /// Write to etcd, and assert that no acknowledged write is lost
    Etcd(etcd::Options),
    /// One node of the demo's replicated store
    #[command(hide = true)]
    DemoStore(demo::store::Options),
    /// The client of the demo's replicated store
    #[command(hide = true)]
    DemoClient(demo::client::Options),
}

/// Runs a workload until its process is stopped. A failed property is reported
/// and the work goes on; an error means that the workload itself cannot.
pub fn run(workload: Workload) -> Result<(), WorkloadError> {
    match workload {
        Workload::Etcd(options) => etcd::run(&options, sdk::Sdk::from_environment()?),
        Workload::DemoStore(options) => demo::store::run(options),
        Workload::DemoClient(options) => demo::client::run(&options, sdk::Sdk::from_environment()?),
    }
}
