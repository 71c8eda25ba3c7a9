//! Futexes, and what a thread's end does to them.

use elsewhen_cpu::{Backing, Region};

use crate::clock::Clock;
use crate::process::Pid;
use crate::stop::*;
use crate::task::{Args, Task};
use crate::timespec::Unit;
use crate::wait::{ANY, Key, OnSignal};

const ROBUST_HEAD_BYTES: u64 = 24;
const ROBUST_LOCKS_MAX: usize = 2048;
const HAS_WAITERS: u32 = 0x8000_0000;
const OWNER_DIED: u32 = 0x4000_0000;
const OWNER: u32 = 0x3fff_ffff;

fn key(task: &Task, address: u64, private: bool) -> Outcome<Key> {
    require(address.is_multiple_of(4), EINVAL)?;
    let space = task.space.borrow();
    if !private
        && let Region { start, backing: Backing::Shared { pages, offset }, .. } =
            space.region_at(address).ok_or(EFAULT)?
    {
        return Ok(Key::SharedFutex { pages: pages.id(), offset: offset + (address - start) });
    }
    Ok(Key::Futex { space: space.id, address })
}

fn wait(task: &mut Task, key: Key, args: Args, bits: u32, deadline_ns: Option<u64>) -> Outcome {
    let [address, _, expected, ..] = args;
    require(!(task.call.resumed && task.is_past(deadline_ns)), ETIMEDOUT)?;
    require(task.read::<u32>(address)? == expected as u32, EAGAIN)?;
    require(!task.is_past(deadline_ns), ETIMEDOUT)?;
    let on_signal = if deadline_ns.is_some() { OnSignal::Interrupt } else { OnSignal::Restart };
    Err(task.wait(vec![(key, bits)], deadline_ns, on_signal))
}

/// Linux wakes one waiter even when asked for none.
fn wake(task: &mut Task, key: Key, bits: u32, count: u64) -> u64 {
    task.cluster.waits.wake_some(key, bits, (count as i32).max(1) as u64)
}

pub fn futex(
    task: &mut Task,
    args @ [address, operation, value, timeout, other, extra]: Args,
) -> Outcome {
    if task.call.woken {
        return Ok(0);
    }
    let (operation, extra) = (operation as i32, extra as u32);
    let private = operation & libc::FUTEX_PRIVATE_FLAG != 0;
    let clock =
        if operation & libc::FUTEX_CLOCK_REALTIME != 0 { Clock::Real } else { Clock::Monotonic };
    let first = key(task, address, private)?;
    match operation & libc::FUTEX_CMD_MASK {
        libc::FUTEX_WAIT => {
            let deadline_ns = task.read_deadline(timeout, Unit::Nano)?;
            wait(task, first, args, ANY, deadline_ns)
        }
        libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAKE_BITSET if extra == 0 => Err(EINVAL),
        libc::FUTEX_WAIT_BITSET => {
            let reading_ns =
                (timeout != 0).then(|| task.read_time(timeout, Unit::Nano)).transpose()?;
            let deadline_ns =
                reading_ns.map(|reading_ns| task.node.clocks.to_monotonic(clock, reading_ns));
            wait(task, first, args, extra, deadline_ns)
        }
        libc::FUTEX_WAKE => Ok(wake(task, first, ANY, value)),
        libc::FUTEX_WAKE_BITSET => Ok(wake(task, first, extra, value)),
        command @ (libc::FUTEX_REQUEUE | libc::FUTEX_CMP_REQUEUE) => {
            require(value as i32 >= 0 && timeout as i32 >= 0, EINVAL)?;
            let second = key(task, other, private)?;
            require(command == libc::FUTEX_REQUEUE || task.read::<u32>(address)? == extra, EAGAIN)?;
            let waits = &mut task.cluster.waits;
            let woken = waits.wake_some(first, ANY, u64::from(value as u32));
            Ok(woken + waits.requeue(first, second, u64::from(timeout as u32)))
        }
        libc::FUTEX_WAKE_OP => {
            let second = key(task, other, private)?;
            let wakes_second = apply_operation(task, other, extra)?;
            let woken = wake(task, first, ANY, value);
            Ok(woken + if wakes_second { wake(task, second, ANY, timeout) } else { 0 })
        }
        command => Err(unsupported(format!("futex(operation {command})"), ENOSYS)),
    }
}

/// Changes a word as `FUTEX_WAKE_OP` encodes it, and tests its old value.
fn apply_operation(task: &mut Task, address: u64, code: u32) -> Outcome<bool> {
    let (mut operand, compared) = ((code << 8) as i32 >> 20, (code << 20) as i32 >> 20);
    if code >> 31 != 0 {
        operand = 1 << (operand & 31);
    }
    let old: i32 = task.read(address)?;
    let results =
        [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
    task.write(address, results.get((code >> 28 & 7) as usize).ok_or(ENOSYS)?)?;
    let order = old.cmp(&compared);
    let tests =
        [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
    tests.get((code >> 24 & 15) as usize).copied().ok_or(ENOSYS)
}

pub fn set_tid_address(task: &mut Task, [address, ..]: Args) -> Outcome {
    task.thread_mut().clear_tid_address = address;
    Ok(task.tid as u64)
}

pub fn set_robust_list(task: &mut Task, [head, len, ..]: Args) -> Outcome {
    require(len == ROBUST_HEAD_BYTES, EINVAL)?;
    task.thread_mut().robust_list = head;
    Ok(0)
}

pub fn get_robust_list(task: &mut Task, [tid, head, len, ..]: Args) -> Outcome {
    let tid = if tid as Pid == 0 { task.tid } else { tid as Pid };
    let list = task.node.threads.get(&tid).ok_or(ESRCH)?.robust_list;
    task.write(head, &list)?;
    task.write(len, &ROBUST_HEAD_BYTES).map(|()| 0)
}

impl Task<'_, '_> {
    /// A thread leaves its address space. Linux ignores whatever bad pointers it left.
    pub fn release_futexes(&mut self) {
        let _ = self.abandon_robust_locks();
        let address = self.thread().clear_tid_address;
        if address != 0 && self.write(address, &0_u32).is_ok() {
            let _ = key(self, address, false).map(|key| wake(self, key, ANY, 1));
        }
    }

    fn abandon_robust_locks(&mut self) -> Outcome<()> {
        let head = self.thread().robust_list;
        let Some([mut entry, offset, pending]) = self.read_if_given::<[u64; 3]>(head)? else {
            return Ok(());
        };
        for _ in 0..ROBUST_LOCKS_MAX {
            if entry & !1 == head {
                break;
            }
            let next = self.read(entry & !1)?;
            self.abandon((entry & !1).wrapping_add(offset))?;
            entry = next;
        }
        if pending == 0 { Ok(()) } else { self.abandon((pending & !1).wrapping_add(offset)) }
    }

    fn abandon(&mut self, address: u64) -> Outcome<()> {
        let word: u32 = self.read(address)?;
        if word & OWNER == self.tid as u32 {
            self.write(address, &(word & HAS_WAITERS | OWNER_DIED))?;
        } else if word != 0 {
            return Ok(());
        }
        // A free lock's last holder may have died between unlocking it and waking the next.
        let key = key(self, address, false)?;
        wake(self, key, ANY, 1);
        Ok(())
    }
}
