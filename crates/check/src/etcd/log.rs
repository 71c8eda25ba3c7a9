//! What is known of each revision, from answers and from watches. Nothing in it is a guess.

use std::cell::Cell;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::call::{Call, Keys, Request};
use super::wire::{Event, Step, Watch};
use crate::verdict::brief;

/// What one revision did to one key.
#[derive(Clone)]
pub struct Change {
    /// The new value, or `None` for a delete.
    pub value: Option<String>,
    /// The operation that reported the change.
    pub source: u32,
    /// Only watches have reported the change, so an answer may still overrule it.
    pub is_from_watch: bool,
    version: Cell<Option<i64>>,
}

#[derive(Default)]
pub struct Revision {
    pub changes: BTreeMap<String, Change>,
    /// The answered write that made this revision. If there is one, `changes` is complete.
    pub owner: Option<u32>,
    /// The key and the end of each watch that had an event here. Every change in those ranges is
    /// known.
    watched: Vec<(String, String)>,
}

/// Two operations that disagree about a revision.
pub struct Clash {
    pub revision: i64,
    pub other: u32,
    pub involves_watch: bool,
}

#[derive(Default)]
struct Origin {
    /// How many requests put this value at this key.
    puts: u32,
    /// The revision at which the value was seen, and whether only a watch has reported it.
    seen_at: Option<(i64, bool)>,
}

pub struct Log {
    pub revisions: BTreeMap<i64, Revision>,
    by_key: BTreeMap<String, Vec<i64>>,
    origins: FxHashMap<(String, String), Origin>,
    /// The ranges of revisions that have no owner, as a map from the first to the last.
    unowned: BTreeMap<i64, i64>,
    /// A lease is live if it has been granted and nobody has asked to revoke it.
    live_leases: FxHashMap<i64, bool>,
    /// The leases that may already have been gone when a put with them was answered.
    pub doubted_leases: FxHashSet<i64>,
}

impl Default for Log {
    fn default() -> Self {
        let (revisions, by_key, origins, live_leases, doubted_leases) = Default::default();
        Self {
            revisions,
            by_key,
            origins,
            unowned: [(2, i64::MAX)].into(),
            live_leases,
            doubted_leases,
        }
    }
}

impl Change {
    fn new(value: Option<String>, source: u32, is_from_watch: bool) -> Self {
        Self { value, source, is_from_watch, version: Cell::new(None) }
    }

    pub fn describe(&self, key: &str) -> String {
        brief(match &self.value {
            Some(value) => format!("put {key:?} = {value:?}"),
            None => format!("deleted {key:?}"),
        })
    }
}

impl Log {
    /// Notes what a call may do. It ignores the answer, which the checker learns only at the call's
    /// return.
    pub fn expect(&mut self, call: &Call) {
        let steps = match &call.request {
            Request::Txn(txn) => txn.then.iter().chain(&txn.otherwise),
            Request::Revoke(lease) => {
                self.live_leases.insert(*lease, false);
                return;
            }
            _ => return,
        };
        for step in steps {
            if let Step::Put(put) = step {
                self.origins.entry((put.key.clone(), put.value.clone())).or_default().puts += 1;
            }
        }
    }

    pub fn was_put(&self, key: &str, value: &str) -> bool {
        self.origins.get(&(key.into(), value.into())).is_some_and(|origin| origin.puts > 0)
    }

    /// The revision at which the only put of this value was seen.
    pub fn revision_of(&self, key: &str, value: &str, trusts_watches: bool) -> Option<i64> {
        let origin = self.origins.get(&(key.into(), value.into())).filter(|it| it.puts == 1)?;
        origin.seen_at.filter(|&(_, is_from_watch)| trusts_watches || !is_from_watch).map(|it| it.0)
    }

    /// What an answered call surely changed. A put does nothing if its lease is gone.
    pub fn sure_changes(&self, call: &Call) -> BTreeMap<String, Option<String>> {
        let mut changes = BTreeMap::new();
        for (step, result) in call.results() {
            match step {
                Step::Put(put)
                    if put.lease != 0 && self.live_leases.get(&put.lease) != Some(&true) =>
                {
                    return BTreeMap::new();
                }
                Step::Put(put) => changes.insert(put.key.clone(), Some(put.value.clone())),
                Step::Delete { key } if result.deleted > 0 => changes.insert(key.clone(), None),
                _ => None,
            };
        }
        changes
    }

    pub fn learn_answer(&mut self, call: &Call) -> Result<(), Clash> {
        let (Some(id), Some(number)) = (call.id, call.revision()) else { return Ok(()) };
        if let Request::Grant(lease) = call.request {
            self.live_leases.entry(lease).or_insert(true);
        }
        let (changes, mut outcome) = (self.sure_changes(call), Ok(()));
        for (step, result) in call.results() {
            if let Step::Put(put) = step
                && changes.is_empty()
            {
                self.doubted_leases.insert(put.lease);
            }
            let is_current = matches!(step, Step::Range(it) if it.revision == 0 && !it.keys_only);
            // A transaction may read what it goes on to overwrite.
            for kv in result.kvs.iter().filter(|kv| is_current && kv.mod_revision < number) {
                let change = Change::new(Some(kv.value.clone()), id, false);
                outcome = worst(outcome, self.learn(kv.mod_revision, &kv.key, change));
            }
        }
        if changes.is_empty() {
            return outcome;
        }
        let revision = self.revisions.entry(number).or_default();
        if let Some(other) = revision.owner {
            return Err(Clash { revision: number, other, involves_watch: false });
        }
        for (_, extra) in revision.changes.extract_if(.., |key, _| !changes.contains_key(key)) {
            outcome = worst(outcome, Err(extra.clash(number)));
        }
        for (key, value) in changes {
            outcome = worst(outcome, self.learn(number, &key, Change::new(value, id, false)));
        }
        self.own(number, id);
        outcome
    }

    pub fn learn_event(&mut self, event: &Event, watch: &Watch, source: u32) -> Result<(), Clash> {
        self.learn(event.revision, &event.key, Change::new(event.value.clone(), source, true))?;
        let revision = self.revisions.entry(event.revision).or_default();
        let keys = (watch.key.clone(), watch.end.clone());
        if revision.owner.is_none() && !revision.watched.contains(&keys) {
            revision.watched.push(keys);
        }
        Ok(())
    }

    /// Records one change. Where an answer and a watch disagree, the answer is kept.
    fn learn(&mut self, number: i64, key: &str, change: Change) -> Result<(), Clash> {
        let revision = self.revisions.entry(number).or_default();
        let known = revision.changes.get(key);
        let outcome = match (known, revision.owner) {
            (Some(known), _) if known.value != change.value => Err(known.clash(number)),
            (None, Some(other)) => {
                return Err(Clash { revision: number, other, involves_watch: false });
            }
            _ => Ok(()),
        };
        if known.is_some_and(|known| change.is_from_watch || !known.is_from_watch) {
            return outcome;
        }
        if let Some(value) = &change.value {
            let origin = self.origins.entry((key.into(), value.clone())).or_default();
            if origin
                .seen_at
                .is_none_or(|(_, is_from_watch)| is_from_watch && !change.is_from_watch)
            {
                origin.seen_at = Some((number, change.is_from_watch));
            }
        }
        revision.changes.insert(key.into(), change);
        let numbers = self.by_key.entry(key.into()).or_default();
        if let Err(place) = numbers.binary_search(&number) {
            numbers.insert(place, number);
        }
        outcome
    }

    fn own(&mut self, number: i64, id: u32) {
        self.revisions.entry(number).or_default().owner = Some(id);
        let run = self.unowned.range(..=number).next_back().map(|(&first, &last)| (first, last));
        if let Some((first, last)) = run.filter(|&(_, last)| last >= number) {
            self.unowned.remove(&first);
            self.unowned.extend((first < number).then_some((first, number - 1)));
            self.unowned.extend((number < last).then(|| (number + 1, last)));
        }
    }

    pub fn change(&self, key: &str, number: i64) -> Option<&Change> {
        self.revisions.get(&number)?.changes.get(key)
    }

    pub fn known_keys<'a>(&'a self, keys: Keys) -> impl Iterator<Item = &'a str> {
        self.by_key.range::<str, _>(keys.bounds()).map(|(key, _)| key.as_str())
    }

    /// The last known change of a key at `number` or before.
    pub fn last_change(&self, key: &str, number: i64) -> Option<(i64, &Change)> {
        let numbers = self.by_key.get(key)?;
        let earlier = numbers[..numbers.partition_point(|&it| it <= number)].iter();
        earlier.rev().find_map(|&it| Some((it, self.change(key, it)?)))
    }

    /// The last revision after `after` and up to `until` that may have changed `keys` without the
    /// log knowing.
    pub fn last_unexplained(&self, keys: Keys, after: i64, until: i64) -> Option<i64> {
        let runs = self.unowned.range(..=until).rev();
        let numbers = runs.flat_map(|(&first, &last)| (first..=last.min(until)).rev());
        numbers.take_while(|&number| number > after).find(|number| {
            let mut watches = self.revisions.get(number).into_iter().flat_map(|it| &it.watched);
            !watches.any(|(key, end)| Keys { key, end }.has_all(keys))
        })
    }

    /// The last change of a key as of `number`. The outer `None` means that the log cannot be sure,
    /// and the inner one that the key had never changed.
    pub fn sure_change(&self, key: &str, number: i64) -> Option<Option<(i64, &Change)>> {
        let last = self.last_change(key, number);
        let after = last.map_or(0, |(revision, _)| revision);
        self.last_unexplained(Keys::one(key), after, number).is_none().then_some(last)
    }

    /// The version that the put at `number` gave its key, if that is sure.
    pub fn version(&self, key: &str, number: i64) -> Option<i64> {
        let (mut puts, mut at) = (1, number);
        let version = loop {
            match self.sure_change(key, at.saturating_sub(1))? {
                Some((earlier, Change { value: Some(_), version, .. })) => match version.get() {
                    Some(version) => break version + puts,
                    None => (puts, at) = (puts + 1, earlier),
                },
                _ => break puts,
            }
        };
        self.change(key, number)?.version.set(Some(version));
        Some(version)
    }
}

impl Change {
    fn clash(&self, revision: i64) -> Clash {
        Clash { revision, other: self.source, involves_watch: self.is_from_watch }
    }
}

/// Answers that contradict each other matter more than a watch that contradicts them.
fn worst(first: Result<(), Clash>, second: Result<(), Clash>) -> Result<(), Clash> {
    match &first {
        Err(clash) if !clash.involves_watch || second.is_ok() => first,
        _ => second,
    }
}
