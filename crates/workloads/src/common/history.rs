//! Records operations in `history.jsonl`.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use rand::Rng;
use serde::Serialize;

use super::{Output, dice};
use crate::WorkloadError;

#[derive(Clone)]
pub struct History(Rc<Shared>);

struct Shared {
    output: Output,
    processes: Cell<u64>,
    unique: Cell<u64>,
}

/// One sequential client.
pub struct Process {
    history: History,
    number: u64,
    /// The key of the next operation, for a model that checks each key separately.
    pub key: Option<u64>,
    /// Whom it asks next.
    pub server: Option<String>,
}

pub enum End<T> {
    Done(T),
    /// The operation surely had no effect.
    Failed,
    Unknown,
}

#[derive(Serialize)]
struct Entry<'a, T> {
    process: u64,
    #[serde(rename = "type")]
    kind: &'a str,
    f: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<u64>,
    value: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    server: Option<&'a str>,
}

impl History {
    pub fn open(folder: Option<&Path>) -> Result<Self, WorkloadError> {
        let output = Output::open(folder, "history.jsonl")?;
        // A random start keeps these numbers apart from those of another copy of the workload, and
        // from those that this one used before a restart.
        let unique = Cell::new(dice().random_range(0..1 << 24) * 100_000_000);
        Ok(Self(Rc::new(Shared { output, processes: Cell::new(0), unique })))
    }

    pub fn process(&self) -> Process {
        let number = self.0.processes.replace(self.0.processes.get() + 1);
        Process { history: self.clone(), number, key: None, server: None }
    }
}

impl Process {
    /// A number that nobody else will write.
    pub fn unique(&self) -> u64 {
        let unique = &self.history.0.unique;
        unique.replace(unique.get() + 1)
    }

    /// What [`Self::unique`] will give next, to any client.
    pub fn next_unique(&self) -> u64 {
        self.history.0.unique.get()
    }

    pub fn invoke(&self, f: &str, value: impl Serialize) -> Result<(), WorkloadError> {
        self.write("invoke", f, value)
    }

    /// Records how the operation ended. One with an unknown result may still be running, so the
    /// client goes on under a new process number.
    pub fn end(&mut self, f: &str, end: End<impl Serialize>) -> Result<(), WorkloadError> {
        match end {
            End::Done(value) => self.write("ok", f, value),
            End::Failed => self.write("fail", f, ()),
            End::Unknown => {
                self.write("info", f, ())?;
                self.number = self.history.process().number;
                Ok(())
            }
        }
    }

    /// Records something that the client saw outside any operation, such as a watch event.
    pub fn note(&self, f: &str, value: impl Serialize) -> Result<(), WorkloadError> {
        self.write("info", f, value)
    }

    fn write(&self, kind: &str, f: &str, value: impl Serialize) -> Result<(), WorkloadError> {
        let server = self.server.as_deref().filter(|_| kind == "invoke");
        self.history.0.output.append(&Entry {
            process: self.number,
            kind,
            f,
            key: self.key,
            value,
            server,
        })
    }
}
