//! Describes a stopped [`Process`] for a debugger or a log: the stack of a thread, and a core file.
//! An [`Unwinder`] walks stacks fast enough to do so at every system call.

mod call_stack;
mod core_file;
mod cpython;
mod frame_rules;
mod functions;
mod go;
mod hotspot;
mod symbols;
mod unwind;

use std::fmt;
use std::ops::Range;

use elsewhen_cpu::{Context, FrozenPages, Protection};
use serde::{Deserialize, Serialize};

pub use call_stack::{CodePlace, Unwinder};
pub use functions::{Branching, Origin, branching_functions, demangle};

/// Fills the buffer from an address, and says whether it could.
pub type Reader<'a> = dyn Fn(u64, &mut [u8]) -> bool + 'a;

fn number(read: &Reader, address: u64, len: usize) -> Option<u64> {
    let mut bytes = [0; 8];
    read(address, &mut bytes[..len]).then(|| u64::from_le_bytes(bytes))
}

pub struct Process<'a> {
    pub pid: i32,
    pub name: Vec<u8>,
    /// Where its arguments are.
    pub arguments: Range<u64>,
    /// The auxiliary vector that it started with.
    pub auxiliary: Vec<u8>,
    pub threads: Vec<(i32, Context)>,
    /// The mappings are sorted by address.
    pub mappings: Vec<Mapping>,
    pub read: Box<Reader<'a>>,
}

pub struct Mapping {
    pub range: Range<u64>,
    pub protection: Protection,
    pub file: Option<MappedFile>,
}

pub struct MappedFile {
    pub path: Vec<u8>,
    /// Where the mapping starts in the file.
    pub offset: u64,
    pub pages: FrozenPages,
}

/// One call in a stack trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub address: u64,
    pub function: Option<String>,
    /// The place in the source, as `FILE:LINE`.
    pub source: Option<String>,
    /// The program or library.
    pub module: Option<String>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.function {
            Some(function) => write!(f, "{function}")?,
            None => write!(f, "{:#x}", self.address)?,
        }
        match (&self.source, &self.module) {
            (Some(source), _) => write!(f, " at {source}"),
            (None, Some(module)) => write!(f, " in {module}"),
            (None, None) => Ok(()),
        }
    }
}
