//! Collects warnings, so that each is given once.

use std::collections::BTreeMap;

use crate::error::printable;

/// Each message, with the services that it concerns.
#[derive(Default)]
pub struct Warnings(BTreeMap<String, Vec<String>>);

impl Warnings {
    pub fn add(&mut self, message: String) {
        self.0.entry(message).or_default();
    }

    pub fn add_for(&mut self, service: &str, message: String) {
        let services = self.0.entry(message).or_default();
        if services.last().is_none_or(|last| last != service) {
            services.push(service.into());
        }
    }

    pub fn finish(self) -> Vec<String> {
        let line = |(message, services): (String, Vec<String>)| match services.len() {
            0 => message,
            1 => format!("{message} (service {})", services[0]),
            _ => format!("{message} (services {})", services.join(", ")),
        };
        self.0.into_iter().map(line).map(|line| printable(&line)).collect()
    }
}
