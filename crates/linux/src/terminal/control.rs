//! A terminal's settings, and its part in job control.

use super::{Side, Terminal};
use crate::file::{OpenFile, READABLE};
use crate::process::Pid;
use crate::stop::*;
use crate::task::Task;
use crate::wait::ANY;

impl Terminal {
    /// The group in the foreground, if this is the caller's controlling terminal.
    fn foreground_for(&self, task: &Task) -> Option<Pid> {
        let (session, group) = self.control.get()?;
        (session == task.process().session && self.node == task.node.id).then_some(group)
    }

    /// A caller in the background gets `signal`, and tries again once it is continued.
    pub(super) fn require_foreground(&self, task: &mut Task, signal: i32) -> Outcome<()> {
        let group = task.process().group;
        if self.foreground_for(task).is_none_or(|foreground| foreground == group) {
            return Ok(());
        }
        if task.thread().blocked.contains(signal) || task.process().actions.get(signal).is_ignore()
        {
            return require(signal == libc::SIGTTOU, EIO);
        }
        task.node.signal_from_kernel(task.cluster, -group, signal);
        Err(task.wait_for(crate::wait::Key::Signal(task.process_id()), ANY))
    }

    /// Makes it the controlling terminal of a session that the caller leads, if both are free.
    fn claim(&self, task: &Task) -> bool {
        let (session, group) = (task.process().session, task.process().group);
        if session == task.pid
            && self.control.get().is_none()
            && task.node.terminal_of(session).is_none()
        {
            self.control.set(Some((session, group)));
        }
        self.foreground_for(task).is_some()
    }

    pub fn open_slave(&self, task: &Task, flags: i32) -> Outcome<()> {
        require(!self.is_locked.get() && !self.is_hung_up.get(), EIO)?;
        if flags & libc::O_NOCTTY == 0 {
            self.claim(task);
        }
        Ok(())
    }

    pub fn ioctl(&self, task: &mut Task, side: Side, request: u64, argument: u64) -> Outcome {
        require(!self.is_hung_up.get(), EIO)?;
        let modes = self.discipline.borrow().modes();
        let number = match (request, side) {
            (libc::TCGETS, _) => return task.write(argument, &modes).map(|()| 0),
            (libc::TIOCGWINSZ, _) => return task.write(argument, &self.window.get()).map(|()| 0),
            (libc::TIOCGPTPEER, Side::Master) => return self.open_peer(task, argument as i32),
            (libc::TIOCGPTN, Side::Master) => self.number as i32,
            (libc::TIOCGPTLCK, Side::Master) => self.is_locked.get().into(),
            (libc::TIOCGPGRP, Side::Master) => self.control.get().map_or(0, |(_, group)| group),
            (libc::TIOCGPGRP, Side::Slave) => self.foreground_for(task).ok_or(ENOTTY)?,
            (libc::TIOCGSID, _) => self.control.get().ok_or(ENOTTY)?.0,
            (libc::FIONREAD, Side::Master) => self.discipline.borrow().output.len() as i32,
            (libc::FIONREAD, Side::Slave) => self.discipline.borrow().input_bytes() as i32,
            (libc::TIOCOUTQ | libc::TIOCGETD, _) => 0,
            _ => return self.change(task, side, request, argument).map(|()| 0),
        };
        task.write(argument, &number).map(|()| 0)
    }

    fn change(&self, task: &mut Task, side: Side, request: u64, argument: u64) -> Outcome<()> {
        match (request, side) {
            (libc::TCSETS | libc::TCSETSW | libc::TCSETSF, _) => {
                self.require_foreground(task, libc::SIGTTOU)?;
                self.discipline.borrow_mut().set_modes(task.read(argument)?);
                if request == libc::TCSETSF {
                    self.discipline.borrow_mut().discard_input();
                }
                self.wake(
                    &mut task.cluster.waits,
                    Side::Slave,
                    self.readiness(Side::Slave) & READABLE,
                );
            }
            (libc::TIOCSWINSZ, _) => {
                let window = task.read(argument)?;
                if self.window.replace(window) != window {
                    self.signal_foreground(&mut task.cluster.waits, libc::SIGWINCH);
                }
            }
            (libc::TCFLSH, _) => match (argument as i32, side) {
                (libc::TCIFLUSH | libc::TCIOFLUSH, Side::Master) => {
                    self.discipline.borrow_mut().output.clear()
                }
                (libc::TCIFLUSH | libc::TCIOFLUSH, Side::Slave) => {
                    self.discipline.borrow_mut().discard_input()
                }
                // Output reaches the other side at once.
                (queue, _) => require(queue == libc::TCOFLUSH, EINVAL)?,
            },
            (libc::TCSBRK | libc::TCSBRKP, _) => {}
            (libc::TIOCSPTLCK, Side::Master) => {
                self.is_locked.set(task.read::<i32>(argument)? != 0)
            }
            (libc::TIOCGPTN | libc::TIOCSPTLCK | libc::TIOCGPTPEER, Side::Slave) => {
                return Err(ENOTTY);
            }
            (libc::TIOCSCTTY, _) => require(self.claim(task), EPERM)?,
            (libc::TIOCNOTTY, _) if self.foreground_for(task).is_none() => return Err(ENOTTY),
            (libc::TIOCNOTTY, _) if task.process().session == task.pid => {
                self.end_session(&mut task.cluster.waits)
            }
            (libc::TIOCSPGRP, _) => {
                self.require_foreground(task, libc::SIGTTOU)?;
                self.foreground_for(task).ok_or(ENOTTY)?;
                let (group, session) = (task.read::<Pid>(argument)?, task.process().session);
                require(group >= 0, EINVAL)?;
                let member =
                    task.node.processes.values().find(|it| it.group == group).ok_or(ESRCH)?;
                require(member.session == session, EPERM)?;
                self.control.set(Some((session, group)));
            }
            _ => return Err(unsupported(format!("ioctl({request:#x}) on a terminal"), ENOTTY)),
        }
        Ok(())
    }

    fn open_peer(&self, task: &mut Task, flags: i32) -> Outcome {
        let (folder, name) = (self.folder.upgrade().ok_or(EIO)?, self.number.to_string());
        let slave = folder.child(task.cluster, name.as_bytes())?.ok_or(EIO)?;
        self.open_slave(task, flags)?;
        let status = flags & (libc::O_ACCMODE | libc::O_NONBLOCK);
        let file = OpenFile::new(task.cluster, slave, format!("/dev/pts/{name}").into(), status);
        task.install(file, flags)
    }
}
