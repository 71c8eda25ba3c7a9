//! Waiting for a change in a child or a tracee.

use super::process::process_behind;
use super::resource::Spent;
use crate::base::id::Pid;
use crate::base::stop::*;
use crate::base::wait::{ANY, Key};
use crate::process::call::Args;
use crate::process::{Change, Process};
use crate::signal::SignalInfo;
use crate::task::Task;

const WAIT_MODIFIERS: i32 = libc::WNOHANG | libc::__WALL | libc::__WCLONE | libc::__WNOTHREAD;

struct Waited {
    info: SignalInfo,
    pid: Pid,
    status: i32,
    spent: Spent,
}

/// It is given a child's or a tracee's number, and its process group.
type Choice<'a> = &'a dyn Fn(Pid, Pid) -> bool;

/// The caller's tracees that `chosen` picks, each with what there is to tell of it.
fn tracees(task: &Task, chosen: Choice) -> Vec<(Pid, Option<Change>)> {
    let group_of = |pid| task.node.processes.get(&pid).map_or(0, |process| process.group);
    let own = task.node.tracees.iter().filter(|(_, tracee)| tracee.tracer == task.pid);
    let picked = own.filter(|&(&tid, tracee)| chosen(tid, group_of(tracee.pid)));
    picked.map(|(&tid, tracee)| (tid, tracee.change)).collect()
}

fn report_tracee(task: &mut Task, tid: Pid, change: Change, consumes: bool) -> Waited {
    let (code, status) = change.code_and_status();
    let user = task.node.process_of(tid).map_or(0, |process| process.credentials.user.real);
    let info =
        SignalInfo::from_process(libc::SIGCHLD, code, tid, user).with_child_status(status, 0);
    match change {
        _ if !consumes => {}
        Change::Ended(_) => _ = task.node.tracees.remove(&tid),
        _ => task.node.tracees.get_mut(&tid).expect("it was listed").change = None,
    }
    Waited { info, pid: tid, status: change.wait_status(), spent: Spent::default() }
}

/// `None` if `WNOHANG` is among the options and no chosen child has changed.
fn wait(task: &mut Task, chosen: Choice, options: i32) -> Outcome<Option<Waited>> {
    let has = |option: i32| options & option != 0;
    if has(libc::__WNOTHREAD) && task.process().threads.len() > 1 {
        return Err(unsupported("a wait with __WNOTHREAD among threads", EINVAL));
    }
    let tracees = tracees(task, chosen);
    let is_wanted = |change: &Change| has(libc::WEXITED) || matches!(change, Change::Trapped(_));
    if let Some((tid, change)) = tracees.iter().find_map(|it| Some((it.0, it.1.filter(is_wanted)?)))
    {
        return Ok(Some(report_tracee(task, tid, change, !has(libc::WNOWAIT))));
    }
    let of_the_kind = |child: &Process| {
        has(libc::__WALL) || has(libc::__WCLONE) != (child.exit_signal == libc::SIGCHLD)
    };
    let children = task.node.processes.values().filter(|process| process.parent == task.pid);
    let mut children =
        children.filter(|child| chosen(child.pid, child.group) && of_the_kind(child)).peekable();
    require(children.peek().is_some() || !tracees.is_empty(), ECHILD)?;
    let changed = children.find_map(|child| {
        let wanted = match child.change? {
            Change::Ended(_) => libc::WEXITED,
            Change::Stopped(_) | Change::Trapped(_) => libc::WSTOPPED,
            Change::Continued => libc::WCONTINUED,
        };
        has(wanted).then_some((child, child.change?))
    });
    let Some((child, change)) = changed else {
        let key = Key::Child(task.process_id());
        return if has(libc::WNOHANG) { Ok(None) } else { Err(task.wait_for(key, ANY)) };
    };
    let (pid, spent) = (child.pid, Spent::by_child(child));
    let info = child.info_for_parent(libc::SIGCHLD, change);
    match change {
        _ if has(libc::WNOWAIT) => {}
        Change::Ended(_) => {
            task.node.processes.remove(&pid);
            let Process { children_processor_ns, footprint, .. } = task.process_mut();
            *children_processor_ns += spent.processor_ns;
            footprint.children_peak_bytes = footprint.children_peak_bytes.max(spent.peak_bytes);
        }
        _ => task.node.process_mut(pid).change = None,
    }
    Ok(Some(Waited { info, pid, status: change.wait_status(), spent }))
}

pub fn wait4(task: &mut Task, [pid, status, options, resources, ..]: Args) -> Outcome {
    let (pid, options, own_group) = (pid as Pid, options as i32, task.process().group);
    require(options & !(WAIT_MODIFIERS | libc::WUNTRACED | libc::WCONTINUED) == 0, EINVAL)?;
    let chosen = |child: Pid, group: Pid| match pid {
        -1 => true,
        0 => group == own_group,
        1.. => child == pid,
        _ => group == pid.wrapping_neg(),
    };
    let Some(waited) = wait(task, &chosen, options | libc::WEXITED)? else { return Ok(0) };
    task.write_if_asked(status, &waited.status)?;
    task.write_if_asked(resources, &waited.spent.to_words())?;
    Ok(waited.pid as u64)
}

pub fn waitid(task: &mut Task, [kind, id, info, options, resources, _]: Args) -> Outcome {
    let (kind, id, options) = (kind as u32, id as Pid, options as i32);
    let changes = libc::WEXITED | libc::WSTOPPED | libc::WCONTINUED;
    require(
        options & changes != 0 && options & !(changes | WAIT_MODIFIERS | libc::WNOWAIT) == 0,
        EINVAL,
    )?;
    require(kind <= libc::P_PIDFD, EINVAL)?;
    let never_waits = kind == libc::P_PIDFD && task.file(id as u64)?.has_flag(libc::O_NONBLOCK);
    let id = if kind == libc::P_PIDFD { process_behind(task, id as u64)? } else { id };
    let group = if id == 0 { task.process().group } else { id };
    let chosen = |child: Pid, its_group: Pid| match kind {
        libc::P_PID | libc::P_PIDFD => child == id,
        libc::P_PGID => its_group == group,
        _ => true,
    };
    let waited = match wait(task, &chosen, options) {
        Err(Stop::Wait(_)) if never_waits => return Err(EAGAIN),
        other => other?,
    };
    let nobody = SignalInfo::from_process(0, 0, 0, 0);
    task.write_if_asked(info, &waited.as_ref().map_or(nobody, |waited| waited.info))?;
    task.write_if_asked(resources, &waited.map_or(Spent::default(), |it| it.spent).to_words())?;
    Ok(0)
}
