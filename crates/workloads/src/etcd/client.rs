//! One sequential client: it writes a key, reads it back, and takes the next key.

use std::sync::Arc;

use tonic::Status;

use super::checker::{Acknowledged, Verdict};
use super::grpc::Member;

/// Keys are reused in a ring, so each write also checks a much older one.
const KEYS: usize = 8;
/// Odd, so that some writes are read back from another member.
const REQUESTS_PER_VISIT: u64 = 7;

pub struct Client {
    members: Arc<[Member]>,
    member: usize,
    prefix: String,
    acknowledged: [Option<Acknowledged>; KEYS],
    slot: usize,
    read_next: bool,
    requests: u64,
}

/// What came of one request.
pub struct Outcome {
    pub member: usize,
    pub member_name: String,
    pub key: String,
    pub answer: Result<Answer, Status>,
}

pub struct Answer {
    pub wrote: bool,
    pub raft_term: u64,
    /// Absent until the key has an acknowledged write.
    pub check: Option<Check>,
}

pub struct Check {
    pub verdict: Verdict,
    pub written_in_term: u64,
}

impl Client {
    /// Clients with consecutive numbers start on different members.
    pub fn new(prefix: String, members: Arc<[Member]>, number: usize) -> Self {
        Self {
            member: number % members.len(),
            members,
            prefix,
            acknowledged: Default::default(),
            slot: 0,
            read_next: false,
            requests: 0,
        }
    }

    pub async fn request(&mut self) -> Outcome {
        self.requests += 1;
        let key = format!("{}/{}", self.prefix, self.slot);
        let member = self.member;
        let answer = if self.read_next { self.read(&key).await } else { self.write(&key).await };
        if answer.is_err() || self.requests.is_multiple_of(REQUESTS_PER_VISIT) {
            self.member = (member + 1) % self.members.len();
        }
        Outcome { member, member_name: self.members[member].name().to_owned(), key, answer }
    }

    async fn write(&mut self, key: &str) -> Result<Answer, Status> {
        let value = self.requests.to_string().into_bytes();
        let result = self.members[self.member].put(key, &value).await;
        // Read after a failure too, before more writes of unknown fate can cover a loss.
        self.read_next = true;
        let response = result?;
        let earlier = self.acknowledged[self.slot].replace(Acknowledged::new(value, &response));
        let check = earlier.map(|write| Check {
            verdict: write.judge(&response),
            written_in_term: write.raft_term,
        });
        Ok(Answer { wrote: true, raft_term: response.header.raft_term, check })
    }

    async fn read(&mut self, key: &str) -> Result<Answer, Status> {
        let response = self.members[self.member].get(key).await?;
        let check = self.acknowledged[self.slot].as_ref().map(|write| Check {
            verdict: write.judge_read(&response),
            written_in_term: write.raft_term,
        });
        self.read_next = false;
        // After a read that is behind, write the same key: that settles it.
        if !matches!(check, Some(Check { verdict: Verdict::Behind, .. })) {
            self.slot = (self.slot + 1) % KEYS;
        }
        Ok(Answer { wrote: false, raft_term: response.header.raft_term, check })
    }
}
