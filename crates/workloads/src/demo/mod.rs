//! A list of orders, replicated on three nodes, with one bug. Start at `store.rs`.

pub mod client;
mod protocol;
mod replica;
pub mod store;
#[cfg(test)]
mod tests;

/// The property that the demo's bug breaks.
pub const DEMO_PROPERTY: &str = "no confirmed order is lost";

/// The demo's bug, for someone who has not read its source.
pub const DEMO_EXPLANATION: &str = "The store keeps a list of orders on three nodes. The leader \
    sends each order to both other nodes, and confirms it once one of them has it. When the \
    leader stops answering, another node wins a vote and carries on from its own list. That list \
    is nearly always complete, so ordinary failover tests pass. But if the node was down or cut \
    off just before it takes over, it has missed confirmed orders, and it overwrites the copies \
    that had them. The fix is to carry on from the newest list among the voters.";

/// The demo's compose file, with the bug or with its fix.
pub fn demo_compose(mended: bool) -> String {
    let fix = if mended { ", --mended" } else { "" };
    format!(
        r#"services:
  store1:
    image: host
    command: [elsewhen, workload, demo-store, --peers, "store2:7000,store3:7000"{fix}]
  store2:
    image: host
    command: [elsewhen, workload, demo-store, --peers, "store1:7000,store3:7000"{fix}]
  store3:
    image: host
    command: [elsewhen, workload, demo-store, --peers, "store1:7000,store2:7000"{fix}]
  client:
    image: host
    command: [elsewhen, workload, demo-client, --stores, "store1:7000,store2:7000,store3:7000"]
    x-elsewhen: {{faults: false}}
x-elsewhen:
  ready: message
  faults: [partition, delay, kill, pause]
"#
    )
}
