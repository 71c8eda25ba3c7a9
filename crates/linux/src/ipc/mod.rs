//! System V shared memory, semaphores and message queues: their common rules here, and each kind
//! with its calls in a file.

pub mod memory;
pub mod messages;
pub mod semaphores;

use std::collections::BTreeMap;

use crate::clock::{Clock, SECOND_NS};
use crate::process::credentials::{Capability, Credentials};
use crate::stop::*;
use crate::task::Task;
use crate::wait::{ANY, Key};

const OBJECTS_MAX: usize = 4096;
/// In a command, this only asks for the current layout of the answer.
const IPC_64: i32 = 0x100;

#[derive(Default)]
pub struct Ipc {
    segments: Table<memory::Segment>,
    sets: Table<semaphores::Set>,
    queues: Table<messages::Queue>,
    last_id: i32,
}

type Table<T> = BTreeMap<i32, Object<T>>;

struct Object<T> {
    key: i32,
    /// A user and a group.
    owner: [u32; 2],
    creator: [u32; 2],
    mode: u32,
    changed_seconds: u64,
    wait_key: Key,
    body: T,
}

trait Body: Sized {
    fn table(ipc: &mut Ipc) -> &mut Table<Self>;
}

impl<T> Object<T> {
    /// `wanted` is made of `R_OK` and `W_OK`.
    fn check_access(&self, caller: &Credentials, wanted: i32) -> Outcome<()> {
        let parties = [self.owner, self.creator];
        let granted = if parties.iter().any(|&[user, _]| user == caller.user.effective) {
            self.mode >> 6
        } else if parties.iter().any(|&[_, group]| caller.in_group(group)) {
            self.mode >> 3
        } else {
            self.mode
        };
        require(wanted as u32 & !granted == 0 || caller.can(Capability::OverrideIpcAccess), EACCES)
    }

    /// The answer to `IPC_STAT`: an `ipc64_perm`, then the kind's own fields.
    fn describe(&self, fields: &[u64]) -> Vec<u8> {
        let ([user, group], [maker, maker_group]) = (self.owner, self.creator);
        let permissions =
            [self.key as u32, user, group, maker, maker_group, self.mode, 0, 0, 0, 0, 0, 0];
        [bytemuck::bytes_of(&permissions), bytemuck::cast_slice(fields), &[0; 16]].concat()
    }
}

fn now_seconds(task: &Task) -> u64 {
    task.node.read_clock(Clock::Real) / SECOND_NS
}

/// `shmget` and its like. `fits` judges an object that exists, and `make` gives a new one.
fn get<T: Body>(
    task: &mut Task,
    key: u64,
    flags: u64,
    fits: impl Fn(&T) -> bool,
    make: impl FnOnce() -> Outcome<T>,
) -> Outcome {
    let (key, flags, changed_seconds) = (key as i32, flags as i32, now_seconds(task));
    let caller = &task.node.processes[&task.pid].credentials;
    let id = task.node.ipc.last_id.checked_add(1).ok_or(ENOSPC)?;
    let table = T::table(&mut task.node.ipc);
    if let Some((&id, object)) =
        table.iter().find(|(_, it)| it.key == key && key != libc::IPC_PRIVATE)
    {
        require(flags & libc::IPC_CREAT == 0 || flags & libc::IPC_EXCL == 0, EEXIST)?;
        require(fits(&object.body), EINVAL)?;
        return object
            .check_access(caller, (flags >> 6 | flags >> 3 | flags) & 7)
            .map(|()| id as u64);
    }
    require(key == libc::IPC_PRIVATE || flags & libc::IPC_CREAT != 0, ENOENT)?;
    require(table.len() < OBJECTS_MAX, ENOSPC)?;
    let (owner, mode) = ([caller.user.effective, caller.group.effective], flags as u32 & 0o777);
    let wait_key = Key::Ipc(task.cluster.new_id());
    table.insert(
        id,
        Object { key, owner, creator: owner, mode, changed_seconds, wait_key, body: make()? },
    );
    task.node.ipc.last_id = id;
    Ok(id as u64)
}

fn find<'a, T: Body>(task: &'a mut Task, id: u64, wanted: i32) -> Outcome<&'a mut Object<T>> {
    let missing = if task.call.resumed { EIDRM } else { EINVAL };
    let object = T::table(&mut task.node.ipc).get_mut(&(id as i32)).ok_or(missing)?;
    object.check_access(&task.node.processes[&task.pid].credentials, wanted)?;
    Ok(object)
}

fn find_own<'a, T: Body>(task: &'a mut Task, id: u64) -> Outcome<&'a mut Object<T>> {
    let caller = &task.process().credentials;
    let (user, is_administrator) = (caller.user.effective, caller.can(Capability::Administer));
    let object = find::<T>(task, id, 0)?;
    require(is_administrator || [object.owner[0], object.creator[0]].contains(&user), EPERM)?;
    Ok(object)
}

/// The commands that all kinds share.
fn control<T: Body>(task: &mut Task, id: u64, command: i32, address: u64) -> Outcome {
    match command {
        libc::IPC_SET => {
            let ([_, user, group, _, _, mode], now) =
                (task.read::<[u32; 6]>(address)?, now_seconds(task));
            let object = find_own::<T>(task, id)?;
            object.mode = object.mode & !0o777 | mode & 0o777;
            (object.owner, object.changed_seconds) = ([user, group], now);
        }
        libc::IPC_RMID => {
            let key = find_own::<T>(task, id)?.wait_key;
            task.cluster.waits.wake(key, ANY);
            T::table(&mut task.node.ipc).remove(&(id as i32));
        }
        _ => return Err(unsupported(format!("System V IPC command {command}"), EINVAL)),
    }
    Ok(0)
}
