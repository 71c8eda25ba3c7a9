//! Sets of semaphores.

use bytemuck::{Pod, Zeroable};

use super::*;
use crate::process::Pid;
use crate::task::Args;
use crate::timespec::Unit;
use crate::wait::{OnSignal, Waits};

const SET_LEN_MAX: u32 = 32_000;
const OPERATIONS_MAX: u32 = 500;
const VALUE_MAX: i32 = 32_767;

#[derive(Clone, Default)]
struct Semaphore {
    value: i32,
    last_user: Pid,
    /// What to add when each process ends.
    adjustments: BTreeMap<Pid, i32>,
}

pub struct Set {
    semaphores: Vec<Semaphore>,
    operated_seconds: u64,
    /// The operation at which each thread last had to wait.
    obstacles: BTreeMap<Pid, Operation>,
}

/// A `sembuf`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Operation {
    index: u16,
    change: i16,
    flags: i16,
}

impl Body for Set {
    fn table(ipc: &mut Ipc) -> &mut Table<Self> {
        &mut ipc.sets
    }
}

impl Set {
    /// Does all of them, or gives the one that must wait.
    fn apply(&mut self, operations: &[Operation], pid: Pid) -> Outcome<Option<Operation>> {
        let mut changed = BTreeMap::new();
        for &operation @ Operation { index, change, flags } in operations {
            let old = self.semaphores.get(usize::from(index)).ok_or(EFBIG)?;
            let semaphore = changed.entry(usize::from(index)).or_insert_with(|| old.clone());
            semaphore.value += i32::from(change);
            if semaphore.value < 0 || change == 0 && semaphore.value != 0 {
                return Ok(Some(operation));
            }
            require(semaphore.value <= VALUE_MAX, ERANGE)?;
            semaphore.last_user = pid;
            if i32::from(flags) & libc::SEM_UNDO != 0 {
                let adjustment = semaphore.adjustments.entry(pid).or_default();
                *adjustment -= i32::from(change);
                require(adjustment.abs() <= VALUE_MAX, ERANGE)?;
            }
        }
        changed.into_iter().for_each(|(index, semaphore)| self.semaphores[index] = semaphore);
        Ok(None)
    }
}

impl Ipc {
    pub fn undo_semaphores(&mut self, waits: &mut Waits, pid: Pid) {
        for object in self.sets.values_mut() {
            for semaphore in &mut object.body.semaphores {
                if let Some(adjustment) = semaphore.adjustments.remove(&pid) {
                    semaphore.value = (semaphore.value + adjustment).clamp(0, VALUE_MAX);
                    waits.wake(object.wait_key, ANY);
                }
            }
        }
    }
}

pub fn semget(task: &mut Task, [key, len, flags, ..]: Args) -> Outcome {
    require(len as u32 <= SET_LEN_MAX, EINVAL)?;
    let len = len as u32 as usize;
    get(
        task,
        key,
        flags,
        |set: &Set| len <= set.semaphores.len(),
        || {
            require(len > 0, EINVAL)?;
            Ok(Set {
                semaphores: vec![Semaphore::default(); len],
                operated_seconds: 0,
                obstacles: BTreeMap::new(),
            })
        },
    )
}

pub fn semtimedop(task: &mut Task, [id, address, count, timeout, ..]: Args) -> Outcome {
    require(count as u32 > 0, EINVAL)?;
    require(count as u32 <= OPERATIONS_MAX, E2BIG)?;
    let operations = task.read_array::<Operation>(address, count as u32 as usize)?;
    let deadline_ns = task.read_deadline(timeout, Unit::Nano)?;
    let alters = operations.iter().any(|operation| operation.change != 0);
    let (pid, tid, now) = (task.pid, task.tid, now_seconds(task));
    let object = find::<Set>(task, id, if alters { libc::W_OK } else { libc::R_OK })?;
    let (key, set) = (object.wait_key, &mut object.body);
    let Some(obstacle) = set.apply(&operations, pid)? else {
        set.operated_seconds = now;
        set.obstacles.remove(&tid);
        task.cluster.waits.wake(key, ANY);
        return Ok(0);
    };
    set.obstacles.insert(tid, obstacle);
    require(
        i32::from(obstacle.flags) & libc::IPC_NOWAIT == 0 && !task.is_past(deadline_ns),
        EAGAIN,
    )?;
    Err(task.wait(vec![(key, ANY)], deadline_ns, OnSignal::Interrupt))
}

fn set_values(task: &mut Task, id: u64, first: usize, values: &[i32]) -> Outcome {
    require(values.iter().all(|value| (0..=VALUE_MAX).contains(value)), ERANGE)?;
    let (last_user, now) = (task.pid, now_seconds(task));
    let object = find::<Set>(task, id, libc::W_OK)?;
    let chosen = object.body.semaphores.get_mut(first..first + values.len()).ok_or(EINVAL)?;
    for (semaphore, &value) in chosen.iter_mut().zip(values) {
        *semaphore = Semaphore { value, last_user, adjustments: BTreeMap::new() };
    }
    object.changed_seconds = now;
    let key = object.wait_key;
    task.cluster.waits.wake(key, ANY);
    Ok(0)
}

pub fn semctl(task: &mut Task, [id, index, command, argument, ..]: Args) -> Outcome {
    let (index, command) = (index as u32 as usize, command as i32 & !IPC_64);
    let reads = matches!(command, libc::IPC_STAT | libc::GETPID..=libc::GETZCNT);
    find::<Set>(task, id, if reads { libc::R_OK } else { 0 })?;
    let object @ Object { body: set, .. } = &task.node.ipc.sets[&(id as i32)];
    let (chosen, len) = (set.semaphores.get(index).ok_or(EINVAL), set.semaphores.len());
    let is_asleep = |tid| {
        let wait = task.cluster.waits.of(task.node.task_id(tid));
        wait.is_some_and(|wait| wait.keys == [(object.wait_key, ANY)])
    };
    match command {
        libc::GETVAL => Ok(chosen?.value as u64),
        libc::GETPID => Ok(chosen?.last_user as u64),
        libc::GETNCNT | libc::GETZCNT => {
            let waiters = set.obstacles.iter().filter(|&(&tid, it)| {
                usize::from(it.index) == index
                    && (it.change == 0) == (command == libc::GETZCNT)
                    && is_asleep(tid)
            });
            chosen.map(|_| waiters.count() as u64)
        }
        libc::GETALL => {
            let values: Vec<_> = set.semaphores.iter().map(|it| it.value as u16).collect();
            task.write_bytes(argument, bytemuck::cast_slice(&values)).map(|()| 0)
        }
        libc::SETVAL => set_values(task, id, index, &[argument as i32]),
        libc::SETALL => {
            let values: Vec<_> =
                task.read_array::<u16>(argument, len)?.into_iter().map(i32::from).collect();
            set_values(task, id, 0, &values)
        }
        libc::IPC_STAT => {
            let fields = [set.operated_seconds, 0, object.changed_seconds, 0, len as u64];
            task.write_bytes(argument, &object.describe(&fields)).map(|()| 0)
        }
        _ => control::<Set>(task, id, command, argument),
    }
}
