//! A client's ledger writes one of its own keys, reads it back, and moves to the next. No other
//! client writes those keys, so it can find a lost write without a history checker.

use elsewhen_check::etcd::wire::{Put, Range, Step, Txn};

use super::client::{Answer, Client};
use super::loss::{Acknowledged, Reading, Verdict};
use super::rpc::Request;
use crate::WorkloadError;

/// Keys are reused in a ring, so each write also checks a much older one.
const KEYS: usize = 8;

pub struct Ledger {
    id: u64,
    acknowledged: [Option<Acknowledged>; KEYS],
    slot: usize,
    reads_next: bool,
}

impl Ledger {
    pub fn new(client: &Client) -> Self {
        let id = client.process.unique();
        Self { id, acknowledged: Default::default(), slot: 0, reads_next: false }
    }

    /// Sends the next request, and returns whether it was answered.
    pub async fn step(&mut self, client: &mut Client) -> Result<bool, WorkloadError> {
        let (key, value) =
            (format!("/ledger/{}/{}", self.id, self.slot), client.process.unique().to_string());
        let range = Range { key: key.clone(), ..Range::default() };
        // A read follows a failed write too, before more writes with unknown results can hide a
        // loss.
        let is_read = std::mem::replace(&mut self.reads_next, true);
        let request = if is_read {
            Request::Range(range)
        } else {
            let put = Put { key: key.clone(), value: value.clone(), lease: 0 };
            Request::Txn(Txn { then: vec![Step::Range(range), Step::Put(put)], ..Txn::default() })
        };
        let Some(Answer { response, raft_term }) = client.send(&request).await? else {
            return Ok(false);
        };
        let found = response.results.into_iter().flat_map(|result| result.kvs).next();
        let reading = Reading { revision: response.revision, raft_term, found };
        let (slot, mut report) =
            (&mut self.acknowledged[self.slot], client.shared.report.borrow_mut());
        let check = slot.as_ref().map(|write| {
            let verdict = if is_read { write.judge_read(&reading) } else { write.judge(&reading) };
            (verdict, (write.raft_term, raft_term))
        });
        if !is_read {
            *slot = Some(Acknowledged::new(value, &reading));
            report.record_write()?;
        } else if !matches!(check, Some((Verdict::Behind, _))) {
            // After a read that is behind, the ledger stays on the key. Its next write shows
            // whether the read was stale or the data is lost.
            self.slot = (self.slot + 1) % KEYS;
        }
        self.reads_next = !is_read;
        if let Some((verdict, terms)) = check {
            let member = client.shared.members[client.member].to_string();
            report.record_check(verdict, terms, &member, &key)?;
        }
        Ok(true)
    }
}
