//! The settings of the host that can stop a search.

use std::fmt::Display;
use std::fs;

use bytesize::ByteSize;
use procfs::{Current, Meminfo};
use rustix::process::{Resource, getrlimit};

use crate::terminal::count;

/// Linux's default. A JVM takes a few hundred.
const MAPPINGS_MIN: u64 = 65_530;
const DESCRIPTORS_MIN: u64 = 4096;
const MEMORY_BYTES_MIN: u64 = 2_000_000_000;
const STRICT_OVERCOMMIT: u64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Weight {
    Fine,
    Warning,
    Stop,
}

pub struct Remark {
    pub weight: Weight,
    pub text: String,
}

impl Weight {
    pub fn of(self, text: impl Display) -> Remark {
        Remark { weight: self, text: text.to_string() }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Fine => "ok",
            Self::Warning => "warning",
            Self::Stop => "STOP",
        }
    }
}

pub fn examine() -> Vec<Remark> {
    let Ok(memory) = Meminfo::current() else {
        return vec![Weight::Stop.of("/proc cannot be read, and workers need it")];
    };
    let cores = count(std::thread::available_parallelism().map_or(1, usize::from) as u64, "core");
    let free = memory.mem_available.unwrap_or(memory.mem_free);
    let room = if free < MEMORY_BYTES_MIN { Weight::Warning } else { Weight::Fine };
    let mut remarks = vec![
        room.of(format_args!("{cores}, and {} of memory free", ByteSize(free).display().si())),
    ];
    let mut remark = |applies: bool, weight: Weight, text: &str| {
        remarks.extend(applies.then(|| weight.of(text)));
    };
    remark(
        getrlimit(Resource::As).current.is_some(),
        Weight::Stop,
        "address space is limited, and each guest reserves 192 GiB of it: run `ulimit -v unlimited`",
    );
    remark(
        setting("overcommit_memory") == Some(STRICT_OVERCOMMIT),
        Weight::Warning,
        "vm.overcommit_memory is 2, so what guests reserve and never touch can run out",
    );
    remark(
        setting("max_map_count").is_some_and(|count| count < MAPPINGS_MIN),
        Weight::Warning,
        "vm.max_map_count is below Linux's default, and all guests share it",
    );
    remark(
        getrlimit(Resource::Nofile).maximum.is_some_and(|count| count < DESCRIPTORS_MIN),
        Weight::Warning,
        "`ulimit -Hn` is low, and each large file that guests read takes a descriptor",
    );
    remarks
}

fn setting(name: &str) -> Option<u64> {
    fs::read_to_string(format!("/proc/sys/vm/{name}")).ok()?.trim().parse().ok()
}
