//! Setting and reading timers.

use bytemuck::{Pod, Zeroable};

use super::time::clock_with_timers;
use crate::base::clock::{Clock, Due, SECOND_NS};
use crate::base::stop::*;
use crate::base::timespec::{TimePair, Unit};
use crate::file::timer::TimerFile;
use crate::fs::inode::Kind;
use crate::process::call::Args;
use crate::process::timer::Timer;
use crate::signal::{QUEUED_MAX, SIGNAL_MAX};
use crate::task::Task;

/// The start of a `sigevent`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Notification {
    value: u64,
    signal: i32,
    kind: i32,
    tid: i32,
    padding: i32,
}

/// A timer's interval, and the time to its next expiry; zero if it is stopped.
type Setting = [u64; 2];

fn get(task: &Task, id: i32) -> Outcome<Setting> {
    let timer = task.process().timers.get(&id).ok_or(EINVAL)?;
    // One that is due and has yet to fire must not look stopped.
    let left_ns = timer
        .due
        .map_or(0, |(clock, due_ns)| due_ns.saturating_sub(task.node.read_clock(clock)).max(1_000));
    Ok([timer.interval_ns, left_ns])
}

fn due(task: &Task, clock: Clock, value_ns: u64, absolute: bool) -> Option<Due> {
    // A step of the real clock moves only the timers that were set to one of its readings.
    let clock = if clock == Clock::Real && !absolute { Clock::Monotonic } else { clock };
    let start_ns = if absolute { 0 } else { task.node.read_clock(clock) };
    (value_ns != 0).then_some((clock, start_ns + value_ns))
}

/// Returns the old setting.
fn set(
    task: &mut Task,
    id: i32,
    [interval_ns, value_ns]: Setting,
    absolute: bool,
) -> Outcome<Setting> {
    let old = get(task, id)?;
    let timer = task.process_mut().timers.get_mut(&id).ok_or(EINVAL)?;
    (timer.interval_ns, timer.overruns) = (if value_ns == 0 { 0 } else { interval_ns }, 0);
    let clock = timer.clock;
    let due = due(task, clock, value_ns, absolute);
    task.node.arm_timer(&mut task.cluster.waits, task.pid, id, due);
    Ok(old)
}

fn read_setting(task: &mut Task, address: u64, unit: Unit) -> Outcome<Setting> {
    let [interval, value]: [TimePair; 2] = task.read(address)?;
    Ok([interval.to_ns(unit)?, value.to_ns(unit)?])
}

fn encode(setting: Setting, unit: Unit) -> [TimePair; 2] {
    setting.map(|time_ns| TimePair::new(time_ns, unit))
}

fn interval_timer(task: &mut Task, which: u64) -> Outcome<i32> {
    let (clock, signal) = match which as i32 {
        libc::ITIMER_REAL => (Clock::Monotonic, libc::SIGALRM),
        libc::ITIMER_VIRTUAL => (Clock::Process(task.pid), libc::SIGVTALRM),
        libc::ITIMER_PROF => (Clock::Process(task.pid), libc::SIGPROF),
        _ => return Err(EINVAL),
    };
    let id = !(which as i32);
    task.process_mut().timers.entry(id).or_insert(Timer::new(clock, Some(signal), 0));
    Ok(id)
}

pub fn alarm(task: &mut Task, [seconds, ..]: Args) -> Outcome {
    let id = interval_timer(task, libc::ITIMER_REAL as u64)?;
    let [_, left_ns] = set(task, id, [0, u64::from(seconds as u32) * SECOND_NS], false)?;
    Ok(((left_ns + SECOND_NS / 2) / SECOND_NS).max((left_ns > 0).into()))
}

pub fn getitimer(task: &mut Task, [which, address, ..]: Args) -> Outcome {
    let id = interval_timer(task, which)?;
    task.write(address, &encode(get(task, id)?, Unit::Micro)).map(|()| 0)
}

pub fn setitimer(task: &mut Task, [which, new, old, ..]: Args) -> Outcome {
    let id = interval_timer(task, which)?;
    let new = if new == 0 { [0; 2] } else { read_setting(task, new, Unit::Micro)? };
    let previous = set(task, id, new, false)?;
    task.write_if_asked(old, &encode(previous, Unit::Micro)).map(|()| 0)
}

pub fn timer_create(task: &mut Task, [clock, notification, address, ..]: Args) -> Outcome {
    let clock = clock_with_timers(task, clock)?;
    let is_free = |id: &i32| !task.process().timers.contains_key(id);
    let id = (0..QUEUED_MAX as i32).find(is_free).ok_or(EAGAIN)?;
    let default = Notification { value: id as u64, signal: libc::SIGALRM, ..Zeroable::zeroed() };
    let Notification { value, signal, kind, tid, .. } =
        task.read_if_given(notification)?.unwrap_or(default);
    require(kind == libc::SIGEV_NONE || (1..=SIGNAL_MAX).contains(&signal), EINVAL)?;
    let timer = match kind {
        libc::SIGEV_NONE => Timer::new(clock, None, value),
        libc::SIGEV_SIGNAL | libc::SIGEV_THREAD => Timer::new(clock, Some(signal), value),
        libc::SIGEV_THREAD_ID if task.process().threads.contains(&tid) => {
            Timer { thread: Some(tid), ..Timer::new(clock, Some(signal), value) }
        }
        _ => return Err(EINVAL),
    };
    task.write(address, &id)?;
    task.process_mut().timers.insert(id, timer);
    Ok(0)
}

fn posix_timer(task: &Task, id: u64) -> Outcome<i32> {
    require(id as i32 >= 0 && task.process().timers.contains_key(&(id as i32)), EINVAL)?;
    Ok(id as i32)
}

pub fn timer_settime(task: &mut Task, [id, flags, new, old, ..]: Args) -> Outcome {
    require(new != 0, EINVAL)?;
    let (new, id) = (read_setting(task, new, Unit::Nano)?, posix_timer(task, id)?);
    let previous = set(task, id, new, flags as i32 & libc::TIMER_ABSTIME != 0)?;
    task.write_if_asked(old, &encode(previous, Unit::Nano)).map(|()| 0)
}

pub fn timer_gettime(task: &mut Task, [id, address, ..]: Args) -> Outcome {
    task.write(address, &encode(get(task, posix_timer(task, id)?)?, Unit::Nano)).map(|()| 0)
}

pub fn timer_getoverrun(task: &mut Task, [id, ..]: Args) -> Outcome {
    Ok(task.process().timers[&posix_timer(task, id)?].overruns as u64)
}

pub fn timer_delete(task: &mut Task, [id, ..]: Args) -> Outcome {
    let id = posix_timer(task, id)?;
    task.node.delete_timers(&mut task.cluster.waits, task.pid, |other| other == id);
    Ok(0)
}

pub fn timerfd_create(task: &mut Task, [clock, flags, ..]: Args) -> Outcome {
    let clocks = [libc::CLOCK_REALTIME, libc::CLOCK_MONOTONIC, libc::CLOCK_BOOTTIME];
    require(clocks.contains(&(clock as i32)), EINVAL)?;
    let clock = clock_with_timers(task, clock)?;
    task.open_anonymous(libc::O_RDWR, flags, |id| Kind::Timer(TimerFile::new(id, clock)))
}

pub fn timerfd_settime(task: &mut Task, [descriptor, flags, new, old, ..]: Args) -> Outcome {
    const ALL_FLAGS: i32 = libc::TFD_TIMER_ABSTIME | libc::TFD_TIMER_CANCEL_ON_SET;
    let ([interval_ns, value_ns], flags) = (read_setting(task, new, Unit::Nano)?, flags as i32);
    require(flags & !ALL_FLAGS == 0, EINVAL)?;
    let file = task.file(descriptor)?;
    let Kind::Timer(timer) = &file.inode.kind else { return Err(EINVAL) };
    let previous = timer.setting(task.node.now());
    let due = due(task, timer.clock, value_ns, flags & libc::TFD_TIMER_ABSTIME != 0);
    timer.arm(task.node.now(), &mut task.cluster.waits, due, interval_ns);
    timer.cancellation.set((flags == ALL_FLAGS && timer.clock == Clock::Real).then_some(false));
    task.write_if_asked(old, &encode(previous, Unit::Nano)).map(|()| 0)
}

pub fn timerfd_gettime(task: &mut Task, [descriptor, address, ..]: Args) -> Outcome {
    let file = task.file(descriptor)?;
    let Kind::Timer(timer) = &file.inode.kind else { return Err(EINVAL) };
    task.write(address, &encode(timer.setting(task.node.now()), Unit::Nano)).map(|()| 0)
}
