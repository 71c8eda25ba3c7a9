//! Ends the largest of our processes before guests take the host's last memory.
//!
//! A guest's own limits cannot depend on the host, and may allow more than the host has. What this
//! ends gets no verdict, so nothing of the host reaches a timeline that is judged.

use std::time::Duration;
use std::{env, process, thread};

use bytesize::ByteSize;
use procfs::process::Process;
use procfs::{Current, Meminfo};
use rustix::process::{Pid, Signal, kill_process};

use crate::terminal::{complain, warn};

const PERIOD: Duration = Duration::from_millis(50);
/// A few guests could not fill this within a period.
const RESERVE_BYTES: u64 = 400_000_000;
const RESERVE_VARIABLE: &str = "ELSEWHEN_MEMORY_RESERVE";
/// To end a smaller process would not help, so the shortage is someone else's.
const CULPRIT_BYTES_MIN: u64 = 500_000_000;

/// If the largest is this process, it exits with `status`.
pub fn guard_memory(status: u8) {
    let chosen = env::var(RESERVE_VARIABLE).ok().and_then(|text| text.parse::<ByteSize>().ok());
    let reserve_bytes = chosen.map_or(RESERVE_BYTES, |size| size.as_u64());
    thread::spawn(move || {
        loop {
            thread::sleep(PERIOD);
            let free = Meminfo::current().ok().and_then(|memory| memory.mem_available);
            if free.is_some_and(|bytes| bytes < reserve_bytes)
                && let Some((bytes @ CULPRIT_BYTES_MIN.., pid)) = largest()
            {
                end(pid, bytes, status);
            }
        }
    });
}

fn end(pid: i32, bytes: u64, status: u8) {
    let size = ByteSize(bytes).display().si();
    let message = format!(
        "this machine is out of memory, so a timeline that had taken {size} is given up\n\
         with a `mem_limit` on each service, a leak fails a property instead"
    );
    if pid == process::id() as i32 {
        complain("no verdict", message);
        process::exit(status.into());
    }
    warn(message);
    // It may have ended by itself.
    let _ = Pid::from_raw(pid).map(|pid| kill_process(pid, Signal::KILL));
}

/// This process or one of its workers, with the memory that it holds.
fn largest() -> Option<(u64, i32)> {
    let own = process::id() as i32;
    let weigh = |process: Process| {
        let status = process.status().ok()?;
        let is_ours = status.pid == own || status.ppid == own && status.name == "elsewhen";
        is_ours.then_some((1024 * (status.rssanon? + status.rssshmem?), status.pid))
    };
    procfs::process::all_processes().ok()?.flatten().filter_map(weigh).max()
}
