//! Turns the outcomes of requests into properties and a few log lines.

use std::time::Duration;

use tonic::Status;

use super::loss::Verdict;
use crate::WorkloadError;
use crate::common::sdk::{Property, Sdk};

pub const NO_LOSS: Property = Property::Always("etcd loses no acknowledged write");
pub const AGREEMENT: Property = Property::Always("etcd's members hold the same data");
const WRITE_ACKNOWLEDGED: Property = Property::Sometimes("etcd acknowledges a write");
pub const REQUEST_FAILED: Property = Property::Sometimes("a request to etcd fails");
pub const TERM_ROSE: Property = Property::Sometimes("etcd holds an election");
pub const KEPT_OVER_ELECTION: Property =
    Property::Sometimes("a write to etcd is read back after an election");

#[derive(Clone, Copy, PartialEq)]
enum Health {
    NeverAnswered,
    Answering,
    Failing,
}

pub struct Report {
    sdk: Sdk,
    members: Vec<Health>,
    /// The term when setup ended. Failures and elections until then are no sign of faults.
    setup_term: Option<u64>,
    raft_term: u64,
    answered: u64,
    failed: u64,
    behind: u64,
    lost: u64,
}

impl Report {
    pub fn new(mut sdk: Sdk, members: usize, expect_faults: bool) -> Result<Self, WorkloadError> {
        sdk.declare(WRITE_ACKNOWLEDGED)?;
        if expect_faults {
            for property in [REQUEST_FAILED, TERM_ROSE, KEPT_OVER_ELECTION] {
                sdk.declare(property)?;
            }
        }
        Ok(Self {
            sdk,
            members: vec![Health::NeverAnswered; members],
            setup_term: None,
            raft_term: 0,
            answered: 0,
            failed: 0,
            behind: 0,
            lost: 0,
        })
    }

    /// Records a request's outcome: the raft term of its answer, or its error.
    pub fn record(
        &mut self,
        (member, name): (usize, &impl std::fmt::Display),
        answer: Result<u64, &Status>,
    ) -> Result<(), WorkloadError> {
        let health = &mut self.members[member];
        match answer {
            Ok(raft_term) => {
                self.answered += 1;
                if std::mem::replace(health, Health::Answering) == Health::Failing {
                    println!("{name} answers again");
                }
                self.record_term(raft_term)
            }
            Err(status) => {
                self.failed += 1;
                if *health == Health::Answering {
                    *health = Health::Failing;
                    println!("{name} failed a request: {}", status.message());
                }
                self.saw_fault(REQUEST_FAILED)
            }
        }
    }

    pub fn record_write(&mut self) -> Result<(), WorkloadError> {
        self.sdk.pass(WRITE_ACKNOWLEDGED)
    }

    pub fn record_comparison(&mut self, difference: Option<String>) -> Result<(), WorkloadError> {
        match difference {
            Some(what) => self.sdk.fail(AGREEMENT, &what),
            None => self.sdk.pass(AGREEMENT),
        }
    }

    /// All counts are totals since the start.
    pub fn log_progress(&self, elapsed: Duration) {
        let Self { answered, failed, behind, lost, .. } = self;
        let seconds = elapsed.as_secs_f64();
        println!(
            "progress seconds={seconds:.1} answered={answered} failed={failed} behind={behind} lost={lost}"
        );
    }

    fn record_term(&mut self, term: u64) -> Result<(), WorkloadError> {
        let rose = term > self.raft_term;
        self.raft_term = self.raft_term.max(term);
        if self.setup_term.is_none() && !self.members.contains(&Health::NeverAnswered) {
            self.setup_term = Some(self.raft_term);
            println!("every member has answered");
            self.sdk.setup_complete()?;
        } else if rose {
            println!("the raft term is {term}");
            self.saw_fault(TERM_ROSE)?;
        }
        Ok(())
    }

    /// Records a check of the ledger. The two raft terms are those of the write and of the request
    /// that checked it.
    pub fn record_check(
        &mut self,
        verdict: Verdict,
        (written_in, read_in): (u64, u64),
        member: &str,
        key: &str,
    ) -> Result<(), WorkloadError> {
        match verdict {
            Verdict::Kept => {
                if read_in > written_in && Some(read_in) > self.setup_term {
                    self.saw_fault(KEPT_OVER_ELECTION)?;
                }
                self.sdk.pass(NO_LOSS)
            }
            Verdict::Behind => {
                self.behind += 1;
                println!("{member} read {key} from before its last write; writing it to see why");
                Ok(())
            }
            Verdict::Lost(what) => {
                self.lost += 1;
                let what = format!("{member} has lost a write to {key}: {what}");
                println!("{what}");
                self.sdk.fail(NO_LOSS, &what)
            }
        }
    }

    #[track_caller]
    fn saw_fault(&mut self, property: Property) -> Result<(), WorkloadError> {
        if self.setup_term.is_some() { self.sdk.pass(property) } else { Ok(()) }
    }
}
