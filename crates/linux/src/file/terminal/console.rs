//! A terminal whose master is the user's own, outside the simulation.

use super::{Side, Terminal};
use crate::base::readiness::{READABLE, WRITABLE};
use crate::base::wait::{Key, Waits};

pub struct Screen {
    pub output: Vec<u8>,
    pub patience: Patience,
}

/// How long a program will wait for a key.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// None waits.
    None,
    Limited,
    Endless,
}

impl Terminal {
    pub fn attend(
        &self,
        waits: &mut Waits,
        keys: &mut Vec<u8>,
        [rows, columns]: [u16; 2],
    ) -> Screen {
        let window = [rows, columns, 0, 0];
        if ![window, [0; 4]].contains(&self.window.replace(window)) {
            self.signal_foreground(waits, libc::SIGWINCH);
        }
        let mut it = self.discipline.borrow_mut();
        let mut typed = 0;
        while typed < keys.len() && it.takes_input() {
            it.press(keys[typed])
                .into_iter()
                .for_each(|signal| self.signal_foreground(waits, signal));
            typed += 1;
        }
        keys.drain(..typed);
        let (was_full, output) = (!it.takes_output(), it.output.drain(..).collect());
        drop(it);
        let events = if typed > 0 { READABLE } else { 0 } | if was_full { WRITABLE } else { 0 };
        self.wake(waits, Side::Slave, self.readiness(Side::Slave) & events);
        let key = Key::Inode(self.inodes.get()[Side::Slave as usize]);
        let patience = match waits.first_on(key).filter(|_| typed == 0) {
            None => Patience::None,
            Some(wait) if wait.deadline_ns.is_some() => Patience::Limited,
            Some(_) => Patience::Endless,
        };
        Screen { output, patience }
    }
}
