//! Finds the terminal that controls a session.

use std::rc::Rc;

use super::Node;
use crate::base::id::Pid;
use crate::file::terminal::Terminal;
use crate::fs::inode::{Inode, Kind};

impl Node {
    pub fn slave_of(&self, session: Pid) -> Option<(Rc<Inode>, Rc<Terminal>)> {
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
