//! The kinds of fault and their names.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Partition,
    Delay,
    Loss,
    Duplicate,
    Reorder,
    Clog,
    Bandwidth,
    Reset,
    Corrupt,
    Kill,
    Stop,
    Power,
    Pause,
    ThreadPause,
    Throttle,
    Memory,
    DiskSlow,
    DiskError,
    DiskFull,
    DiskLoss,
    BitRot,
    ClockJump,
    ClockDrift,
    Command,
}

impl FaultKind {
    pub const ALL: [Self; 24] = [
        Self::Partition,
        Self::Delay,
        Self::Loss,
        Self::Duplicate,
        Self::Reorder,
        Self::Clog,
        Self::Bandwidth,
        Self::Reset,
        Self::Corrupt,
        Self::Kill,
        Self::Stop,
        Self::Power,
        Self::Pause,
        Self::ThreadPause,
        Self::Throttle,
        Self::Memory,
        Self::DiskSlow,
        Self::DiskError,
        Self::DiskFull,
        Self::DiskLoss,
        Self::BitRot,
        Self::ClockJump,
        Self::ClockDrift,
        Self::Command,
    ];

    /// Zero for a kind that is off unless asked for: most systems do not promise to survive it.
    pub fn default_weight(self) -> u32 {
        match self {
            Self::Partition | Self::Kill | Self::Power | Self::Pause => 3,
            Self::Command => 0,
            _ if self.injects_errors() => 0,
            _ => 1,
        }
    }

    /// Whether a program that meets it may have no better answer than to exit.
    pub fn injects_errors(self) -> bool {
        use FaultKind::{BitRot, Corrupt, DiskError, DiskFull, DiskLoss, Memory};
        matches!(self, Corrupt | Memory | DiskError | DiskFull | DiskLoss | BitRot)
    }

    /// The other kinds mostly change the timing, as a new seed does.
    pub fn is_grave(self) -> bool {
        use FaultKind::{
            Bandwidth, ClockDrift, Delay, DiskSlow, Duplicate, Loss, Reorder, Throttle,
        };
        !matches!(
            self,
            Bandwidth | ClockDrift | Delay | DiskSlow | Duplicate | Loss | Reorder | Throttle
        )
    }

    pub fn restarts(self) -> bool {
        matches!(self, Self::Kill | Self::Power | Self::Stop | Self::DiskLoss)
    }

    pub fn is_network(self) -> bool {
        (Self::Partition..=Self::Corrupt).contains(&self)
    }

    /// Whether its victims run nothing while it holds.
    pub fn takes_down(self) -> bool {
        matches!(self, Self::Kill | Self::Stop | Self::Power | Self::Pause | Self::DiskLoss)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Partition => "partition",
            Self::Delay => "delay",
            Self::Loss => "loss",
            Self::Duplicate => "duplicate",
            Self::Reorder => "reorder",
            Self::Clog => "clog",
            Self::Bandwidth => "bandwidth",
            Self::Reset => "reset",
            Self::Corrupt => "corrupt",
            Self::Kill => "kill",
            Self::Stop => "stop",
            Self::Power => "power",
            Self::Pause => "pause",
            Self::ThreadPause => "thread-pause",
            Self::Throttle => "throttle",
            Self::Memory => "memory",
            Self::DiskSlow => "disk-slow",
            Self::DiskError => "disk-error",
            Self::DiskFull => "disk-full",
            Self::DiskLoss => "disk-loss",
            Self::BitRot => "bit-rot",
            Self::ClockJump => "clock-jump",
            Self::ClockDrift => "clock-drift",
            Self::Command => "command",
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for FaultKind {
    type Err = ParseFaultError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "" => Err(ParseFaultError::Empty),
            "none" => Err(ParseFaultError::NoneAmongOthers),
            _ => Self::ALL.into_iter().find(|kind| kind.name() == name).ok_or_else(|| {
                let names = Self::ALL.map(Self::name);
                let nearest = nearest(name, names).expect("there are kinds");
                ParseFaultError::Unknown { name: name.into(), nearest }
            }),
        }
    }
}

/// The known name that was most likely meant: one that holds the other, or else the least edited.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.to_lowercase().chars().take(64).collect();
    known.into_iter().min_by_key(|known| {
        let known = known.to_lowercase();
        let edits = strsim::osa_distance(&name, &known);
        let nested =
            name.len().min(known.len()) >= 4 && (name.contains(&known) || known.contains(&name));
        (if nested { edits.min(2) } else { edits }, edits)
    })
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseFaultError {
    #[error("unknown fault `{name}`; the nearest is `{nearest}` (choose from {})", choices())]
    Unknown { name: String, nearest: &'static str },
    #[error("a fault name is missing (choose from {}, or write `none`)", choices())]
    Empty,
    #[error("`none` stands alone, in place of the list of faults")]
    NoneAmongOthers,
}

fn choices() -> String {
    FaultKind::ALL.map(FaultKind::name).join(", ")
}
