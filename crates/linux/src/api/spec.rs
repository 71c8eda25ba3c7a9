//! What the kernel's caller asks for: a node, and a program on it.

use elsewhen_cpu::{PROCESSORS, PROCESSORS_MAX};
use elsewhen_inputs::HostPath;
use elsewhen_net::host::{Addresses, Names};

pub struct NodeSpec {
    pub hostname: String,
    pub networks: Vec<Addresses>,
    pub names: Names,
    /// The root of an image, or `None` for the host's own files.
    pub image: Option<HostPath>,
    pub is_read_only: bool,
    /// Paths and texts of files that replace the image's.
    pub files: Vec<(&'static str, String)>,
    /// The host's files and folders that stay visible, where the node's own folders would hide them.
    pub kept_paths: Vec<HostPath>,
    pub volumes: Vec<Volume>,
    /// Where launched programs start. It is created if need be.
    pub working_directory: Vec<u8>,
    pub limits: NodeLimits,
    /// What its real clock shows at the start of the timeline.
    pub date_ns: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct NodeLimits {
    /// 100 is one processor.
    pub processor_percent: Option<u64>,
    pub processor_count: Option<u32>,
    pub processor_megahertz: Option<u32>,
    pub memory_bytes: Option<u64>,
}

impl NodeLimits {
    /// Threads take turns, so no node is faster than one processor.
    pub(crate) fn speed_percent(self) -> u64 {
        self.processor_percent.unwrap_or(100).clamp(1, 100)
    }

    /// With no count of its own, a node has enough processors for its share of their time.
    pub(crate) fn processors(self) -> u32 {
        let for_share = self.processor_percent.unwrap_or(0).div_ceil(100).max(PROCESSORS.into());
        self.processor_count.map_or(for_share, u64::from).clamp(1, PROCESSORS_MAX.into()) as u32
    }

    /// A bit for each processor.
    pub(crate) fn processor_mask(self) -> u64 {
        u64::MAX >> (u64::BITS - self.processors())
    }

    /// An instruction takes one cycle.
    pub(crate) fn megahertz(self) -> u64 {
        self.processor_megahertz.map_or(1000, |it| it.max(1).into())
    }

    /// How many cycles begin within `time_ns`.
    #[inline]
    pub(crate) fn cycles_in(self, time_ns: u64) -> u64 {
        match self.processor_megahertz {
            None => time_ns,
            Some(_) => (u128::from(time_ns) * u128::from(self.megahertz())).div_ceil(1000) as u64,
        }
    }

    #[inline]
    pub(crate) fn time_of_cycles_ns(self, cycles: u64) -> u64 {
        match self.processor_megahertz {
            None => cycles,
            Some(_) => (cycles * 1000).div_ceil(self.megahertz()),
        }
    }
}

pub struct Volume {
    pub source: VolumeSource,
    pub target: Vec<u8>,
    pub read_only: bool,
}

/// Nodes that mount equal sources share their files, unless those are in memory.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum VolumeSource {
    Host(HostPath),
    Empty(String),
    /// It starts as what the first node to mount it has there in its image.
    Seeded(String),
    /// It is empty at each start of the node.
    Memory,
}

#[derive(Default)]
pub struct Launch {
    /// The first is looked for on the `PATH` of `environment`.
    pub arguments: Vec<Vec<u8>>,
    /// Each is `NAME=value`. `HOME` defaults to the user's.
    pub environment: Vec<Vec<u8>>,
    /// `USER` or `USER:GROUP`, by name or number; root if absent.
    pub user: Option<String>,
    /// Further groups, by name or number.
    pub groups: Vec<String>,
    /// In place of the node's.
    pub working_directory: Option<Vec<u8>>,
    pub streams: Streams,
    /// If it exits with an error, its stack is walked, which takes some milliseconds.
    pub traces_exit: bool,
    /// It is a job in the session of the node's init, as under a shell, and leads none of its own.
    pub joins_session: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Streams {
    /// All three are /dev/null.
    Discarded,
    /// Output becomes events.
    #[default]
    Logged,
    /// As `Logged`, and input comes from [`crate::Kernel::attach_input`].
    Attached,
    /// Both outputs become [`crate::Stream::Captured`].
    Captured,
    /// As `Attached`, and its output is told apart from the node's log.
    Shell,
    /// All three are a terminal, for [`crate::Kernel::use_console`].
    Terminal,
}
