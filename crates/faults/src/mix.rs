//! Which kinds of fault a user allows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{FaultKind, ParseFaultError};

/// The allowed kinds, each with a weight. Only the ratios between weights matter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Mix(BTreeMap<FaultKind, Settings>);

/// Stored as an object, so that a kind can gain settings and old findings still open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Settings {
    weight: u32,
}

impl Mix {
    pub fn none() -> Self {
        Self(BTreeMap::new())
    }

    /// Reads names with commas between them, or `none`.
    pub fn parse_list(list: &str) -> Result<Self, ParseFaultError> {
        if list.trim() == "none" {
            return Ok(Self::none());
        }
        list.split(',').map(|name| Ok((name.trim().parse()?, 1))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.kinds().next().is_none()
    }

    /// Zero for a kind that is not allowed.
    pub fn weight(&self, kind: FaultKind) -> u32 {
        self.0.get(&kind).map_or(0, |settings| settings.weight)
    }

    pub fn kinds(&self) -> impl Iterator<Item = FaultKind> {
        FaultKind::ALL.into_iter().filter(|&kind| self.weight(kind) > 0)
    }
}

impl Default for Mix {
    fn default() -> Self {
        FaultKind::ALL.into_iter().map(|kind| (kind, 1)).collect()
    }
}

impl FromIterator<(FaultKind, u32)> for Mix {
    fn from_iter<I: IntoIterator<Item = (FaultKind, u32)>>(weights: I) -> Self {
        let allowed = weights.into_iter().filter(|&(_, weight)| weight > 0);
        Self(allowed.map(|(kind, weight)| (kind, Settings { weight })).collect())
    }
}
