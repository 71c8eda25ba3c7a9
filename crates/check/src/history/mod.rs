//! Operations, in the true order of their starts and ends.

mod entry;
mod excerpt;
mod operation;
mod pairs;

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::datum::Datum;
use crate::models::replicas;
use crate::{ModelName, Spec};
pub(crate) use entry::{Entry, Kind, OwnedEntry, without_position};
pub use excerpt::Excerpted;
pub(crate) use operation::Op;

/// Where an entry is: at a line of a file, or at a time in a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stamp {
    Line(u64),
    TimeNs(u64),
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::TimeNs(ns) => {
                write!(f, "{}.{:06}s", ns / 1_000_000_000, ns % 1_000_000_000 / 1_000)
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{at}: {cause}")]
pub struct Malformed {
    pub at: Stamp,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    Pending,
    Done,
    Failed,
    /// The operation may take effect at any later time, or never.
    Unknown,
    /// An `info` entry that ends no operation.
    Note,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Event {
    Call,
    /// Only an operation that ends `ok` has a return.
    Return,
    Note,
}

/// How a history came to its end, which tells what may be expected of its last operations.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    /// The history is the file of a whole test, including any final reads.
    Complete,
    /// The timeline is over, though clients may have been at work until the last moment.
    Closed,
    /// The timeline was stopped midway, and could have gone on.
    CutOff,
}

/// Each node numbers its own processes.
pub(crate) type Process = (Option<Rc<str>>, Datum);

struct Operation {
    process: Process,
    key: Datum,
    fate: Fate,
    /// `f`, `input` and `output` are ranges of the history's text.
    f: Range<usize>,
    input: Range<usize>,
    output: Range<usize>,
    server: Range<usize>,
    start: Stamp,
    end: Option<Stamp>,
    /// The positions of the call and the return among the events.
    span: Range<usize>,
}

pub struct History {
    spec: Spec,
    operations: Vec<Operation>,
    events: Vec<(Event, u32)>,
    text: String,
    pending: FxHashMap<Process, u32>,
    /// No earlier operation is pending.
    oldest_pending: usize,
    ending: Option<Ending>,
    has_success: bool,
    has_successful_write: bool,
    latest: Latest,
}

/// When the latest operations of each sort began, in a history that has times.
#[derive(Clone, Copy, Debug, Default)]
pub struct Latest {
    pub read_ns: Option<u64>,
    pub write_ns: Option<u64>,
    /// This one failed, or got no answer.
    pub unserved_write_ns: Option<u64>,
}

impl History {
    /// Starts an empty history, which will keep only the entries for this spec's model.
    pub fn new(spec: &Spec) -> Self {
        Self {
            spec: spec.clone(),
            operations: Vec::new(),
            events: Vec::new(),
            text: String::new(),
            pending: FxHashMap::default(),
            oldest_pending: 0,
            ending: None,
            has_success: false,
            has_successful_write: false,
            latest: Latest::default(),
        }
    }

    /// Adds a line of JSON that a program on `node` has just written. A second invocation by one
    /// process leaves its first unknown, since a program that restarts numbers its processes anew.
    pub fn record(&mut self, node: &str, line: &str, time_ns: u64) -> Result<(), Malformed> {
        let at = Stamp::TimeNs(time_ns);
        let Some(entry) = Entry::of_line(line).map_err(|cause| Malformed { at, cause })? else {
            return Ok(());
        };
        let process = (Some(node.into()), entry.process.clone());
        if entry.kind == Kind::Invoke
            && self.keeps(&entry)
            && let Some(earlier) = self.pending.remove(&process)
        {
            self.settle(earlier, Fate::Unknown);
        }
        let (next, server) = (self.operations.len(), entry.server());
        self.add(process.0, entry, at)?;
        if let Some(server) = server.filter(|_| next < self.operations.len()) {
            self.operations[next].server = self.keep(server);
        }
        Ok(())
    }

    /// The pending operations of a node that has stopped will get no answer.
    pub fn abandon(&mut self, node: &str) {
        let ended = self.pending.extract_if(|(owner, _), _| owner.as_deref() == Some(node));
        for (_, id) in ended.collect::<Vec<_>>() {
            self.settle(id, Fate::Unknown);
        }
    }

    /// Says that nothing more will come.
    pub fn close(&mut self) {
        self.finish(Ending::Closed);
    }

    /// Says that the run was stopped midway. A checker then judges all that was recorded, and
    /// fails only what no later operation could have mended.
    pub fn cut_off(&mut self) {
        self.finish(Ending::CutOff);
    }

    pub(crate) fn finish(&mut self, ending: Ending) {
        for (_, id) in std::mem::take(&mut self.pending) {
            self.settle(id, Fate::Unknown);
        }
        self.ending = Some(ending);
    }

    /// Whether an operation that changes the state has ended `ok`, or a replica has applied one.
    pub fn has_successful_write(&self) -> bool {
        self.has_successful_write
    }

    pub fn latest(&self) -> Latest {
        self.latest
    }

    pub(crate) fn has_success(&self) -> bool {
        self.has_success
    }

    pub fn len(&self) -> usize {
        self.operations.len()
    }

    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    pub(crate) fn keeps(&self, entry: &Entry) -> bool {
        !entry.is_of_nemesis() && entry.model.is_none_or(|model| model == self.spec.model)
    }

    pub(crate) fn add(
        &mut self,
        node: Option<Rc<str>>,
        mut entry: Entry,
        at: Stamp,
    ) -> Result<(), Malformed> {
        if !self.keeps(&entry) {
            return Ok(());
        }
        if self.spec.splits_keys {
            entry.split_key().map_err(|cause| Malformed { at, cause })?;
        }
        let (f, value) = (entry.f(), entry.value());
        let process = (node, entry.process);
        let refuse = |cause| Err(Malformed { at, cause });
        match (entry.kind, self.pending.remove(&process)) {
            (Kind::Invoke, None) => {
                let id = self.begin(process.clone(), entry.key, f, value, at);
                self.pending.insert(process, id);
            }
            (Kind::Invoke, Some(id)) => {
                let earlier = self.op(id);
                let (who, start) = (earlier.who(), earlier.start());
                return refuse(format!("{who} has not ended the operation it invoked at {start}"));
            }
            (Kind::Info, None) => self.note(process, entry.key, f, value, at),
            (_, None) => return refuse(format!("process {} has invoked nothing", process.1)),
            (_, Some(id)) if !f.is_empty() && !["", f].contains(&self.op(id).f()) => {
                let (invoked, start) = (self.op(id).f(), self.op(id).start());
                return refuse(format!("this ends `{f}`, but {start} invoked `{invoked}`"));
            }
            (Kind::Ok, Some(id)) => self.end(id, Fate::Done, value, at),
            (Kind::Fail, Some(id)) => self.end(id, Fate::Failed, "", at),
            (Kind::Info, Some(id)) => self.end(id, Fate::Unknown, "", at),
        }
        Ok(())
    }

    pub(crate) fn begin(
        &mut self,
        process: Process,
        key: Datum,
        f: &str,
        input: &str,
        start: Stamp,
    ) -> u32 {
        let (id, span) = (self.operations.len() as u32, self.events.len()..usize::MAX);
        let (f, input, output) = (self.keep(f), self.keep(input), 0..0);
        let (fate, end) = (Fate::Pending, None);
        self.operations.push(Operation {
            process,
            key,
            fate,
            f,
            input,
            output,
            server: 0..0,
            start,
            end,
            span,
        });
        self.events.push((Event::Call, id));
        id
    }

    pub(crate) fn end(&mut self, id: u32, fate: Fate, output: &str, at: Stamp) {
        let output = self.keep(output);
        let operation = &mut self.operations[id as usize];
        (operation.output, operation.end) = (output, Some(at));
        if fate == Fate::Done {
            operation.span.end = self.events.len();
            self.events.push((Event::Return, id));
            self.has_success = true;
        }
        self.settle(id, fate);
        let start = self.op(id).start();
        let needs_sort = matches!(start, Stamp::TimeNs(_)) || !self.has_successful_write;
        let is_write = needs_sort && crate::is_write(self.spec.model, self.op(id));
        self.has_successful_write |= is_write && fate == Fate::Done;
        let latest = match (is_write, fate == Fate::Done) {
            (true, true) => &mut self.latest.write_ns,
            (true, false) => &mut self.latest.unserved_write_ns,
            (false, true) => &mut self.latest.read_ns,
            (false, false) => return,
        };
        if let Stamp::TimeNs(start_ns) = start {
            *latest = Some(start_ns).max(*latest);
        }
    }

    pub(crate) fn note(&mut self, process: Process, key: Datum, f: &str, value: &str, at: Stamp) {
        let id = self.begin(process, key, f, value, at);
        self.events.pop();
        self.events.push((Event::Note, id));
        self.settle(id, Fate::Note);
        if self.spec.model == ModelName::Replicas && f == replicas::APPLY {
            (self.has_success, self.has_successful_write) = (true, true);
        }
    }

    fn settle(&mut self, id: u32, fate: Fate) {
        self.operations[id as usize].fate = fate;
        let later = self.operations[self.oldest_pending..].iter();
        self.oldest_pending += later.take_while(|it| it.fate != Fate::Pending).count();
    }

    fn keep(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.ending.is_some()
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.ending
    }

    pub(crate) fn op(&self, id: u32) -> Op<'_> {
        Op::new(self, id)
    }

    pub(crate) fn event_count(&self) -> usize {
        self.events.len()
    }

    /// How many events come before the first operation whose fate is not yet known.
    pub(crate) fn settled(&self) -> usize {
        self.operations.get(self.oldest_pending).map_or(self.events.len(), |it| it.span.start)
    }

    pub(crate) fn events(
        &self,
        span: Range<usize>,
    ) -> impl Iterator<Item = (Event, Op<'_>)> + Clone {
        self.events[span].iter().map(|&(event, id)| (event, self.op(id)))
    }

    /// Returns the settled calls and returns from `cursor` on, and moves `cursor` past them.
    pub(crate) fn news(
        &self,
        cursor: &mut usize,
    ) -> impl Iterator<Item = (Event, Op<'_>)> + Clone + use<'_> {
        let span = std::mem::replace(cursor, self.settled())..self.settled();
        self.events(span).filter(|&(event, _)| event != Event::Note)
    }
}
