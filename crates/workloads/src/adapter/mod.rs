//! A workload for any system. The user's adapter only connects and performs operations, and this
//! draws them, runs the clients, gives up on slow ones and records the history.

mod client;
mod load;
mod operations;
mod program;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use self::client::Client;
use self::load::Load;
use self::operations::Model;
use self::program::{Answer, Request};
use crate::WorkloadError;
use crate::common::final_reads::FinalReads;
use crate::common::history::History;
use crate::common::run_tasks;
use crate::common::sdk::Sdk;

const CLIENTS_MAX: u32 = 256;
const ERRORS_LOGGED_MAX: usize = 100;

#[derive(Debug, clap::Args)]
#[group(id = "adapter-options")]
pub struct Options {
    /// Which operations to perform. Name the same model under `check`
    #[arg(long, value_enum)]
    model: Model,
    /// Each client gets one of these in ELSEWHEN_ENDPOINT
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    endpoints: Vec<String>,
    /// How many clients work at once: a number, or a range to draw from
    #[arg(long, value_name = "LOW..HIGH", default_value = "1..16", value_parser = range)]
    clients: RangeInclusive<u32>,
    /// Operations a second on average, over all clients
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: u32,
    /// How long an operation may take, before its adapter is started again
    #[arg(long, value_name = "TIME", default_value = "3s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The adapter, with its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    argv: Vec<String>,
}

impl Options {
    /// With none named, the adapter knows its one server itself.
    fn endpoint_count(&self) -> usize {
        self.endpoints.len().max(1)
    }
}

fn range(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    match (low.parse(), high.parse()) {
        (Ok(low @ 1..), Ok(high @ ..=CLIENTS_MAX)) if low <= high => Ok(low..=high),
        _ => Err(format!("expected a number from 1 to {CLIENTS_MAX}, or a range such as 1..16")),
    }
}

/// What all clients use.
struct Shared {
    options: Options,
    load: Cell<Load>,
    logged_errors: RefCell<BTreeSet<String>>,
    /// The endpoints at which an operation has succeeded.
    served: RefCell<BTreeSet<usize>>,
    final_reads: FinalReads,
}

impl Shared {
    fn load(&self) -> Load {
        if self.load.get().end <= Instant::now() {
            self.load.set(Load::draw(&self.options.clients, self.options.rate));
        }
        self.load.get()
    }

    /// Each error is logged once, since an outage repeats it many times.
    fn log(&self, request: &Request, answer: Option<&Answer>) {
        let error = match answer {
            None => "the adapter ended, or took too long".into(),
            Some(answer) if answer.error.is_null() => return,
            Some(Answer { error, .. }) => error.as_str().map_or(error.to_string(), String::from),
        };
        let (line, mut logged) =
            (format!("{} did not succeed: {error}", request.f), self.logged_errors.borrow_mut());
        if logged.len() < ERRORS_LOGGED_MAX && logged.insert(line.clone()) {
            println!("{line}");
        }
    }
}

pub fn run(options: Options, mut sdk: Sdk, history: &History) -> Result<(), WorkloadError> {
    run_tasks(async |tasks| {
        let load = Cell::new(Load::draw(&options.clients, options.rate));
        let (count, (logged_errors, served)) =
            (*options.clients.end() as usize, Default::default());
        let final_reads = FinalReads::new(count.min(options.endpoint_count()));
        let shared = Rc::new(Shared { options, load, logged_errors, served, final_reads });
        let mut clients = Vec::from_iter(
            (0..count).map(|number| Client::new(&shared, number, history.process())),
        );
        clients[0].set_up().await?;
        sdk.setup_complete()?;
        for client in clients {
            tasks.spawn_local(client.run());
        }
        Ok(())
    })
}
