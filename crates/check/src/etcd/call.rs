//! A request with its answer, and the keys that it is about.

use std::ops::Bound;

use super::wire::{Compaction, Lease, NO_END, Range, Response, Step, StepResult, Txn};
use crate::Malformed;
use crate::history::Op;
use crate::verdict::brief;

#[derive(Hash)]
pub enum Request {
    /// A lone range, put or delete counts as a transaction of one step.
    Txn(Txn),
    Grant(i64),
    Revoke(i64),
    Compact(i64),
    Defragment,
}

#[derive(Hash)]
pub struct Call {
    pub request: Request,
    pub response: Option<Response>,
    /// The call's id in the history. An unanswered call has none, so that equal ones hash alike and
    /// the search tries only one of them.
    pub id: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub key: &'a str,
    pub end: &'a str,
}

impl<'a> Keys<'a> {
    pub fn one(key: &'a str) -> Self {
        Self { key, end: "" }
    }

    pub fn of(range: &'a Range) -> Self {
        Self { key: &range.key, end: &range.end }
    }

    pub fn bounds(self) -> (Bound<&'a str>, Bound<&'a str>) {
        let end = match self.end {
            "" => Bound::Included(self.key),
            NO_END => Bound::Unbounded,
            end => Bound::Excluded(end.max(self.key)),
        };
        (Bound::Included(self.key), end)
    }

    pub fn has(self, key: &str) -> bool {
        match self.end {
            "" => key == self.key,
            end => key >= self.key && (end == NO_END || key < end),
        }
    }

    pub fn has_all(self, other: Self) -> bool {
        let ends_within = other.end.is_empty()
            || self.end == NO_END
            || other.end != NO_END && other.end <= self.end;
        self.has(other.key) && ends_within
    }

    pub fn show(self) -> String {
        match self.end {
            "" => brief(format!("{:?}", self.key)),
            NO_END => brief(format!("the keys from {:?}", self.key)),
            end => brief(format!("the keys from {:?} to {end:?}", self.key)),
        }
    }
}

impl Call {
    pub fn parse(op: Op) -> Result<Self, Malformed> {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Delete {
            key: String,
        }
        let lone = |step| Request::Txn(Txn { then: vec![step], ..Txn::default() });
        let request = match op.f() {
            "range" => lone(Step::Range(op.input()?)),
            "put" => lone(Step::Put(op.input()?)),
            "delete" => lone(Step::Delete { key: op.input::<Delete>()?.key }),
            "txn" => Request::Txn(op.input()?),
            "grant" => Request::Grant(op.input::<Lease>()?.lease),
            "revoke" => Request::Revoke(op.input::<Lease>()?.lease),
            "compact" => Request::Compact(op.input::<Compaction>()?.revision),
            "defragment" => Request::Defragment,
            _ => {
                let known = "range, put, delete, txn, grant, revoke, compact and defragment";
                return Err(op.unexpected(known));
            }
        };
        let response: Option<Response> = op.is_done().then(|| op.output()).transpose()?;
        let call = Self { request, id: response.is_some().then_some(op.id), response };
        match call.revision() {
            Some(..=0) => Err(op.malformed("its answer has no `revision`".into())),
            _ => Ok(call),
        }
    }

    /// The store's revision after the call, if the answer gives it.
    pub fn revision(&self) -> Option<i64> {
        let tells = !matches!(self.request, Request::Compact(_) | Request::Defragment);
        self.response.as_ref().filter(|_| tells).map(|response| response.revision)
    }

    /// The steps that ran. If there is no answer, these are all the steps that may have run.
    pub fn steps(&self) -> impl Iterator<Item = &Step> + Clone {
        let took_else = self.response.as_ref().map(|response| response.took_else);
        let branches: [&[Step]; 2] = match (&self.request, took_else) {
            (Request::Txn(txn), None) => [&txn.then, &txn.otherwise],
            (Request::Txn(txn), Some(false)) => [&txn.then, &[]],
            (Request::Txn(txn), Some(true)) => [&txn.otherwise, &[]],
            _ => [&[], &[]],
        };
        branches.into_iter().flatten()
    }

    /// Pairs the steps of an answered call with their results. The history may leave out a put's
    /// result, which is empty.
    pub fn results(&self) -> impl Iterator<Item = (&Step, &StepResult)> + Clone {
        static EMPTY: StepResult = StepResult { kvs: Vec::new(), count: 0, deleted: 0 };
        let results = self.response.iter().flat_map(|response| &response.results);
        self.steps().zip(results.chain(std::iter::repeat(&EMPTY)))
    }

    /// Whether an answered call put or deleted a key.
    pub fn changes_keys(&self) -> bool {
        self.results().any(|(step, result)| matches!(step, Step::Put(_)) || result.deleted > 0)
    }

    /// Describes the call for a witness, as in `put "a" = "1", with the store at revision 5`.
    pub fn describe(&self) -> String {
        let description = match &self.request {
            Request::Txn(_) if self.response.is_none() => "sent a write with no answer".into(),
            Request::Txn(_) if self.steps().count() == 0 => "tested some conditions".into(),
            Request::Txn(_) => self.results().map(describe_step).collect::<Vec<_>>().join(" and "),
            Request::Grant(lease) => format!("was granted lease {lease}"),
            Request::Revoke(lease) => format!("revoked lease {lease}"),
            Request::Compact(revision) => match self.response.as_ref().and_then(|it| it.refused) {
                Some(why) => format!("could not compact revision {revision} ({why:?})"),
                None => format!("compacted revision {revision}"),
            },
            Request::Defragment => "defragmented".into(),
        };
        let branch = match &self.response {
            Some(Response { took_else: true, .. }) => "failed a condition and ",
            _ => "",
        };
        let revision = self.revision().map(|it| format!(", with the store at revision {it}"));
        format!("{branch}{}{}", brief(description), revision.unwrap_or_default())
    }
}

fn describe_step((step, result): (&Step, &StepResult)) -> String {
    match step {
        Step::Put(put) => format!("put {:?} = {:?}", put.key, put.value),
        Step::Delete { key } if result.deleted > 0 => format!("deleted {key:?}"),
        Step::Delete { key } => format!("found no {key:?} to delete"),
        Step::Range(range) => {
            let kvs = result.kvs.iter().map(|kv| {
                let version = kv.known_version().map(|it| format!(", version {it}"));
                let version = version.unwrap_or_default();
                format!("{:?} = {:?} (revision {}{version})", kv.key, kv.value, kv.mod_revision)
            });
            let found = Some(kvs.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty());
            let found = found.unwrap_or_else(|| format!("nothing for {}", Keys::of(range).show()));
            match range.revision {
                0 => format!("read {found}"),
                revision => format!("read {found} as of revision {revision}"),
            }
        }
    }
}
