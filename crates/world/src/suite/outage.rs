//! Decides for how long the suites stay frozen, once a fault has struck.
//!
//! They wait until the servers are up and healthy, and then for the system to settle. Some work is
//! taken up again only after a lease or a timeout of an hour, so settling is long. A search first
//! tries a brief wait, and the long one only if a test fails.

use elsewhen_linux::NodeId;
use elsewhen_project::Role;
use serde::{Deserialize, Serialize};

use crate::status::Status;
use crate::supervisor::Container;

const SECOND: u64 = 1_000_000_000;
/// Proxies shun a server that has failed for 10 s.
const BRIEF_NS: u64 = 15 * SECOND;
const LONG_NS: std::ops::RangeInclusive<u64> = 120 * SECOND..=7_200 * SECOND;
/// A busy system settles for only so many instructions, about 10 s of a core.
const INSTRUCTIONS_MAX: u64 = 6_000_000_000;
/// Another property judges servers that take longer.
const RECOVERY_NS_MAX: u64 = 300 * SECOND;
/// A suite that sends nothing for this long after an outage waits for an answer that was lost.
const ANSWER_NS_MAX: u64 = 120 * SECOND;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub start_ns: u64,
    /// The service that was frozen.
    pub suite: String,
    /// When it had sent a request that was still under way.
    pub asked_ns: Option<u64>,
}

/// What is to be done now.
pub enum Wait {
    /// The health of these servers should be checked at once.
    ForServers(Vec<NodeId>),
    ToSettle,
    Over,
    /// The suites have been going again for long enough to have had any answer.
    AnswerIsLate,
}

#[derive(Default)]
pub struct Hiding {
    first: Option<Outage>,
    frozen: Vec<NodeId>,
    due_ns: Option<u64>,
    /// The time and the count of instructions at which the servers had recovered.
    settling: Option<(u64, u64)>,
    ended_ns: Option<u64>,
    /// The suites were let go although the servers had not recovered.
    is_spoilt: bool,
}

impl Hiding {
    pub fn first(&self) -> Option<&Outage> {
        self.first.as_ref()
    }

    pub fn ended_ns(&self) -> Option<u64> {
        self.ended_ns
    }

    /// Whether there was an outage, and it was hidden to its end.
    pub fn is_sound(&self) -> bool {
        self.first.is_some() && !self.is_spoilt
    }

    pub fn next_due(&self) -> Option<u64> {
        self.due_ns
    }

    /// Says whether the node must be frozen now, and is not yet.
    pub fn begin(&mut self, node: NodeId, outage: Outage) -> bool {
        (self.due_ns, self.settling, self.ended_ns) = (Some(outage.start_ns), None, None);
        self.first.get_or_insert(outage);
        let is_new = !self.frozen.contains(&node);
        self.frozen.extend(is_new.then_some(node));
        is_new
    }

    pub fn take_frozen(&mut self) -> Vec<NodeId> {
        std::mem::take(&mut self.frozen)
    }

    /// `is_lost` says that a failure has taken a server out for good.
    pub fn check(
        &mut self,
        status: Status,
        (now_ns, instructions): (u64, u64),
        (is_brief, is_lost): (bool, bool),
    ) -> Wait {
        if self.ended_ns.is_some() {
            self.due_ns = None;
            return Wait::AnswerIsLate;
        }
        let healed_ns = status.faults_end_ns();
        let is_ailing = |container: &Container| {
            let health = container.health();
            let is_unproven =
                health.has_passed() && health.passed_ns().is_none_or(|ns| ns < healed_ns);
            container.service().role() == Some(Role::Server)
                && !container.is_over()
                && (!container.is_running() || container.keeps_exiting(now_ns) || is_unproven)
        };
        let mut ailing =
            Vec::from_iter(status.containers().filter(|it| is_ailing(it.1)).map(|it| it.0));
        let (wait, delay_ns) = if is_lost {
            self.is_spoilt = true;
            (Wait::Over, ANSWER_NS_MAX)
        } else if status.has_active_fault() {
            (Wait::ForServers(Vec::new()), healed_ns.saturating_sub(now_ns).clamp(1, SECOND))
        } else if ailing.is_empty() {
            let (since_ns, since) = *self.settling.get_or_insert((now_ns, instructions));
            let is_costly = instructions - since > INSTRUCTIONS_MAX;
            match now_ns - since_ns {
                0 => (Wait::ToSettle, BRIEF_NS),
                _ if is_brief => (Wait::Over, ANSWER_NS_MAX),
                ns if ns >= *LONG_NS.end() || is_costly && ns >= *LONG_NS.start() => {
                    (Wait::Over, ANSWER_NS_MAX)
                }
                _ => (Wait::ToSettle, BRIEF_NS),
            }
        } else {
            let since_ns = self.settling.take().map_or(healed_ns, |_| now_ns);
            self.is_spoilt |= now_ns > since_ns + RECOVERY_NS_MAX;
            match self.is_spoilt {
                true => (Wait::Over, ANSWER_NS_MAX),
                false => {
                    ailing.retain(|&node| status.container(node).health().has_passed());
                    (Wait::ForServers(ailing), (now_ns.saturating_sub(since_ns) / 4).max(SECOND))
                }
            }
        };
        self.due_ns = Some(now_ns + delay_ns);
        self.ended_ns = matches!(wait, Wait::Over).then_some(now_ns);
        wait
    }
}
