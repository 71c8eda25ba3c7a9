//! What a set of partitions covers, after Majumdar and Niksic, "Why is random testing effective for
//! partition tolerance bugs?" (POPL 2018).

mod bound;
mod tally;

use std::{fmt, str::FromStr};

pub use bound::{Bound, BoundError, tests_for};
pub use tally::{Coverage, Progress};

/// A family of goals, one for each way to choose its nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Goal {
    /// This many nodes are each on a side of their own.
    Split(u32),
    /// One set of nodes is together on one side, and another on another.
    Separate(u32, u32),
    /// A node is on a side with fewer than half of all.
    Minority,
}

impl Goal {
    /// How many nodes one goal names.
    fn size(self) -> u64 {
        match self {
            Self::Split(k) => k.into(),
            Self::Separate(k, l) => u64::from(k) + u64::from(l),
            Self::Minority => 1,
        }
    }

    fn nodes_min(self) -> u64 {
        if self == Self::Minority { 3 } else { self.size() }
    }

    /// What a partition must do to meet it.
    pub fn meaning(self) -> String {
        match self {
            Self::Split(k) => format!("Put {k} given nodes each on a side of their own"),
            Self::Separate(k, l) => {
                format!("Keep {k} given nodes together, and apart from {l} others")
            }
            Self::Minority => "Leave a given node in a minority".into(),
        }
    }

    /// How many sides the random partitions have that a [`Bound`] is about.
    pub fn sides(self) -> u32 {
        if let Self::Split(k) = self { k } else { 2 }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Split(k) => format!("split:{k}"),
            Self::Separate(k, l) => format!("separate:{k},{l}"),
            Self::Minority => "minority".into(),
        })
    }
}

impl FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, numbers) = text.split_once(':').unwrap_or((text, ""));
        let numbers = numbers.split_terminator(',').map(|number| number.trim().parse().ok());
        let numbers: Vec<Option<u32>> = numbers.collect();
        match (name.trim(), &numbers[..]) {
            ("split", &[Some(k @ 2..)]) => Ok(Self::Split(k)),
            ("split", _) => Err("write split:K, with K at least 2".into()),
            ("separate", &[Some(k @ 1..), Some(l @ 1..)]) => Ok(Self::Separate(k, l)),
            ("separate", _) => Err("write separate:K,L, with K and L at least 1".into()),
            ("minority", []) => Ok(Self::Minority),
            ("minority", _) => Err("`minority` takes no number".into()),
            (other, _) => {
                let nearest = crate::nearest(other, ["split", "separate", "minority"]);
                Err(format!(
                    "unknown goal `{other}`; the nearest is `{}` (write split:K, separate:K,L or \
                     minority)",
                    nearest.unwrap_or_default()
                ))
            }
        }
    }
}
