//! A gRPC client of etcd which asserts that no acknowledged write is lost.

mod checker;
mod client;
mod grpc;
mod report;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::WorkloadError;
use crate::sdk::Sdk;
use client::Client;
use grpc::{Address, Member};
use report::Report;

const PROGRESS_PERIOD: Duration = Duration::from_secs(5);
/// A slow answer is made up for, but a long outage does not end in a flood.
const BACKLOG_MAX: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[group(id = "etcd-options")]
pub struct Options {
    /// The client address of each member
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', required = true)]
    endpoints: Vec<Address>,
    /// Requests a second, over all clients
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: u32,
    /// Concurrent clients, each with one request in flight
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u32).range(1..=1000))]
    clients: u32,
    /// Fail unless some timeline has a failed request and an election
    #[arg(long)]
    expect_faults: bool,
}

pub fn run(options: &Options, sdk: Sdk) -> Result<(), WorkloadError> {
    let report = Report::new(sdk, options.endpoints.len(), options.expect_faults)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(WorkloadError::EventLoop)?;
    runtime.block_on(drive(options, Arc::new(Mutex::new(report))))
}

async fn drive(options: &Options, report: Arc<Mutex<Report>>) -> Result<(), WorkloadError> {
    let members: Arc<[Member]> = options.endpoints.iter().cloned().map(Member::new).collect();
    // Fresh keys for each start: nobody else writes them, not even an earlier self.
    let run = RandomState::new().hash_one(());
    let spacing = Duration::from_secs(1) / options.rate;
    let start = Instant::now();

    let mut tasks = JoinSet::new();
    for index in 0..options.clients {
        let prefix = format!("elsewhen/{run:016x}/{index}");
        let client = Client::new(prefix, members.clone(), index as usize);
        let first = start + spacing * index;
        tasks.spawn(pace(client, first, spacing * options.clients, report.clone()));
    }
    tasks.spawn(log_progress(start, report));
    match tasks.join_next().await.expect("tasks were spawned") {
        Ok(Err(error)) => Err(error),
        Err(crash) => std::panic::resume_unwind(crash.into_panic()),
    }
}

async fn pace(
    mut client: Client,
    mut due: Instant,
    period: Duration,
    report: Arc<Mutex<Report>>,
) -> Result<Infallible, WorkloadError> {
    loop {
        sleep_until(due).await;
        let outcome = client.request().await;
        report.lock().await.record(outcome)?;
        due += period + due.elapsed().saturating_sub(BACKLOG_MAX);
    }
}

async fn log_progress(
    start: Instant,
    report: Arc<Mutex<Report>>,
) -> Result<Infallible, WorkloadError> {
    loop {
        tokio::time::sleep(PROGRESS_PERIOD).await;
        report.lock().await.log_progress(start.elapsed());
    }
}
