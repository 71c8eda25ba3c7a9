//! The true order of a file's entries, when their `index` or `time` runs backward.
//!
//! That happens when clients' logs are joined. It also happens in one log of Jepsen's, whose
//! threads read the clock a moment before they append. A wrong order gives a wrong verdict, so a
//! file is refused where its lines, indexes and times leave the order in doubt.

use chrono::{DateTime, NaiveDateTime};
use rustc_hash::FxHashMap;

use crate::datum::Datum;
use crate::history::{Entry, Kind, OwnedEntry};
use crate::{Malformed, Stamp};

const BILLION: i128 = 1_000_000_000;

/// An index or a time, in billionths of its unit, which is not known.
type Ordinal = i128;

#[derive(Clone, Copy, Default)]
struct Position {
    index: Option<Ordinal>,
    time: Option<Ordinal>,
}

impl Position {
    fn of(entry: &Entry) -> Self {
        Self { index: entry.index().and_then(ordinal), time: entry.time().and_then(ordinal) }
    }
}

/// Parses a number, or a date in the form of RFC 3339.
fn ordinal(json: &str) -> Option<Ordinal> {
    let text = json.trim_matches('"');
    if let Ok(whole) = text.parse::<i64>() {
        return Some(i128::from(whole) * BILLION);
    } else if let Ok(number) = text.trim_end_matches(['M', 'N']).parse::<f64>() {
        let (whole, fraction) = (number.trunc() as i128, (number.fract() * 1e9) as i128);
        return whole.checked_mul(BILLION)?.checked_add(fraction);
    }
    let text = text.replacen(' ', "T", 1);
    let zoned = DateTime::parse_from_rfc3339(&text).map(|date| date.naive_utc());
    let date = zoned.or_else(|_| text.parse::<NaiveDateTime>()).ok()?;
    date.and_utc().timestamp_nanos_opt().map(i128::from)
}

/// Checks the order of entries as they are read, so that a file that is in order is read only once.
#[derive(Default)]
pub struct Monotony {
    last: Position,
    /// The first line that runs backward, and the field that does.
    pub step_back: Option<(u64, &'static str)>,
}

impl Monotony {
    pub fn see(&mut self, entry: &Entry, line: u64) {
        let (Position { index, time }, last) = (Position::of(entry), &mut self.last);
        for (name, new, last) in [("index", index, &mut last.index), ("time", time, &mut last.time)]
        {
            if new.is_some() && new < std::mem::replace(last, new) {
                self.step_back.get_or_insert((line, name));
            }
        }
    }
}

pub struct Placed {
    pub entry: OwnedEntry,
    pub line: u64,
    position: Position,
    /// Entries of one time are sorted by this.
    rank_in_tie: u8,
}

impl Placed {
    pub fn new(entry: &Entry, line: u64) -> Self {
        Self { entry: entry.into(), line, position: Position::of(entry), rank_in_tie: 0 }
    }

    fn refuse(&self, cause: String) -> Malformed {
        Malformed { at: Stamp::Line(self.line), cause }
    }
}

/// `step_back` is what [`Monotony`] found.
pub fn sort(entries: &mut [Placed], step_back: (u64, &str)) -> Result<(), Malformed> {
    if has_unique_indexes(entries) {
        entries.sort_by_key(|it| it.position.index);
        refuse_contradiction(entries, "`index`")
    } else if entries.iter().all(|it| it.position.time.is_some()) {
        sort_by_time(entries)
    } else {
        let (line, field) = step_back;
        let cause = format!(
            "`{field}` runs backward here, and the true order is not known. \
             Give every entry a `time`, or an `index` that no other has"
        );
        Err(Malformed { at: Stamp::Line(line), cause })
    }
}

fn has_unique_indexes(entries: &[Placed]) -> bool {
    let mut indexes: Vec<_> = entries.iter().map(|it| it.position.index).collect();
    indexes.sort_unstable();
    indexes.first() != Some(&None) && indexes.is_sorted_by(|a, b| a < b)
}

fn sort_by_time(entries: &mut [Placed]) -> Result<(), Malformed> {
    if entries.is_sorted_by_key(|it| it.position.time) {
        return Ok(());
    }
    let mut last_of_process = FxHashMap::<&Datum, usize>::default();
    for (place, it) in entries.iter().enumerate() {
        let last = last_of_process.insert(&it.entry.process, place).map(|last| &entries[last]);
        if let Some(last) = last.filter(|last| last.position.time > it.position.time) {
            return Err(it.refuse(format!(
                "the `time` of process {} runs backward from line {}, so the true order is not \
                 known. Give every entry an `index`, or each client a process of its own",
                it.entry.process, last.line
            )));
        }
    }
    // Processes whose lines are mixed wrote one log, so the order of those lines is evidence too.
    let (mut start, mut end) = (0, 0);
    for (place, it) in entries.iter().enumerate() {
        end = end.max(last_of_process[&it.entry.process]);
        if place == end {
            refuse_contradiction(&entries[start..=end], "the order of the lines")?;
            start = end + 1;
        }
    }
    entries.sort_by_key(|it| it.position.time);
    entries.chunk_by_mut(|a, b| a.position.time == b.position.time).try_for_each(break_ties)
}

/// Refuses two operations if `entries` puts one wholly before the other, and `time` says the
/// opposite. A late append cannot cause that, but clocks that disagree can.
fn refuse_contradiction(entries: &[Placed], evidence: &str) -> Result<(), Malformed> {
    // This is the latest invocation, by time, of the operations that have ended.
    let mut latest: Option<&Placed> = None;
    let mut open = FxHashMap::default();
    for it in entries.iter().filter(|it| it.position.time.is_some()) {
        if it.entry.kind == Kind::Invoke {
            open.insert(&it.entry.process, (it, latest));
        } else if let Some((call, before)) = open.remove(&it.entry.process) {
            if let Some(before) = before.filter(|before| before.position.time > it.position.time) {
                return Err(it.refuse(format!(
                    "by `time` this operation ended before that of line {} began, but {evidence} \
                     says the opposite. Take the times from one clock, or remove them",
                    before.line
                )));
            }
            latest = latest.into_iter().chain([call]).max_by_key(|it| it.position.time);
        }
    }
    Ok(())
}

/// Orders entries of one time so that no `ok` comes before another process's invocation, since
/// the two may have overlapped. Each process keeps its own order.
fn break_ties(tied: &mut [Placed]) -> Result<(), Malformed> {
    if tied.len() == 1 {
        return Ok(());
    }
    let (mut has_ok, mut calls_left) = (FxHashMap::default(), FxHashMap::<Datum, usize>::default());
    // Only one process may end an operation and begin another within a tie. With two, the order is
    // ambiguous.
    let mut busy: Option<&Placed> = None;
    for it in tied.iter() {
        let process = &it.entry.process;
        let has_ok = has_ok.entry(process).or_insert(false);
        *has_ok |= it.entry.kind == Kind::Ok;
        if it.entry.kind != Kind::Invoke {
            continue;
        }
        *calls_left.entry(process.clone()).or_default() += 1;
        let other = has_ok.then(|| busy.replace(it)).flatten();
        if let Some(other) = other.filter(|other| other.entry.process != *process) {
            return Err(it.refuse(format!(
                "the entries are out of order, and this one has the same `time` as line {}. Both \
                 processes also end an operation then, so the true order is not known. Use a \
                 finer clock, or give every entry an `index`",
                other.line
            )));
        }
    }
    let busy = busy.map(|it| it.entry.process.clone());
    let mut ranks = Vec::new();
    for OwnedEntry { process, kind, .. } in tied.iter().map(|it| &it.entry) {
        let left = calls_left.entry(process.clone()).or_default();
        ranks.push(match *left {
            0 => 2,
            _ => u8::from(busy.as_ref() == Some(process)),
        });
        *left -= usize::from(*kind == Kind::Invoke);
    }
    tied.iter_mut().zip(ranks).for_each(|(it, rank)| it.rank_in_tie = rank);
    tied.sort_by_key(|it| it.rank_in_tie);
    Ok(())
}
