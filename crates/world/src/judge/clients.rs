//! Checks by the history that clients are served again once faults have healed.

use elsewhen_check::Latest;
use elsewhen_linux::NodeId;

use super::recovery::full_wait;
use crate::evidence::Evidence;
use crate::nodes::Nodes;
use crate::properties::built_in;
use crate::properties::identity::Identity;
use crate::status::Status;

const SECOND: u64 = 1_000_000_000;
/// Clients that have not tried to write for this long have finished, or only read now.
const TRYING_NS: u64 = 60 * SECOND;
/// An episode waits this long for clients to see what its faults have left.
const LOOKING_NS: u64 = 10 * SECOND;

/// Whether clients that were served before the faults have tried in vain to write ever since.
fn are_refused(evidence: &Evidence, status: Status, now_ns: u64) -> bool {
    let healed_ns = status.faults_end_ns();
    let is_refused = |Latest { write_ns, unserved_write_ns, .. }| {
        write_ns.is_some_and(|ns| ns < healed_ns)
            && unserved_write_ns.is_some_and(|ns| ns >= healed_ns && now_ns < ns + TRYING_NS)
    };
    // Lost data or a server that stays down may leave no quorum, through no bug.
    let is_excused = |(node, container): (NodeId, &crate::supervisor::Container)| {
        status.is_damaged(node) || container.has_failed()
    };
    evidence.histories().latest().any(is_refused) && !status.containers().any(is_excused)
}

/// Whether more time may show that clients are served, or what they then read.
pub fn awaits_clients(evidence: &Evidence, status: Status, now_ns: u64) -> bool {
    let over_ns = status.faults_end_ns().max(status.phases().planned_end_ns());
    let has_yet_to_look =
        |it: Latest| [it.read_ns, it.write_ns].into_iter().flatten().any(|ns| ns < over_ns);
    let is_looking = status.phases().has_ended_early() && now_ns < over_ns + LOOKING_NS;
    !status.has_active_fault()
        && (is_looking && evidence.histories().latest().any(has_yet_to_look)
            || are_refused(evidence, status, now_ns))
}

pub fn judge(nodes: &mut Nodes, status: Status, evidence: &mut Evidence) {
    let healed_ns = Some(status.faults_end_ns());
    if evidence.histories().latest().any(|it| it.write_ns >= healed_ns)
        && !are_refused(evidence, status, nodes.now_ns())
    {
        evidence.hold_built_in(nodes, built_in::SERVICE);
    } else if let Some(waited) =
        full_wait(nodes, status).filter(|_| are_refused(evidence, status, nodes.now_ns()))
    {
        let description = format!("clients still try to write, and no write succeeds {waited}");
        evidence.fail(
            nodes,
            evidence.last_writer(),
            built_in::SERVICE,
            description,
            Identity::new("no write succeeds"),
        );
    }
}
