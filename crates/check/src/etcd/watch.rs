//! The nine guarantees of a watch. Five need only the watch itself, and four need the log.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::answers::{disagreement, told_by};
use super::call::Keys;
use super::log::Log;
use super::wire::{Event, Watch};
use super::{Failure, Property, old_reads};
use crate::history::{Op, Process};
use crate::verdict::brief;
use crate::{History, Malformed, Witness};

enum Heard {
    Events(Vec<Event>),
    Progress(i64),
}

/// The guarantee, what is wrong, and the operation that shows it.
type Flaw = (Property, String, Option<u32>);

#[derive(Default)]
struct Watcher {
    request: Watch,
    opened_by: u32,
    seen: BTreeSet<(i64, String)>,
    /// The revisions of the latest event and the latest progress notice, each with its note.
    last_event: Option<(i64, u32)>,
    last_progress: Option<(i64, u32)>,
    /// The watch has been compared with the log up to this revision.
    compared: Option<i64>,
    /// Only a watch's first flaw is reported, since later ones tend to follow from it.
    has_failed: bool,
}

#[derive(Default)]
pub struct Watches {
    watchers: Vec<Watcher>,
    current: FxHashMap<Process, usize>,
    /// The watcher of each note that is yet to be compared with the log.
    notes: FxHashMap<u32, usize>,
}

fn parse(note: Op) -> Result<Option<Heard>, Malformed> {
    match note.f() {
        "events" => note.input().map(|events| Some(Heard::Events(events))),
        "progress" => note.input().map(|revision| Some(Heard::Progress(revision))),
        _ => Ok(None),
    }
}

/// Describes a note for a witness, as in `was told of progress to revision 7`.
pub fn describe(note: Op) -> String {
    let show = |event: &Event| match &event.value {
        Some(value) => format!("{:?} = {value:?} at revision {}", event.key, event.revision),
        None => format!("{:?} deleted at revision {}", event.key, event.revision),
    };
    match parse(note).expect("it was read before") {
        Some(Heard::Events(events)) => {
            format!(
                "got the events {}",
                brief(events.iter().map(show).collect::<Vec<_>>().join(", "))
            )
        }
        Some(Heard::Progress(revision)) => format!("was told of progress to revision {revision}"),
        None => {
            let Watch { key, end, revision, .. } = &note.input().expect("it was read before");
            let from = (*revision > 0).then(|| format!(" from revision {revision}"));
            format!("began to watch {}{}", Keys { key, end }.show(), from.unwrap_or_default())
        }
    }
}

impl Watches {
    pub fn have_spoken(&self) -> bool {
        !self.watchers.is_empty()
    }

    /// Judges a note by the earlier ones of its watch, and adds its events to the log.
    pub fn hear(
        &mut self,
        history: &History,
        note: Op,
        log: &mut Log,
    ) -> Result<Option<Failure>, Malformed> {
        if note.f() == "watch" {
            self.current.insert(note.process().clone(), self.watchers.len());
            self.watchers.push(Watcher {
                request: note.input()?,
                opened_by: note.id,
                ..Watcher::default()
            });
        }
        let Some(heard) = parse(note)? else { return Ok(None) };
        let Some(&index) = self.current.get(note.process()) else {
            return Err(note.malformed(format!("{} has begun no `watch`", note.who())));
        };
        self.notes.insert(note.id, index);
        let watcher = &mut self.watchers[index];
        let outcome = match &heard {
            _ if watcher.has_failed => return Ok(None),
            Heard::Events(events) => events.iter().try_for_each(|it| watcher.take_event(it, note)),
            Heard::Progress(revision) => watcher.take_progress(*revision, note),
        };
        if let (Ok(()), Heard::Events(events)) = (&outcome, heard)
            && let Err(clash) =
                events.iter().try_for_each(|it| log.learn_event(it, &watcher.request, note.id))
        {
            watcher.has_failed = true;
            return Ok(Some((
                Property::Reliable,
                disagreement(history, note, &describe(note), &clash),
            )));
        }
        Ok(outcome.err().map(|flaw| watcher.fail(history, note, flaw)))
    }

    /// Judges a note by the log, some time after it was heard.
    pub fn compare(
        &mut self,
        history: &History,
        note: Op,
        log: &Log,
    ) -> Result<Option<Failure>, Malformed> {
        let (Some(index), Some(heard)) = (self.notes.remove(&note.id), parse(note)?) else {
            return Ok(None);
        };
        let watcher = &mut self.watchers[index];
        let outcome = if watcher.has_failed { Ok(()) } else { watcher.compare(&heard, log) };
        Ok(outcome.err().map(|flaw| watcher.fail(history, note, flaw)))
    }
}

impl Watcher {
    fn keys(&self) -> Keys<'_> {
        Keys { key: &self.request.key, end: &self.request.end }
    }

    fn take_event(&mut self, Event { key, revision, .. }: &Event, note: Op) -> Result<(), Flaw> {
        let (last, by) = self.last_event.replace((*revision, note.id)).unzip();
        let other = by.filter(|&id| id != note.id);
        let is_new = self.seen.insert((*revision, key.clone()));
        Err(if !self.keys().has(key) {
            (Property::Filter, format!("it did not ask for {key:?}"), None)
        } else if last > Some(*revision) {
            (Property::Ordered, format!("revision {revision} came after a later one"), other)
        } else if !is_new || self.request.unique_revisions && last == Some(*revision) {
            (Property::Unique, format!("revision {revision} came twice"), other)
        } else if last == Some(*revision) && other.is_some() {
            (Property::Atomic, format!("part of revision {revision} came before"), other)
        } else if let Some((progress, by)) = self.last_progress.filter(|it| it.0 >= *revision) {
            (Property::Bookmarkable, format!("all up to revision {progress} had come"), Some(by))
        } else if *revision < self.request.revision {
            (Property::Resumable, format!("revision {revision} is before its start"), None)
        } else {
            return Ok(());
        })
    }

    fn take_progress(&mut self, revision: i64, note: Op) -> Result<(), Flaw> {
        match self.last_event.max(self.last_progress.replace((revision, note.id))) {
            Some((last, by)) if last > revision => {
                Err((Property::Bookmarkable, format!("it had got to revision {last}"), Some(by)))
            }
            _ => Ok(()),
        }
    }

    fn compare(&mut self, heard: &Heard, log: &Log) -> Result<(), Flaw> {
        let (events, first, last) = match heard {
            Heard::Progress(revision) => (&[][..], revision.saturating_add(1), *revision),
            Heard::Events(events) if events.is_empty() => return Ok(()),
            Heard::Events(all) => (&all[..], all[0].revision, all[all.len() - 1].revision),
        };
        let start = if self.request.revision > 0 { self.request.revision } else { first };
        let after = self.compared.unwrap_or(start.saturating_sub(1));
        self.compared = Some(after.max(last));
        let later = log.revisions.range(after..).skip_while(|(number, _)| **number == after);
        for (&number, revision) in later.take_while(|(number, _)| **number <= last) {
            let mut due = revision.changes.range::<str, _>(self.keys().bounds());
            if let Some((key, change)) = due.find(|it| !self.seen.contains(&(number, it.0.clone())))
            {
                let is_first = self.request.revision > 0
                    && self.seen.first().is_some_and(|&(first, _)| first > number);
                let property = if is_first { Property::Resumable } else { Property::Reliable };
                let flaw =
                    format!("it never heard that revision {number} {}", change.describe(key));
                return Err((property, flaw, Some(change.source)));
            }
        }
        events.iter().try_for_each(|event| compare_event(event, &self.request, log))
    }

    fn fail(&mut self, history: &History, note: Op, (property, flaw, other): Flaw) -> Failure {
        self.has_failed = true;
        let (opening, other) = (history.op(self.opened_by), other.map(|id| history.op(id)));
        let proof = other.map(|it| format!(": {}", told_by(it))).unwrap_or_default();
        let text =
            format!("{}. Then {}, but {}{proof}", told_by(opening), told_by(note), brief(flaw));
        (property, Witness::new("wrong watch", text, [note, opening].into_iter().chain(other)))
    }
}

fn compare_event(event: &Event, watch: &Watch, log: &Log) -> Result<(), Flaw> {
    let Event { key, value, revision, is_create, previous } = event;
    if value.as_ref().is_some_and(|value| !log.was_put(key, value)) {
        return Err((Property::Reliable, format!("nobody put that at {key:?}"), None));
    }
    let before = revision.saturating_sub(1);
    if let Some(last) = log.sure_change(key, before) {
        let was_there = last.is_some_and(|(_, change)| change.value.is_some());
        let flaw = format!(
            "{key:?} was {} before revision {revision}",
            if was_there { "there" } else { "absent" }
        );
        let source = last.map(|(_, change)| change.source);
        if value.is_none() && !was_there {
            return Err((Property::Reliable, flaw, source));
        } else if *is_create == was_there && !watch.omits_creates {
            let mark = if *is_create { "as" } else { "not as" };
            return Err((
                Property::IsCreate,
                format!("that came {mark} a create, and {flaw}"),
                source,
            ));
        }
    }
    let Some(previous) = previous else { return Ok(()) };
    let outcome = match previous.key == *key && previous.mod_revision < *revision {
        true => old_reads::verify(previous, before, false, log),
        false => Err(("that cannot be earlier".into(), None)),
    };
    outcome.map_err(|(flaw, source)| {
        let (value, number) = (&previous.value, previous.mod_revision);
        let flaw = format!(
            "{key:?} came with the previous value {value:?} of revision {number}, and {flaw}"
        );
        (Property::PrevKv, flaw, source)
    })
}
