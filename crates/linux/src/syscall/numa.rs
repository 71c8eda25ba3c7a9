//! Memory policies, on a machine that has one memory node. Every page is on node 0.

use elsewhen_cpu::PAGE_BYTES;
use libc::{MPOL_DEFAULT, MPOL_F_RELATIVE_NODES, MPOL_F_STATIC_NODES, MPOL_LOCAL, MPOL_PREFERRED};

use super::memory::mapped_pages;
use crate::base::stop::*;
use crate::process::call::Args;
use crate::task::Task;

const MPOL_PREFERRED_MANY: i32 = 5;
const NODE_FLAGS: i32 = MPOL_F_STATIC_NODES | MPOL_F_RELATIVE_NODES;
const MODE_FLAGS: i32 = NODE_FLAGS | libc::MPOL_F_NUMA_BALANCING;
const GIVES_NODE: u64 = 1;
const OF_ADDRESS: u64 = 2;
const GIVES_ALLOWED: u64 = 4;
const STRICT: u32 = 1;
const MOVES: u32 = 2 | 4;
const MASK_BITS_MAX: u64 = 8 * PAGE_BYTES;

/// Whether a mask has node 0, and whether it has any. Linux ignores the last of `bits`.
fn read_mask(task: &mut Task, address: u64, bits: u64) -> Outcome<(bool, bool)> {
    let bits = if address == 0 { 0 } else { bits.wrapping_sub(1) };
    require(bits <= MASK_BITS_MAX, EINVAL)?;
    let words = task.read_array::<u64>(address, bits.div_ceil(64) as usize)?;
    let has = |node: u64| node < bits && words[node as usize / 64] >> (node % 64) & 1 != 0;
    Ok((has(0), (0..bits).any(has)))
}

/// The mode as `get_mempolicy` gives it back. The rules are those of `mpol_new` in mm/mempolicy.c.
fn read_policy(task: &mut Task, mode: u64, mask: u64, bits: u64) -> Outcome<i32> {
    let (mode, flags) = (mode as i32 & !MODE_FLAGS, mode as i32 & MODE_FLAGS);
    require(flags & NODE_FLAGS != NODE_FLAGS, EINVAL)?;
    require(flags & !NODE_FLAGS == 0 || mode == libc::MPOL_BIND, EINVAL)?;
    let (has_ours, has_any) = read_mask(task, mask, bits)?;
    let is_usable = has_ours || has_any && flags & MPOL_F_RELATIVE_NODES != 0;
    match mode {
        MPOL_DEFAULT if !has_any => Ok(MPOL_DEFAULT),
        MPOL_LOCAL | MPOL_PREFERRED if !has_any && flags == 0 => Ok(MPOL_LOCAL),
        MPOL_PREFERRED..=MPOL_PREFERRED_MANY if mode != MPOL_LOCAL && is_usable => Ok(mode | flags),
        _ => Err(EINVAL),
    }
}

pub fn set_mempolicy(task: &mut Task, [mode, mask, bits, ..]: Args) -> Outcome {
    task.thread_mut().hints.memory_policy = read_policy(task, mode, mask, bits)?;
    Ok(0)
}

pub fn get_mempolicy(task: &mut Task, [answer, mask, bits, address, flags, _]: Args) -> Outcome {
    require(mask == 0 || (1..=MASK_BITS_MAX + 1).contains(&bits), EINVAL)?;
    let own = task.thread().hints.memory_policy;
    let has_nodes = ![MPOL_DEFAULT, MPOL_LOCAL].contains(&own);
    let (value, nodes) = match flags {
        0 if address == 0 => (own, has_nodes),
        GIVES_NODE if address == 0 && own & !MODE_FLAGS == libc::MPOL_INTERLEAVE => (0, true),
        GIVES_ALLOWED => (0, true),
        _ if flags & !GIVES_NODE == OF_ADDRESS => {
            task.space.borrow().region_at(address).ok_or(EFAULT)?;
            (0, false)
        }
        _ => return Err(EINVAL),
    };
    task.write_if_asked(answer, &value)?;
    if mask != 0 && bits > 1 {
        let mut words = vec![0_u64; (bits - 1).div_ceil(64) as usize];
        words[0] = nodes.into();
        task.write_bytes(mask, bytemuck::cast_slice(&words))?;
    }
    Ok(0)
}

pub fn mbind(task: &mut Task, [address, len, mode, mask, bits, flags]: Args) -> Outcome {
    read_policy(task, mode, mask, bits)?;
    require(flags as u32 & !(STRICT | MOVES) == 0, EINVAL)?;
    match mapped_pages(task, address, len) {
        Err(ENOMEM) => Err(EFAULT),
        other => other.map(|_| 0),
    }
}

pub fn migrate_pages(task: &mut Task, [pid, bits, from, to, ..]: Args) -> Outcome {
    read_mask(task, from, bits)?;
    let (has_ours, _) = read_mask(task, to, bits)?;
    task.process_or_own(pid)?;
    require(has_ours, EINVAL).map(|()| 0)
}

pub fn move_pages(task: &mut Task, [pid, count, pages, nodes, statuses, flags]: Args) -> Outcome {
    require(flags as u32 & !MOVES == 0, EINVAL)?;
    let tid = *task.process_or_own(pid)?.threads.first().ok_or(EINVAL)?;
    for index in 0..count {
        let address = task.read(pages.wrapping_add(8 * index))?;
        require(nodes == 0 || task.read::<i32>(nodes.wrapping_add(4 * index))? == 0, ENODEV)?;
        let is_mapped = task.node.threads[&tid].space.borrow().region_at(address).is_some();
        task.write(statuses.wrapping_add(4 * index), &if is_mapped { 0 } else { -libc::EFAULT })?;
    }
    Ok(0)
}
