//! Resource limits. Those on descriptors, processes, file size and stack size are enforced.

use crate::base::stop::*;
use crate::signal::QUEUED_MAX;

const UNLIMITED: u64 = u64::MAX;
const DESCRIPTORS_MAX: u64 = 1 << 20;
const LOCKED_BYTES: u64 = 8 << 20;
const NAMES: [(&str, &str); 16] = [
    ("cpu time", "seconds"),
    ("file size", "bytes"),
    ("data size", "bytes"),
    ("stack size", "bytes"),
    ("core file size", "bytes"),
    ("resident set", "bytes"),
    ("processes", "processes"),
    ("open files", "files"),
    ("locked memory", "bytes"),
    ("address space", "bytes"),
    ("file locks", "locks"),
    ("pending signals", "signals"),
    ("msgqueue size", "bytes"),
    ("nice priority", ""),
    ("realtime priority", ""),
    ("realtime timeout", "us"),
];

/// The soft and the hard limit of each resource.
#[derive(Clone)]
pub struct Limits([[u64; 2]; 16]);

impl Default for Limits {
    fn default() -> Self {
        let mut limits = [[UNLIMITED; 2]; 16];
        for (resource, limit) in [
            (libc::RLIMIT_STACK, [8 << 20, UNLIMITED]),
            (libc::RLIMIT_CORE, [0, UNLIMITED]),
            (libc::RLIMIT_NOFILE, [65_536, DESCRIPTORS_MAX]),
            (libc::RLIMIT_MEMLOCK, [LOCKED_BYTES; 2]),
            (libc::RLIMIT_SIGPENDING, [QUEUED_MAX as u64; 2]),
            (libc::RLIMIT_MSGQUEUE, [819_200; 2]),
            (libc::RLIMIT_NICE, [0; 2]),
            (libc::RLIMIT_RTPRIO, [0; 2]),
        ] {
            limits[resource as usize] = limit;
        }
        Self(limits)
    }
}

impl Limits {
    pub fn get(&self, resource: u32) -> Outcome<[u64; 2]> {
        self.0.get(resource as usize).copied().ok_or(EINVAL)
    }

    pub fn soft(&self, resource: u32) -> u64 {
        self.0[resource as usize][0]
    }

    pub fn set(&mut self, resource: u32, [soft, hard]: [u64; 2], may_raise: bool) -> Outcome<()> {
        let [_, old_hard] = self.get(resource)?;
        require(soft <= hard, EINVAL)?;
        require(hard <= old_hard || may_raise, EPERM)?;
        require(resource != libc::RLIMIT_NOFILE || hard <= DESCRIPTORS_MAX, EPERM)?;
        self.0[resource as usize] = [soft, hard];
        Ok(())
    }

    /// The text of /proc/PID/limits.
    pub fn describe(&self) -> String {
        let shown =
            |limit: u64| if limit == UNLIMITED { "unlimited".into() } else { limit.to_string() };
        let rows = NAMES.iter().zip(self.0).map(|((name, unit), limits)| {
            let [soft, hard] = limits.map(shown);
            format!("Max {name:<21} {soft:<20} {hard:<20} {unit:<10}\n")
        });
        let header =
            format!("{:<25} {:<20} {:<20} {:<10}\n", "Limit", "Soft Limit", "Hard Limit", "Units");
        [header].into_iter().chain(rows).collect()
    }

    /// The name of a limit that was just set, and that we record but do not enforce.
    pub fn unenforced(resource: u32, [soft, _]: [u64; 2]) -> Option<&'static str> {
        let name = match resource {
            libc::RLIMIT_CPU => "RLIMIT_CPU",
            libc::RLIMIT_DATA => "RLIMIT_DATA",
            libc::RLIMIT_AS => "RLIMIT_AS",
            libc::RLIMIT_MEMLOCK if soft < LOCKED_BYTES => "RLIMIT_MEMLOCK",
            libc::RLIMIT_SIGPENDING if soft < QUEUED_MAX as u64 => "RLIMIT_SIGPENDING",
            _ => return None,
        };
        (soft != UNLIMITED).then_some(name)
    }
}
