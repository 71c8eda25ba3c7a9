//! etcd with one client, as a model for the search.
//!
//! Unanswered writes could fill a gap between revisions in a vast number of ways. The log tells
//! which ways are worth trying.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rpds::{RedBlackTreeMap, RedBlackTreeSet};

use super::call::{Call, Keys, Request};
use super::log::Log;
use super::wire::{Condition, Range, Refusal, Step, StepResult, Txn};
use crate::linear::{Model, fingerprint};

/// The token that compactions give; see [`Model::gives`]. A grant gives its lease, which is never
/// 0.
const COMPACTED: u64 = 0;

#[derive(Default)]
pub struct Store {
    pub log: Log,
    pub ignores_watches: bool,
}

#[derive(Hash)]
struct Held {
    value: String,
    mod_revision: i64,
    version: i64,
    lease: i64,
}

#[derive(Clone)]
pub struct State {
    pub revision: i64,
    compacted: i64,
    keys: RedBlackTreeMap<Rc<str>, Held>,
    leases: RedBlackTreeSet<i64>,
    /// A fingerprint of the keys and leases.
    contents: u128,
}

/// Each key that a call changes, with its new value.
type Changes<'a> = Vec<(Rc<str>, Option<&'a str>)>;

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.revision, self.compacted, self.contents).hash(hasher);
    }
}

impl State {
    fn set(&mut self, key: &Rc<str>, held: Option<Held>) {
        for held in self.keys.get(key).into_iter().chain(&held) {
            self.contents ^= fingerprint(&(key, held));
        }
        match held {
            Some(held) => self.keys.insert_mut(key.clone(), held),
            None => _ = self.keys.remove_mut(key),
        }
    }

    fn set_lease(&mut self, lease: i64, is_granted: bool) {
        if self.leases.contains(&lease) != is_granted {
            self.contents ^= fingerprint(&lease);
            if !self.leases.remove_mut(&lease) {
                self.leases.insert_mut(lease);
            }
        }
    }

    fn meets(&self, Condition { key, mod_revision, version }: &Condition) -> bool {
        let held = self.keys.get(key.as_str());
        match version {
            1.. => held.is_some_and(|held| held.version == *version),
            _ => held.map_or(0, |held| held.mod_revision) == *mod_revision,
        }
    }

    /// Whether a read could have had this result. The state keeps no older revisions, so
    /// `old_reads` judges what those held.
    fn allows(&self, range: &Range, result: Option<&StepResult>) -> bool {
        if range.revision != 0 {
            return (self.compacted..=self.revision).contains(&range.revision);
        }
        let Some(StepResult { kvs, count, .. }) = result else { return true };
        let found = || self.keys.range::<str, _>(Keys::of(range).bounds());
        let shown = if range.limit == 0 { *count } else { range.limit.min(*count) };
        found().count() as u64 == *count
            && kvs.len() as u64 == shown
            && found().zip(kvs).all(|((key, held), kv)| {
                (&**key, held.mod_revision) == (&kv.key, kv.mod_revision)
                    && kv.may_have_version(held.version)
                    && (range.keys_only || held.value == kv.value)
            })
    }

    fn run<'a>(&mut self, txn: &'a Txn, call: &Call) -> Option<Changes<'a>> {
        let took_else = !txn.conditions.iter().all(|condition| self.meets(condition));
        if call.response.as_ref().is_some_and(|response| response.took_else != took_else) {
            return None;
        }
        let mut results = call.results().map(|(_, result)| result).filter(|_| call.id.is_some());
        let mut changes = Changes::new();
        for step in if took_else { &txn.otherwise } else { &txn.then } {
            let result = results.next();
            let (key, value, lease) = match step {
                Step::Range(range) if self.allows(range, result) => continue,
                Step::Range(_) => return None,
                Step::Put(put) if put.lease != 0 && !self.leases.contains(&put.lease) => continue,
                Step::Put(put) => (put.key.as_str(), Some(put.value.as_str()), put.lease),
                Step::Delete { key } => match (self.keys.contains_key(key.as_str()), result) {
                    (is_there, Some(result)) if result.deleted != u64::from(is_there) => {
                        return None;
                    }
                    (false, _) => continue,
                    (true, _) => (key.as_str(), None, 0),
                },
            };
            let (key, mod_revision) = (Rc::from(key), self.revision + 1);
            let version = self.keys.get(&key).map_or(1, |held| held.version + 1);
            self.set(&key, value.map(|it| Held { value: it.into(), mod_revision, version, lease }));
            changes.retain(|(earlier, _)| *earlier != key);
            changes.push((key, value));
        }
        Some(changes)
    }

    fn revoke(&mut self, lease: i64) -> Changes<'static> {
        let attached = self.keys.iter().filter(|(_, held)| held.lease == lease && lease != 0);
        let changes: Changes = attached.map(|(key, _)| (key.clone(), None)).collect();
        changes.iter().for_each(|(key, _)| self.set(key, None));
        self.set_lease(lease, false);
        changes
    }

    fn compact(&mut self, revision: i64, call: &Call) -> Option<()> {
        let refusal = match revision {
            _ if revision <= self.compacted => Some(Refusal::Compacted),
            _ if revision > self.revision => Some(Refusal::Future),
            _ => None,
        };
        if refusal.is_none() {
            self.compacted = revision;
        }
        (refusal == call.response.as_ref().and_then(|response| response.refused)).then_some(())
    }
}

impl Store {
    /// Whether the log lets an unanswered call make this revision.
    fn may_make(&self, number: i64, changes: &Changes) -> bool {
        let known = self.log.revisions.get(&number).into_iter().flat_map(|it| &it.changes);
        let mut known = known.filter(|(_, change)| !(change.is_from_watch && self.ignores_watches));
        let is_elsewhere = |(key, value): &(Rc<str>, Option<&str>)| {
            let seen_at = value.and_then(|it| self.log.revision_of(key, it, !self.ignores_watches));
            seen_at.is_some_and(|revision| revision != number)
        };
        known
            .all(|(key, it)| changes.iter().any(|(k, v)| **k == **key && *v == it.value.as_deref()))
            && !changes.iter().any(is_elsewhere)
    }
}

impl Model for Store {
    type State = State;
    type Op = Call;

    fn initial(&self) -> State {
        let (keys, leases) = Default::default();
        State { revision: 1, compacted: -1, keys, leases, contents: 0 }
    }

    fn step(&self, state: &State, call: &Call) -> Option<State> {
        let next = state.revision + 1;
        let is_next_owned = || self.log.revisions.get(&next).is_some_and(|it| it.owner.is_some());
        let is_hopeless = match call.revision() {
            Some(revision) => revision != state.revision && revision != next,
            None => matches!(call.request, Request::Txn(_)) && is_next_owned(),
        };
        if is_hopeless {
            return None;
        }
        let (mut state, mut changes) = (state.clone(), Changes::new());
        match &call.request {
            Request::Txn(txn) => changes = state.run(txn, call)?,
            Request::Grant(lease) => state.set_lease(*lease, true),
            Request::Revoke(lease) => changes = state.revoke(*lease),
            Request::Compact(revision) => state.compact(*revision, call)?,
            Request::Defragment => {}
        }
        state.revision += i64::from(!changes.is_empty());
        let is_allowed = match (call.revision(), &call.request) {
            (Some(revision), _) => revision == state.revision,
            (None, Request::Revoke(lease)) if changes.is_empty() => {
                self.log.doubted_leases.contains(lease)
            }
            // An unanswered call that changes no key looks the same as one that never ran, so the
            // search need not try it.
            (None, Request::Txn(_) | Request::Revoke(_)) => {
                !changes.is_empty() && !is_next_owned() && self.may_make(next, &changes)
            }
            (None, _) => true,
        };
        is_allowed.then_some(state)
    }

    fn is_read(&self, call: &Call) -> bool {
        match (&call.request, &call.response) {
            (Request::Txn(_), None) => call.steps().all(|step| matches!(step, Step::Range(_))),
            (Request::Txn(_), Some(_)) => !call.changes_keys(),
            (Request::Compact(_), Some(response)) => response.refused.is_some(),
            (request, _) => matches!(request, Request::Defragment),
        }
    }

    fn gives(&self, call: &Call) -> Option<u64> {
        match call.request {
            Request::Compact(_) => Some(COMPACTED),
            Request::Grant(lease) => Some(lease as u64),
            _ => None,
        }
    }

    fn needs(&self, call: &Call) -> impl Iterator<Item = u64> {
        let leases = call.steps().filter_map(|step| match step {
            Step::Put(put) if put.lease != 0 => Some(put.lease as u64),
            _ => None,
        });
        let refusal = call.response.as_ref().and_then(|response| response.refused);
        leases.chain((refusal == Some(Refusal::Compacted)).then_some(COMPACTED))
    }

    fn rules_out(&self, state: &State, call: &Call) -> bool {
        let is_past = call.revision().is_some_and(|revision| revision < state.revision);
        match (&call.request, call.response.as_ref().and_then(|response| response.refused)) {
            (&Request::Compact(revision), None) => revision <= state.compacted,
            (&Request::Compact(revision), Some(Refusal::Future)) => revision <= state.revision,
            _ => is_past,
        }
    }
}
