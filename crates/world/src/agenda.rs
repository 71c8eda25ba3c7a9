//! The tasks that one part of a simulation has scheduled for itself.

use std::collections::BTreeSet;

/// Tasks that are due at the same time run in the order of `T`.
pub struct Agenda<T>(BTreeSet<(u64, T)>);

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<T: Ord> Agenda<T> {
    pub fn add(&mut self, due_ns: u64, task: T) {
        self.0.insert((due_ns, task));
    }

    pub fn cancel(&mut self, task: T) {
        self.cancel_where(|scheduled| *scheduled == task);
    }

    pub fn cancel_where(&mut self, is_cancelled: impl Fn(&T) -> bool) {
        self.0.retain(|(_, task)| !is_cancelled(task));
    }

    pub fn next_due(&self) -> Option<u64> {
        self.0.first().map(|&(due_ns, _)| due_ns)
    }

    /// # Panics
    /// If nothing is scheduled.
    pub fn take_next(&mut self) -> T {
        self.0.pop_first().expect("a task is due").1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_run_by_time_and_then_by_their_own_order() {
        let mut agenda = Agenda::default();
        for (due_ns, task) in [(2, 'a'), (1, 'c'), (1, 'b'), (0, 'x'), (3, 'x')] {
            agenda.add(due_ns, task);
        }
        agenda.cancel('x');
        assert_eq!(agenda.next_due(), Some(1));
        assert_eq!([(); 3].map(|()| agenda.take_next()), ['b', 'c', 'a']);
        assert_eq!(agenda.next_due(), None);
    }
}
