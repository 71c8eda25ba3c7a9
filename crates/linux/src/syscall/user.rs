//! Users and groups. Each call on user ids has a twin on group ids, and one handler serves both.

use syscalls::Sysno;

use crate::process::credentials::Ids;
use crate::stop::*;
use crate::task::{Args, Task};

const GROUPS_MAX: u32 = 65_536;
const CAPABILITY_VERSIONS: [u32; 3] = [0x1998_0330, 0x2007_1026, 0x2008_0522];
const ALL_CAPABILITIES: u64 = (1 << 41) - 1;

/// The ids that the current call is about, and whether the caller may set them to anything.
fn subject<'a>(task: &'a mut Task) -> (&'a mut Ids, bool) {
    use Sysno::{getresgid, setgid, setregid, setresgid};
    let call = Sysno::new(task.call.number as usize);
    let credentials = &mut task.process_mut().credentials;
    let is_root = credentials.is_root();
    match call {
        Some(setgid | setregid | setresgid | getresgid) => (&mut credentials.group, is_root),
        _ => (&mut credentials.user, is_root),
    }
}

fn given(id: u64) -> Option<u32> {
    Some(id as u32).filter(|&id| id != u32::MAX)
}

pub fn set_id(task: &mut Task, [id, ..]: Args) -> Outcome {
    let ((ids, is_root), id) = (subject(task), given(id).ok_or(EINVAL)?);
    require(is_root || id == ids.real || id == ids.saved, EPERM)?;
    *ids = if is_root { Ids::all(id) } else { Ids { effective: id, ..*ids } };
    Ok(0)
}

pub fn set_real_and_effective(task: &mut Task, [real, effective, ..]: Args) -> Outcome {
    let ((ids, is_root), real, effective) = (subject(task), given(real), given(effective));
    let allowed = real.is_none_or(|id| id == ids.real || id == ids.effective)
        && effective.is_none_or(|id| ids.contains(id));
    require(is_root || allowed, EPERM)?;
    let saves = real.is_some() || effective.is_some_and(|id| id != ids.real);
    ids.real = real.unwrap_or(ids.real);
    ids.effective = effective.unwrap_or(ids.effective);
    if saves {
        ids.saved = ids.effective;
    }
    Ok(0)
}

pub fn set_all_three(task: &mut Task, [real, effective, saved, ..]: Args) -> Outcome {
    let ((ids, is_root), wanted) = (subject(task), [real, effective, saved].map(given));
    require(is_root || wanted.iter().flatten().all(|&id| ids.contains(id)), EPERM)?;
    for (id, wanted) in [&mut ids.real, &mut ids.effective, &mut ids.saved].into_iter().zip(wanted)
    {
        *id = wanted.unwrap_or(*id);
    }
    Ok(0)
}

pub fn get_all_three(task: &mut Task, addresses: Args) -> Outcome {
    let ids = *subject(task).0;
    for (address, id) in addresses.into_iter().zip([ids.real, ids.effective, ids.saved]) {
        task.write(address, &id)?;
    }
    Ok(0)
}

pub fn getgroups(task: &mut Task, [room, address, ..]: Args) -> Outcome {
    let groups = task.process().credentials.groups.clone();
    if room as i32 != 0 {
        require(room as i32 >= groups.len() as i32, EINVAL)?;
        task.write_bytes(address, bytemuck::cast_slice(&groups))?;
    }
    Ok(groups.len() as u64)
}

pub fn setgroups(task: &mut Task, [count, address, ..]: Args) -> Outcome {
    require(task.process().credentials.is_root(), EPERM)?;
    require(count as u32 <= GROUPS_MAX, EINVAL)?;
    let mut groups = task.read_array::<u32>(address, count as u32 as usize)?;
    groups.sort_unstable();
    task.process_mut().credentials.groups = groups;
    Ok(0)
}

pub fn capget(task: &mut Task, [header, data, ..]: Args) -> Outcome {
    let [version, pid]: [u32; 2] = task.read(header)?;
    if !CAPABILITY_VERSIONS.contains(&version) {
        task.write(header, &CAPABILITY_VERSIONS[2])?;
        return require(data == 0, EINVAL).map(|()| 0);
    }
    let held =
        if task.process_or_own(pid.into())?.credentials.is_root() { ALL_CAPABILITIES } else { 0 };
    let [low, high] = [held as u32, (held >> 32) as u32].map(|half| [half, half, 0]);
    if version == CAPABILITY_VERSIONS[0] {
        return task.write_if_asked(data, &low).map(|()| 0);
    }
    task.write_if_asked(data, &[low, high]).map(|()| 0)
}
