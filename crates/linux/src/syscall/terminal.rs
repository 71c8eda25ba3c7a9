//! The `ioctl` requests of a terminal.

use std::rc::Rc;

use crate::api::gaps;
use crate::base::id::Pid;
use crate::base::readiness::READABLE;
use crate::base::stop::*;
use crate::file::terminal::{Side, Terminal};
use crate::task::Task;
use crate::task::terminal::{claim, foreground_for, open_slave, require_foreground};

pub fn ioctl(
    task: &mut Task,
    terminal: &Terminal,
    side: Side,
    request: u64,
    argument: u64,
) -> Outcome {
    require(!terminal.is_hung_up.get(), EIO)?;
    let modes = terminal.discipline.borrow().modes();
    let number = match (request, side) {
        (libc::TCGETS, _) => return task.write(argument, &modes).map(|()| 0),
        (libc::TIOCGWINSZ, _) => return task.write(argument, &terminal.window.get()).map(|()| 0),
        (libc::TIOCGPTPEER, Side::Master) => return open_peer(task, terminal, argument as i32),
        (libc::TIOCGPTN, Side::Master) => terminal.number as i32,
        (libc::TIOCGPTLCK, Side::Master) => terminal.is_locked.get().into(),
        (libc::TIOCGPGRP, Side::Master) => terminal.control.get().map_or(0, |(_, group)| group),
        (libc::TIOCGPGRP, Side::Slave) => foreground_for(task, terminal).ok_or(ENOTTY)?,
        (libc::TIOCGSID, _) => terminal.control.get().ok_or(ENOTTY)?.0,
        (libc::FIONREAD, Side::Master) => terminal.discipline.borrow().output.len() as i32,
        (libc::FIONREAD, Side::Slave) => terminal.discipline.borrow().input_bytes() as i32,
        (libc::TIOCOUTQ | libc::TIOCGETD, _) => 0,
        _ => return change(task, terminal, side, request, argument).map(|()| 0),
    };
    task.write(argument, &number).map(|()| 0)
}

fn change(
    task: &mut Task,
    terminal: &Terminal,
    side: Side,
    request: u64,
    argument: u64,
) -> Outcome<()> {
    match (request, side) {
        (libc::TCSETS | libc::TCSETSW | libc::TCSETSF, _) => {
            require_foreground(task, terminal, libc::SIGTTOU)?;
            terminal.discipline.borrow_mut().set_modes(task.read(argument)?);
            if request == libc::TCSETSF {
                terminal.discipline.borrow_mut().discard_input();
            }
            terminal.wake(
                &mut task.cluster.waits,
                Side::Slave,
                terminal.readiness(Side::Slave) & READABLE,
            );
        }
        (libc::TIOCSWINSZ, _) => {
            let window = task.read(argument)?;
            if terminal.window.replace(window) != window {
                terminal.signal_foreground(&mut task.cluster.waits, libc::SIGWINCH);
            }
        }
        (libc::TCFLSH, _) => match (argument as i32, side) {
            (libc::TCIFLUSH | libc::TCIOFLUSH, Side::Master) => {
                terminal.discipline.borrow_mut().output.clear()
            }
            (libc::TCIFLUSH | libc::TCIOFLUSH, Side::Slave) => {
                terminal.discipline.borrow_mut().discard_input()
            }
            // Output reaches the other side at once.
            (queue, _) => require(queue == libc::TCOFLUSH, EINVAL)?,
        },
        (libc::TCSBRK | libc::TCSBRKP, _) => {}
        (libc::TIOCSPTLCK, Side::Master) => {
            terminal.is_locked.set(task.read::<i32>(argument)? != 0)
        }
        (libc::TIOCGPTN | libc::TIOCSPTLCK | libc::TIOCGPTPEER, Side::Slave) => {
            return Err(ENOTTY);
        }
        (libc::TIOCSCTTY, _) => require(claim(task, terminal), EPERM)?,
        (libc::TIOCNOTTY, _) if foreground_for(task, terminal).is_none() => return Err(ENOTTY),
        (libc::TIOCNOTTY, _) if task.process().session == task.pid => {
            terminal.end_session(&mut task.cluster.waits)
        }
        (libc::TIOCSPGRP, _) => {
            require_foreground(task, terminal, libc::SIGTTOU)?;
            foreground_for(task, terminal).ok_or(ENOTTY)?;
            let (group, session) = (task.read::<Pid>(argument)?, task.process().session);
            require(group >= 0, EINVAL)?;
            let member = task.node.processes.values().find(|it| it.group == group).ok_or(ESRCH)?;
            require(member.session == session, EPERM)?;
            terminal.control.set(Some((session, group)));
        }
        _ => return Err(gaps::TERMINAL_IOCTL.refuse(request)),
    }
    Ok(())
}

fn open_peer(task: &mut Task, terminal: &Terminal, flags: i32) -> Outcome {
    let (folder, name) = (Rc::clone(&task.node.mounts.terminals), terminal.number.to_string());
    let slave = folder.child(&mut task.cluster.images, name.as_bytes())?.ok_or(EIO)?;
    open_slave(task, terminal, flags)?;
    let status = flags & (libc::O_ACCMODE | libc::O_NONBLOCK);
    let file = task.cluster.open(slave, format!("/dev/pts/{name}").into(), status);
    task.install(file, flags)
}
