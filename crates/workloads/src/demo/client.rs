//! Places orders one at a time, and asserts that every confirmed one stays in the list.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use super::DEMO_PROPERTY;
use super::protocol::{self, Reply, Request};
use crate::WorkloadError;
use crate::common::sdk::{Property, Sdk};

pub(super) const NO_LOSS: Property = Property::Always(DEMO_PROPERTY);
const PERIOD: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_millis(700);

#[derive(Debug, clap::Args)]
#[group(id = "demo-client-options")]
pub struct Options {
    /// The store's nodes
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', required = true)]
    stores: Vec<String>,
}

pub fn run(options: &Options, mut sdk: Sdk) -> Result<(), WorkloadError> {
    sdk.declare(NO_LOSS)?;
    for store in &options.stores {
        while protocol::connect(store, TIMEOUT).is_err() {
            sleep(PERIOD);
        }
    }
    sdk.setup_complete()?;

    let mut client = Client::new(sdk);
    // Stay with one node until it fails, then try the next.
    for store in options.stores.iter().cycle() {
        while client.place_order(store)? {
            sleep(PERIOD);
        }
        sleep(PERIOD);
    }
    Ok(())
}

pub(super) struct Client {
    sdk: Sdk,
    order: u64,
    confirmed: BTreeSet<u64>,
    /// Whether the last order was confirmed. Only changes are logged.
    served: bool,
}

impl Client {
    pub(super) fn new(sdk: Sdk) -> Self {
        Self { sdk, order: 0, confirmed: BTreeSet::new(), served: false }
    }

    /// Returns whether the order was confirmed. If not, it may or may not be in the list.
    pub(super) fn place_order(&mut self, store: &str) -> Result<bool, WorkloadError> {
        self.order += 1;
        let order = self.order;
        let Ok(Reply::Yes(list)) = protocol::call(store, &Request::Place { order }, TIMEOUT) else {
            if std::mem::replace(&mut self.served, false) {
                println!("{store} did not confirm order {order}: trying the other nodes");
            }
            return Ok(false);
        };
        if !std::mem::replace(&mut self.served, true) {
            println!("{store} confirms orders, from order {order} on");
        }

        self.confirmed.insert(order);
        let listed = BTreeSet::from_iter(list.orders);
        let lost: Vec<u64> = self.confirmed.difference(&listed).copied().collect();
        if lost.is_empty() {
            self.sdk.pass(NO_LOSS)?;
        } else {
            let what = format!(
                "{store} has lost {} of the confirmed orders, starting with order {}",
                lost.len(),
                lost[0]
            );
            println!("{what}");
            self.sdk.fail(NO_LOSS, &what)?;
            self.confirmed.retain(|order| listed.contains(order));
        }
        Ok(true)
    }
}
