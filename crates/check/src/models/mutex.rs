//! A lock with `acquire` and `release`, which starts free. Anyone may release it.

use crate::Malformed;
use crate::history::Op;
use crate::linear::Model;
use crate::linear::keyed::Told;

pub struct Mutex;

/// This is both the state and the operation: `Held` acquires the lock, and `Free` releases it.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Lock {
    Free,
    Held,
}

impl Model for Mutex {
    type State = Lock;
    type Op = Lock;

    fn initial(&self) -> Lock {
        Lock::Free
    }

    fn step(&self, state: &Lock, op: &Lock) -> Option<Lock> {
        (state != op).then_some(*op)
    }
}

impl Told for Mutex {
    const NAME: &str = "mutex";

    fn parse(&self, op: Op) -> Result<Option<Lock>, Malformed> {
        match op.f() {
            "acquire" => Ok(Some(Lock::Held)),
            "release" => Ok(Some(Lock::Free)),
            _ => Err(op.unexpected("acquire and release")),
        }
    }

    fn describe(&self, op: &Lock) -> String {
        if *op == Lock::Held { "acquired the lock" } else { "released the lock" }.into()
    }

    fn show(&self, state: &Lock) -> String {
        if *state == Lock::Held { "held" } else { "free" }.into()
    }
}
