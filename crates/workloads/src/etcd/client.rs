//! One sequential client, which records all that it sends.

use std::rc::Rc;

use elsewhen_check::etcd::wire::Response;
use tonic::Status;

use super::Shared;
use super::rpc::{self, Connection, Request, within};
use crate::WorkloadError;
use crate::common::history::{End, History, Process};

/// The number is odd so that a roaming client sometimes moves between a write and its read.
const REQUESTS_PER_VISIT: u64 = 7;

pub struct Client {
    pub shared: Rc<Shared>,
    pub process: Process,
    pub member: usize,
    pub roams: bool,
    /// The last request met a member that is in trouble.
    pub is_failing: bool,
    /// It makes the final reads, for which the others wait.
    pub goes_first: bool,
    connections: Vec<Option<Connection>>,
    requests: u64,
}

pub struct Answer {
    pub response: Response,
    pub raft_term: u64,
}

impl Client {
    pub fn new(shared: &Rc<Shared>, history: &History, member: usize, roams: bool) -> Self {
        let connections: Vec<_> = shared.members.iter().map(|_| None).collect();
        let (shared, process, member) =
            (shared.clone(), history.process(), member % connections.len());
        Self {
            shared,
            process,
            member,
            roams,
            is_failing: false,
            goes_first: false,
            connections,
            requests: 0,
        }
    }

    /// Returns `None` if there is no answer.
    pub async fn send(&mut self, request: &Request) -> Result<Option<Answer>, WorkloadError> {
        if !self.goes_first {
            self.shared.final_reads.give_way().await;
        }
        if self.roams && self.requests >= REQUESTS_PER_VISIT {
            (self.member, self.requests) = ((self.member + 1) % self.connections.len(), 0);
        }
        let outcome = self.exchange(request).await?;
        self.requests += if outcome.is_ok() { 1 } else { REQUESTS_PER_VISIT };
        self.is_failing = outcome.as_ref().is_err_and(|status| !is_about_request(status));
        if self.is_failing {
            self.shared.troubled.borrow_mut().insert(self.member);
        } else if self.shared.troubled.borrow_mut().remove(&self.member) {
            self.shared.member_is_back.notify_one();
        }
        let (member, report) =
            ((self.member, &self.shared.members[self.member]), &self.shared.report);
        match outcome {
            Ok((response, raft_term)) => {
                report.borrow_mut().record(member, Ok(raft_term))?;
                self.shared.revision.set(self.shared.revision.get().max(response.revision));
                Ok(Some(Answer { response, raft_term }))
            }
            Err(status) if is_about_request(&status) => Ok(None),
            Err(status) => {
                // After a partition, a new connection works long before TCP retries the old one.
                self.connections[self.member] = None;
                report.borrow_mut().record(member, Err(&status)).map(|()| None)
            }
        }
    }

    async fn exchange(
        &mut self,
        request: &Request,
    ) -> Result<Result<(Response, u64), Status>, WorkloadError> {
        let (patience, address) =
            (self.shared.phase.get().patience, &self.shared.members[self.member]);
        let connection = match &mut self.connections[self.member] {
            Some(connection) => connection,
            none => match within(patience, Connection::open(address, None)).await {
                Ok(connection) => none.insert(connection),
                Err(status) => return Ok(Err(status)),
            },
        };
        self.process.server = Some(address.to_string());
        self.process.invoke(request.name(), request)?;
        let outcome = within(patience, connection.send(request)).await;
        let end = match (&outcome, request) {
            (Ok((response, _)), _) => End::Done(response),
            (Err(_), Request::Range(_) | Request::Defragment) => End::Failed,
            (Err(_), _) => End::Unknown,
        };
        self.process.end(request.name(), end).map(|()| outcome)
    }
}

/// Whether the error only says that a revision or a lease is gone. The member itself is well.
fn is_about_request(status: &Status) -> bool {
    rpc::refusal(status).is_some() || status.code() == tonic::Code::NotFound
}
