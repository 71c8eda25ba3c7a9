//! Users, groups and capabilities. Each call on user ids has a twin on group ids, and one
//! handler serves both.

use syscalls::Sysno;

use crate::base::credentials::{Capabilities, Capability, Ids};
use crate::base::stop::*;
use crate::process::call::Args;
use crate::task::Task;

const GROUPS_MAX: u32 = 65_536;
const CAPABILITY_VERSIONS: [u32; 3] = [0x1998_0330, 0x2007_1026, 0x2008_0522];

fn is_about_groups(task: &Task) -> bool {
    use Sysno::{getresgid, setfsgid, setgid, setregid, setresgid};
    matches!(
        Sysno::new(task.call.number as usize),
        Some(setgid | setregid | setresgid | getresgid | setfsgid)
    )
}

/// The ids that the current call is about, and whether the caller may set them to anything.
fn subject(task: &Task) -> (Ids, bool) {
    let credentials = &task.process().credentials;
    match is_about_groups(task) {
        true => (credentials.group, credentials.can(Capability::SetGroup)),
        false => (credentials.user, credentials.can(Capability::SetUser)),
    }
}

fn store(task: &mut Task, ids: Ids) -> Outcome {
    match is_about_groups(task) {
        true => task.process_mut().credentials.set_group(ids),
        false => task.process_mut().credentials.set_user(ids),
    }
    Ok(0)
}

fn given(id: u64) -> Option<u32> {
    Some(id as u32).filter(|&id| id != u32::MAX)
}

pub fn set_id(task: &mut Task, [id, ..]: Args) -> Outcome {
    let ((ids, is_free), id) = (subject(task), given(id).ok_or(EINVAL)?);
    require(is_free || id == ids.real || id == ids.saved, EPERM)?;
    store(task, if is_free { Ids::all(id) } else { Ids { effective: id, ..ids } })
}

pub fn set_real_and_effective(task: &mut Task, [real, effective, ..]: Args) -> Outcome {
    let ((mut ids, is_free), real, effective) = (subject(task), given(real), given(effective));
    let allowed = real.is_none_or(|id| id == ids.real || id == ids.effective)
        && effective.is_none_or(|id| ids.contains(id));
    require(is_free || allowed, EPERM)?;
    let saves = real.is_some() || effective.is_some_and(|id| id != ids.real);
    ids.real = real.unwrap_or(ids.real);
    ids.effective = effective.unwrap_or(ids.effective);
    if saves {
        ids.saved = ids.effective;
    }
    store(task, ids)
}

pub fn set_all_three(task: &mut Task, [real, effective, saved, ..]: Args) -> Outcome {
    let ((mut ids, is_free), wanted) = (subject(task), [real, effective, saved].map(given));
    require(is_free || wanted.iter().flatten().all(|&id| ids.contains(id)), EPERM)?;
    for (id, wanted) in [&mut ids.real, &mut ids.effective, &mut ids.saved].into_iter().zip(wanted)
    {
        *id = wanted.unwrap_or(*id);
    }
    store(task, ids)
}

/// It reports no error, and always returns the id as it was.
pub fn set_file_id(task: &mut Task, [id, ..]: Args) -> Outcome {
    let ((ids, is_free), of_group) = (subject(task), is_about_groups(task));
    let credentials = &mut task.process_mut().credentials;
    let old = if of_group { credentials.file_group() } else { credentials.file_user() };
    match given(id).filter(|&id| is_free || ids.contains(id)) {
        Some(id) if of_group => credentials.set_file_group(id),
        Some(id) => credentials.set_file_user(id),
        None => {}
    }
    Ok(old.into())
}

pub fn get_all_three(task: &mut Task, addresses: Args) -> Outcome {
    let ids = subject(task).0;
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
    require(task.process().credentials.can(Capability::SetGroup), EPERM)?;
    require(count as u32 <= GROUPS_MAX, EINVAL)?;
    let mut groups = task.read_array::<u32>(address, count as u32 as usize)?;
    groups.sort_unstable();
    task.process_mut().credentials.groups = groups;
    Ok(0)
}

/// The process that a header names, and how many halves of each set go with it.
fn read_header(task: &mut Task, header: u64) -> Outcome<(u64, usize)> {
    let [version, pid]: [u32; 2] = task.read(header)?;
    if !CAPABILITY_VERSIONS.contains(&version) {
        task.write(header, &CAPABILITY_VERSIONS[2])?;
        return Err(EINVAL);
    }
    Ok((pid.into(), if version == CAPABILITY_VERSIONS[0] { 1 } else { 2 }))
}

pub fn capget(task: &mut Task, [header, data, ..]: Args) -> Outcome {
    let (pid, halves) = match read_header(task, header) {
        Ok(_) | Err(EINVAL) if data == 0 => return Ok(0),
        other => other?,
    };
    let held = task.process_or_own(pid)?.credentials.capabilities;
    let sets = [0, 32].map(|shift| {
        [held.effective, held.permitted, held.inheritable].map(|set| (set >> shift) as u32)
    });
    task.write_bytes(data, bytemuck::cast_slice(&sets[..halves])).map(|()| 0)
}

pub fn capset(task: &mut Task, [header, data, ..]: Args) -> Outcome {
    let (pid, halves) = read_header(task, header)?;
    require(pid == 0 || pid == task.tid as u64, EPERM)?;
    let halves = task.read_array::<[u32; 3]>(data, halves)?;
    let [effective, permitted, inheritable] = [0, 1, 2].map(|index| {
        let set = halves.iter().rev().fold(0, |set, half| set << 32 | u64::from(half[index]));
        set & Capabilities::default().bounding
    });
    let credentials = &mut task.process_mut().credentials;
    let old = credentials.capabilities;
    let may_pass_on =
        if credentials.can(Capability::SetCapabilities) { u64::MAX } else { old.permitted };
    let excess = effective & !permitted
        | permitted & !old.permitted
        | inheritable & !(old.inheritable | may_pass_on & old.bounding);
    require(excess == 0, EPERM)?;
    let ambient = old.ambient & permitted & inheritable;
    credentials.capabilities = Capabilities { effective, permitted, inheritable, ambient, ..old };
    Ok(0)
}

/// The options of `prctl` that are about capabilities.
pub fn control_capabilities(task: &mut Task, [option, first, second, ..]: Args) -> Outcome {
    let bit = |number: u64| require(number <= Capabilities::LAST, EINVAL).map(|()| 1 << number);
    let credentials = &mut task.process_mut().credentials;
    let (may_drop, held) =
        (credentials.can(Capability::SetCapabilities), &mut credentials.capabilities);
    match (option as i32, first as i32) {
        (libc::PR_GET_KEEPCAPS, _) => return Ok(held.outlast_root.into()),
        (libc::PR_GET_SECUREBITS, _) => {
            return Ok(u64::from(held.outlast_root) * libc::SECBIT_KEEP_CAPS as u64);
        }
        (libc::PR_SET_KEEPCAPS, 0 | 1) => held.outlast_root = first == 1,
        (libc::PR_CAPBSET_READ, _) => return Ok((held.bounding & bit(first)? != 0).into()),
        (libc::PR_CAPBSET_DROP, _) => held.bounding &= !require(may_drop, EPERM).and(bit(first))?,
        (libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_IS_SET) => {
            return Ok((held.ambient & bit(second)? != 0).into());
        }
        (libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_RAISE) => {
            require(held.permitted & held.inheritable & bit(second)? != 0, EPERM)?;
            held.ambient |= bit(second)?;
        }
        (libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_LOWER) => held.ambient &= !bit(second)?,
        (libc::PR_CAP_AMBIENT, libc::PR_CAP_AMBIENT_CLEAR_ALL) => held.ambient = 0,
        _ => return Err(EINVAL),
    }
    Ok(0)
}
