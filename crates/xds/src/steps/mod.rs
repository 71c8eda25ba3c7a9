//! The vocabulary. It includes every step of ii/xds-test-harness.

mod actions;
mod expectations;

use elsewhen_scenarios::Arguments;

use crate::Service;
use crate::session::Session;

pub type Action = fn(&mut Session, &Arguments) -> Done;
pub type Done = Result<(), Stop>;

pub enum Stop {
    Failed(String),
    Skipped(String),
    /// The whole run has no verdict.
    Fatal(String),
}

pub fn all() -> impl Iterator<Item = (&'static str, Action)> {
    actions::ALL.iter().chain(expectations::ALL).copied()
}

/// Checks a step's arguments before anything runs, so that actions can rely on them.
pub fn check(arguments: &Arguments) -> Result<(), String> {
    let services = arguments.list("services");
    if arguments.get("services").is_some() && services.is_empty() {
        return Err("name at least one service".into());
    }
    for name in services.iter().map(String::as_str).chain(arguments.get("service")) {
        Service::named(name)?;
    }
    match arguments.get("seconds").filter(|it| it.parse::<u32>().is_err()) {
        Some(text) => Err(format!("`{text}` is no whole number of seconds")),
        None => Ok(()),
    }
}

fn services(arguments: &Arguments) -> Vec<Service> {
    arguments.list("services").iter().flat_map(|name| Service::named(name)).collect()
}
