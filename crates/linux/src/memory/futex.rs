//! Which futex an address means, and what a thread's end does to those that it holds.

use elsewhen_cpu::{Backing, Region};

use super::access::GuestMemory;
use super::space::AddressSpace;
use crate::base::id::Pid;
use crate::base::stop::*;
use crate::base::wait::{ANY, Key, Waits};

const ROBUST_LOCKS_MAX: usize = 2048;
pub const HAS_WAITERS: u32 = 0x8000_0000;
pub const OWNER_DIED: u32 = 0x4000_0000;
pub const OWNER: u32 = 0x3fff_ffff;

pub fn futex_key(space: &AddressSpace, address: u64, private: bool) -> Outcome<Key> {
    require(address.is_multiple_of(4), EINVAL)?;
    if !private
        && let Region { start, backing: Backing::Shared { pages, offset }, .. } =
            space.region_at(address).ok_or(EFAULT)?
    {
        return Ok(Key::SharedFutex { pages: pages.id(), offset: offset + (address - start) });
    }
    Ok(Key::Futex { space: space.id, address })
}

/// The addresses that a thread has asked the kernel to write to when it leaves its address space.
#[derive(Clone, Copy, Default)]
pub struct ExitFutexes {
    pub clear_tid_address: u64,
    pub robust_list: u64,
}

impl ExitFutexes {
    /// Linux ignores whatever bad pointers the thread left.
    pub fn release(self, memory: &mut GuestMemory, waits: &mut Waits, tid: Pid) {
        let _ = abandon_robust_locks(memory, waits, tid, self.robust_list);
        let address = self.clear_tid_address;
        if address != 0 && memory.write(address, &0_u32).is_ok() {
            let _ = wake_one(memory, waits, address);
        }
    }
}

fn wake_one(memory: &GuestMemory, waits: &mut Waits, address: u64) -> Outcome<()> {
    waits.wake_some(futex_key(&memory.space.borrow(), address, false)?, ANY, 1);
    Ok(())
}

fn abandon_robust_locks(
    memory: &mut GuestMemory,
    waits: &mut Waits,
    tid: Pid,
    head: u64,
) -> Outcome<()> {
    let Some([mut entry, offset, pending]) = memory.read_if_given::<[u64; 3]>(head)? else {
        return Ok(());
    };
    for _ in 0..ROBUST_LOCKS_MAX {
        if entry & !1 == head {
            break;
        }
        let next = memory.read(entry & !1)?;
        abandon(memory, waits, tid, (entry & !1).wrapping_add(offset))?;
        entry = next;
    }
    if pending == 0 {
        Ok(())
    } else {
        abandon(memory, waits, tid, (pending & !1).wrapping_add(offset))
    }
}

fn abandon(memory: &mut GuestMemory, waits: &mut Waits, tid: Pid, address: u64) -> Outcome<()> {
    let word: u32 = memory.read(address)?;
    if word & OWNER == tid as u32 {
        memory.write(address, &(word & HAS_WAITERS | OWNER_DIED))?;
    } else if word != 0 {
        return Ok(());
    }
    // A free lock's last holder may have died between unlocking it and waking the next.
    wake_one(memory, waits, address)
}
