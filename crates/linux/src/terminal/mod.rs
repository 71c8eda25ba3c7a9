//! Pseudo-terminals: their two sides here, their settings and sessions in `control`.

mod console;
mod control;
mod discipline;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

pub use self::console::{Patience, Screen};
use self::discipline::Discipline;
use crate::NodeId;
use crate::file::{FAILED, HUNG_UP, OpenFile, READABLE, WRITABLE};
use crate::fs::inode::{ANONYMOUS_DEVICE, Inode, Kind};
use crate::node::Node;
use crate::process::Pid;
use crate::stop::*;
use crate::task::Task;
use crate::wait::{ANY, Key, OnSignal, TaskId, Waits};

const TERMINALS_MAX: u32 = 1024;
const TENTH_OF_A_SECOND_NS: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Master,
    Slave,
}

pub struct Terminal {
    pub number: u32,
    node: NodeId,
    /// /dev/pts.
    folder: Weak<Inode>,
    /// The inode of each side.
    inodes: Cell<[u64; 2]>,
    discipline: RefCell<Discipline>,
    window: Cell<[u16; 4]>,
    is_locked: Cell<bool>,
    /// The master has gone.
    is_hung_up: Cell<bool>,
    /// `None` until the first is opened.
    slaves: Cell<Option<u32>>,
    /// The session that it controls, and the group in the foreground.
    control: Cell<Option<(Pid, Pid)>>,
}

impl Terminal {
    /// Its major and minor number.
    pub fn device_number(&self, side: Side) -> (u32, u32) {
        if side == Side::Master { (5, 2) } else { (136, self.number) }
    }

    fn wake(&self, waits: &mut Waits, side: Side, events: u32) {
        waits.wake(Key::Inode(self.inodes.get()[side as usize]), events);
    }

    fn signal_foreground(&self, waits: &mut Waits, signal: i32) {
        if let Some((_, group)) = self.control.get() {
            waits.signals.push_back((TaskId { node: self.node, id: -group }, signal));
        }
    }

    /// The leader of its session has ended, or given it up.
    pub fn end_session(&self, waits: &mut Waits) {
        self.signal_foreground(waits, libc::SIGHUP);
        self.control.set(None);
    }

    pub fn attach(&self, side: Side) {
        if side == Side::Slave {
            self.slaves.update(|count| Some(count.unwrap_or(0) + 1));
        }
    }

    pub fn detach(&self, side: Side, waits: &mut Waits) {
        if side == Side::Slave {
            self.slaves.update(|count| count.map(|count| count - 1));
            return self.wake(waits, Side::Master, self.readiness(Side::Master) & HUNG_UP);
        }
        self.is_hung_up.set(true);
        if let Some(folder) = self.folder.upgrade() {
            folder.set_child(self.number.to_string().as_bytes(), None);
        }
        if let Some((leader, _)) = self.control.take() {
            let leader = TaskId { node: self.node, id: leader };
            waits.signals.extend([(leader, libc::SIGHUP), (leader, libc::SIGCONT)]);
        }
        self.wake(waits, Side::Slave, ANY);
    }

    pub fn readiness(&self, side: Side) -> u32 {
        let it = self.discipline.borrow();
        let holds = match side {
            Side::Master => [!it.output.is_empty(), it.takes_input(), self.slaves.get() == Some(0)],
            Side::Slave if self.is_hung_up.get() => return READABLE | WRITABLE | HUNG_UP | FAILED,
            Side::Slave => [it.has_input(), it.takes_output(), false],
        };
        [READABLE, WRITABLE, HUNG_UP]
            .into_iter()
            .zip(holds)
            .filter_map(|(bit, holds)| holds.then_some(bit))
            .sum()
    }

    pub fn read(&self, task: &mut Task, file: &OpenFile, side: Side, len: u64) -> Outcome<Vec<u8>> {
        let mut it = self.discipline.borrow_mut();
        if side == Side::Master {
            require(
                !it.output.is_empty(),
                if self.slaves.get() == Some(0) { EIO } else { EAGAIN },
            )?;
            self.wake(&mut task.cluster.waits, Side::Slave, WRITABLE);
            let len = it.output.len().min(len as usize);
            return Ok(it.output.drain(..len).collect());
        }
        if self.is_hung_up.get() {
            return Ok(Vec::new());
        }
        self.require_foreground(task, libc::SIGTTIN)?;
        let (modes, may_wait) = (it.modes(), !file.has_flag(libc::O_NONBLOCK));
        match (modes.keys[libc::VMIN], modes.keys[libc::VTIME]) {
            _ if modes.has(libc::ICANON) => require(it.has_input(), EAGAIN)?,
            (0, 0) => {}
            (0, tenths) if may_wait && !it.has_input() => {
                let deadline_ns =
                    Some(task.deadline_after(u64::from(tenths) * TENTH_OF_A_SECOND_NS));
                if !task.is_past(deadline_ns) {
                    return Err(task.wait(
                        vec![(file.inode.key(), ANY)],
                        deadline_ns,
                        OnSignal::Restart,
                    ));
                }
            }
            (least, 0) if may_wait => {
                require(it.input_bytes() as u64 >= len.min(least.into()), EAGAIN)?
            }
            _ => require(it.has_input(), EAGAIN)?,
        }
        self.wake(&mut task.cluster.waits, Side::Master, WRITABLE);
        Ok(it.read(len as usize))
    }

    pub fn write(&self, task: &mut Task, side: Side, bytes: &[u8]) -> Outcome<usize> {
        require(!self.is_hung_up.get(), EIO)?;
        let (mut it, mut count) = (self.discipline.borrow_mut(), 0);
        if side == Side::Slave && it.modes().has(libc::TOSTOP) {
            self.require_foreground(task, libc::SIGTTOU)?;
        }
        let waits = &mut task.cluster.waits;
        for &byte in bytes {
            match side {
                Side::Master if it.takes_input() => {
                    it.press(byte)
                        .into_iter()
                        .for_each(|signal| self.signal_foreground(waits, signal));
                }
                Side::Slave if it.takes_output() => it.show(byte),
                _ => break,
            }
            count += 1;
        }
        drop(it);
        require(count > 0, EAGAIN)?;
        for side in [Side::Master, Side::Slave] {
            self.wake(waits, side, self.readiness(side) & READABLE);
        }
        Ok(count)
    }
}

impl Node {
    fn slave_of(&self, session: Pid) -> Option<(Rc<Inode>, Rc<Terminal>)> {
        self.mounts.terminals.known_children().into_iter().find_map(|(_, inode)| {
            let Kind::Terminal(terminal, _) = &inode.kind else { return None };
            (terminal.control.get()?.0 == session).then(|| (Rc::clone(&inode), Rc::clone(terminal)))
        })
    }

    /// The controlling terminal of a session.
    pub fn terminal_of(&self, session: Pid) -> Option<Rc<Terminal>> {
        self.slave_of(session).map(|(_, terminal)| terminal)
    }
}

impl Task<'_, '_> {
    /// What /dev/tty leads to.
    pub fn own_terminal(&self) -> Outcome<Rc<Inode>> {
        self.node.slave_of(self.process().session).map(|(inode, _)| inode).ok_or(ENXIO)
    }

    /// What /dev/ptmx leads to: the master of a new terminal.
    pub fn new_terminal(&mut self) -> Outcome<Rc<Inode>> {
        let folder = Rc::clone(&self.node.mounts.terminals);
        let taken = folder.known_children();
        let is_free =
            |number: &u32| taken.iter().all(|(name, _)| *name != number.to_string().as_bytes());
        let number = (0..TERMINALS_MAX).find(is_free).ok_or(ENOSPC)?;
        let terminal = Rc::new(Terminal {
            number,
            node: self.node.id,
            folder: Rc::downgrade(&folder),
            inodes: Cell::default(),
            discipline: RefCell::default(),
            window: Cell::default(),
            is_locked: Cell::new(true),
            is_hung_up: Cell::new(false),
            slaves: Cell::new(None),
            control: Cell::new(None),
        });
        let [master, slave] = [(Side::Master, ANONYMOUS_DEVICE), (Side::Slave, folder.device)].map(
            |(side, device)| {
                self.new_inode(device, 0o620, |_| Kind::Terminal(Rc::clone(&terminal), side))
            },
        );
        terminal.inodes.set([master.id, slave.id]);
        folder.set_child(number.to_string().as_bytes(), Some(slave));
        Ok(master)
    }
}
