//! A node's threads or processes, by number. A step asks for the same one many times.

use std::cell::Cell;
use std::ops::Index;
use std::slice::Iter;

use crate::base::id::Pid;

pub struct PidMap<T> {
    /// In order.
    pids: Vec<Pid>,
    values: Vec<T>,
    /// Where the last look-up ended.
    last: Cell<usize>,
}

impl<T> PidMap<T> {
    pub fn new() -> Self {
        Self { pids: Vec::new(), values: Vec::new(), last: Cell::new(0) }
    }

    #[inline]
    fn position(&self, pid: &Pid) -> Result<usize, usize> {
        let last = self.last.get();
        if self.pids.get(last) == Some(pid) { Ok(last) } else { self.search(pid) }
    }

    #[inline(never)]
    fn search(&self, pid: &Pid) -> Result<usize, usize> {
        self.pids.binary_search(pid).inspect(|&at| self.last.set(at))
    }

    #[inline]
    pub fn get(&self, pid: &Pid) -> Option<&T> {
        self.values.get(self.position(pid).ok()?)
    }

    #[inline]
    pub fn get_mut(&mut self, pid: &Pid) -> Option<&mut T> {
        let at = self.position(pid).ok()?;
        self.values.get_mut(at)
    }

    pub fn contains_key(&self, pid: &Pid) -> bool {
        self.position(pid).is_ok()
    }

    pub fn insert(&mut self, pid: Pid, value: T) {
        match self.position(&pid) {
            Ok(at) => self.values[at] = value,
            Err(at) => {
                self.pids.insert(at, pid);
                self.values.insert(at, value);
            }
        }
    }

    pub fn remove(&mut self, pid: &Pid) -> Option<T> {
        let at = self.position(pid).ok()?;
        self.pids.remove(at);
        Some(self.values.remove(at))
    }

    pub fn clear(&mut self) {
        self.pids.clear();
        self.values.clear();
    }

    pub fn len(&self) -> usize {
        self.pids.len()
    }

    pub fn keys(&self) -> Iter<'_, Pid> {
        self.pids.iter()
    }

    pub fn values(&self) -> Iter<'_, T> {
        self.values.iter()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Pid, &T)> {
        self.keys().zip(self.values())
    }
}

impl<T> Index<&Pid> for PidMap<T> {
    type Output = T;

    #[inline]
    fn index(&self, pid: &Pid) -> &T {
        self.get(pid).expect("the caller knows that this number is in use")
    }
}
