//! The kinds of fault and their names.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Names that are set aside for kinds which this version cannot inject.
const RESERVED: &str = "loss duplicate reorder clog bandwidth reset corrupt stop power \
    thread-pause throttle memory disk-slow disk-error disk-full disk-loss bit-rot clock-jump \
    clock-drift";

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
}

impl FaultKind {
    pub const ALL: [Self; 4] = [Self::Partition, Self::Delay, Self::Kill, Self::Pause];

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
        let distance = |kind: &Self| strsim::damerau_levenshtein(&name.to_lowercase(), kind.name());
        let nearest = Self::ALL.into_iter().min_by_key(distance).expect("there are kinds");
        if nearest.name() == name {
            Ok(nearest)
        } else if name.is_empty() {
            Err(ParseFaultError::Empty)
        } else if name == "none" {
            Err(ParseFaultError::NoneAmongOthers)
        } else if RESERVED.split(' ').any(|reserved| reserved == name) {
            Err(ParseFaultError::Unavailable { name: name.into() })
        } else {
            Err(ParseFaultError::Unknown { name: name.into(), nearest })
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseFaultError {
    #[error("unknown fault `{name}`; the nearest is `{nearest}` (choose from {})", choices())]
    Unknown { name: String, nearest: FaultKind },
    #[error("fault `{name}` is not available in this version (choose from {})", choices())]
    Unavailable { name: String },
    #[error("a fault name is missing (choose from {}, or write `none`)", choices())]
    Empty,
    #[error("`none` stands alone, in place of the list of faults")]
    NoneAmongOthers,
}

fn choices() -> String {
    FaultKind::ALL.map(FaultKind::name).join(", ")
}
