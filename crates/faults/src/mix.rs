//! Which kinds of fault a user allows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Fault, FaultKind, Parameter, ParseFaultError, Settings};

/// The kinds that the planner may draw, each with its settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Mix(BTreeMap<FaultKind, Settings>);

impl Mix {
    /// In a list of names, this one stands for the kinds that are on by default.
    pub const DEFAULT_NAME: &str = "default";

    pub fn none() -> Self {
        Self(BTreeMap::new())
    }

    /// Reads names with commas between them, or `none`.
    pub fn parse_list(list: &str) -> Result<Self, ParseFaultError> {
        let mut mix = Self::none();
        if list.trim() != "none" {
            list.split(',').try_for_each(|name| mix.allow(name.trim()))?;
        }
        Ok(mix)
    }

    /// Adds a kind with a weight of 1, or the default kinds with their weights.
    pub fn allow(&mut self, name: &str) -> Result<(), ParseFaultError> {
        if name == Self::DEFAULT_NAME {
            self.0.extend(Self::default().0);
        } else {
            self.0.entry(name.parse()?).or_insert(Settings::weighing(1));
        }
        Ok(())
    }

    pub fn set(&mut self, kind: FaultKind, settings: Settings) {
        self.0.insert(kind, settings);
    }

    /// Exactly the kinds of `listed`, with the settings that they have here.
    pub fn narrowed_to(&self, listed: &Self) -> Self {
        let keep = |(kind, plain): (FaultKind, &Settings)| match self.0.get(&kind) {
            Some(own) if own.weight > 0 => (kind, own.clone()),
            Some(own) => (kind, Settings { weight: plain.weight, ..own.clone() }),
            None => (kind, plain.clone()),
        };
        Self(listed.iter().map(keep).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Zero for a kind that is not allowed.
    pub fn weight(&self, kind: FaultKind) -> u32 {
        self.0.get(&kind).map_or(0, |settings| settings.weight)
    }

    /// How long `fault` may be made. A failure that needs more is not one that the user asked about.
    pub fn length_ns_max(&self, fault: &Fault) -> u64 {
        let length_ns = fault.length_ns();
        match self.0.get(&fault.effect.kind()).filter(|_| !fault.fixed) {
            Some(settings) => (settings.span(Parameter::LengthNs))
                .map_or(u64::MAX, |span| span.max.unsigned_abs().max(length_ns)),
            None => length_ns,
        }
    }

    /// The kinds that are allowed.
    pub fn iter(&self) -> impl Iterator<Item = (FaultKind, &Settings)> {
        let allowed = self.0.iter().filter(|(_, settings)| settings.weight > 0);
        allowed.map(|(&kind, settings)| (kind, settings))
    }
}

impl Default for Mix {
    fn default() -> Self {
        FaultKind::ALL.into_iter().map(|kind| (kind, kind.default_weight())).collect()
    }
}

impl FromIterator<(FaultKind, u32)> for Mix {
    fn from_iter<I: IntoIterator<Item = (FaultKind, u32)>>(weights: I) -> Self {
        let allowed = weights.into_iter().filter(|&(_, weight)| weight > 0);
        Self(allowed.map(|(kind, weight)| (kind, Settings::weighing(weight))).collect())
    }
}
