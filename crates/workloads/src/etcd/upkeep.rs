//! What goes on beside the traffic: compaction, and the comparison of the members.

use std::time::Duration;

use elsewhen_check::etcd::wire::{Compaction, KeyValue, Range, end_of_prefix};
use rand::Rng;
use tokio::time::{sleep, timeout};

use super::client::Client;
use super::mix::Extra;
use super::rpc::Request;
use super::traffic::any_key;
use crate::WorkloadError;
use crate::common::{Endless, dice, final_reads};
use elsewhen_check::etcd::wire::Put;
use tokio::time::Instant;

const COMPARE_EVERY: Duration = Duration::from_secs(5);
/// A member that has just caught up takes about this long to tell its watches.
const WATCH_LAG: Duration = Duration::from_millis(150);

pub async fn compact(mut client: Client) -> Endless {
    let shared = client.shared.clone();
    // A compaction ends the watches that lag, which would always hide what else they might get.
    let compacts = dice().random_ratio(2, 3);
    loop {
        let period = shared.phase.get().compacts_every.filter(|_| compacts);
        sleep(period.unwrap_or(Duration::from_secs(1))).await;
        let revision = shared.compactable.get();
        if period.is_some() && revision > shared.compacted.get() {
            client.send(&Request::Compact(Compaction { revision })).await?;
            shared.compacted.set(revision);
        }
        if shared.has(Extra::Defragment) && dice().random_ratio(1, 8) {
            client.send(&Request::Defragment).await?;
        }
    }
}

/// Compares the members periodically, and as soon as one is back, before later writes can cover a
/// difference.
pub async fn keep_comparing(mut client: Client) -> Endless {
    loop {
        let _ = timeout(COMPARE_EVERY, client.shared.member_is_back.notified()).await;
        compare(&mut client).await?;
    }
}

/// Once faults are over, compares the members until all have answered, and then writes.
pub async fn read_at_end(mut client: Client) -> Endless {
    let shared = client.shared.clone();
    client.goes_first = true;
    shared.final_reads.wait_until_due().await;
    let end = Instant::now() + final_reads::PATIENCE;
    while !compare(&mut client).await? && Instant::now() < end {
        sleep(final_reads::RETRY_AFTER).await;
    }
    sleep(WATCH_LAG).await;
    shared.final_reads.finish().await;
    let put = Put { key: any_key(), value: client.process.unique().to_string(), lease: 0 };
    client.send(&Request::Put(put)).await?;
    std::future::pending().await
}

/// Each member reads the same revision from its own store. Says whether all were in good order.
pub async fn compare(client: &mut Client) -> Result<bool, WorkloadError> {
    let mut are_all_well = true;
    let (shared, mut first) = (client.shared.clone(), None::<(usize, Vec<KeyValue>)>);
    let revision = shared.revision.get().max(1);
    let all = Request::Range(Range {
        key: "/".into(),
        end: end_of_prefix("/"),
        revision,
        ..Range::default()
    });
    for member in 0..shared.members.len() {
        client.member = member;
        let answer = client.send(&all).await?;
        are_all_well &= !client.is_failing;
        let Some(answer) = answer else { continue };
        let ours: Vec<_> = answer.response.results.into_iter().flat_map(|it| it.kvs).collect();
        let Some((other, theirs)) = &first else {
            first = Some((member, ours));
            continue;
        };
        let only = |holder: usize, these: &[KeyValue], lacker: usize, those: &[KeyValue]| {
            let (kv, names) = (these.iter().find(|kv| !those.contains(kv))?, &shared.members);
            let KeyValue { key, value, mod_revision, .. } = kv;
            Some(format!(
                "at revision {revision}, {} has {key:?} = {value:?} from revision \
                 {mod_revision}, and {} does not",
                names[holder], names[lacker]
            ))
        };
        let difference =
            only(member, &ours, *other, theirs).or(only(*other, theirs, member, &ours));
        shared.report.borrow_mut().record_comparison(difference)?;
    }
    Ok(are_all_well)
}
