//! Keeps a sample of the times that each site is reached.

use elsewhen_faults::CallKind;
use elsewhen_net::HostId;
use rustc_hash::FxHashMap;

use super::{SiteCall, name};
use crate::api::site::{InTest, Occurrence, SiteKind};
use crate::base::id::{NodeId, TaskId};
use crate::task::Task;

/// A program may name a new file in every call.
const ENTRIES_MAX: usize = 20_000;
/// Sends are counted over the present period and the one before.
const PERIOD_NS: u64 = 250_000_000;

pub struct SiteLog {
    /// An entry has the number of its node. Only the nodes that have a host here are watched.
    hosts: Vec<Option<HostId>>,
    /// For each node, site and variant: how often it came, the first time, and a random one.
    entries: FxHashMap<(usize, u64, u64), (u64, [Occurrence; 2])>,
    /// Each thread's last object, and the one before that.
    objects: FxHashMap<TaskId, [u64; 2]>,
    /// For each node, its latest period with a send to a peer, and the sends then and just before.
    sends: Vec<(u64, [u32; 2])>,
    /// For each node, a bit for each object that it has changed since its last sync.
    unsynced: Vec<u64>,
    /// The file or the port that each thread last changed.
    targets: FxHashMap<TaskId, String>,
    // These two are as in `InTest`.
    pub test: Option<u32>,
    pub is_awaited: bool,
}

impl SiteLog {
    pub fn new(hosts: Vec<Option<HostId>>) -> Self {
        let (entries, objects, targets) = Default::default();
        let (sends, unsynced) = (vec![(0, [0; 2]); hosts.len()], vec![0; hosts.len()]);
        Self { hosts, entries, objects, sends, unsynced, targets, test: None, is_awaited: false }
    }

    pub fn watches(&self, node: NodeId) -> bool {
        self.hosts[node.0].is_some()
    }

    fn recent_sends(&self, node: usize, period: u64) -> [u32; 2] {
        match self.sends[node] {
            (last, counts) if last >= period => counts,
            (last, [count, _]) if last + 1 == period => [0, count],
            _ => [0; 2],
        }
    }

    pub fn is_hub(&self, node: usize, now_ns: u64) -> bool {
        let rate = |node| self.recent_sends(node, now_ns / PERIOD_NS).iter().sum::<u32>();
        let most =
            (0..self.hosts.len()).filter(|&other| other != node).map(rate).max().unwrap_or(0);
        2 * rate(node) > 3 * most
    }

    pub(super) fn add_call(&mut self, task: &Task, call: &SiteCall, site: u64, time_ns: u64) {
        let (node, object, period) = (task.node.id.0, call.object(), time_ns / PERIOD_NS);
        if call.kind == CallKind::Send && call.peer().is_some() && self.hosts.contains(&call.peer())
        {
            let [count, earlier] = self.recent_sends(node, period);
            self.sends[node] = (period, [count + 1, earlier]);
        }
        if self.objects.len() >= ENTRIES_MAX {
            self.objects.clear();
            self.targets.clear();
        }
        let objects = self.objects.entry(task.node.task_id(task.tid)).or_default();
        if objects[0] != object {
            *objects = [object, objects[0]];
        }
        let in_test = self.test.map(|number| {
            let is_change =
                !matches!(call.kind, CallKind::Receive | CallKind::Accept | CallKind::Connect);
            let (target, thread) = (call.object_name(), task.node.task_id(task.tid));
            let is_switch = is_change
                && self.targets.insert(thread, target.clone()).is_some_and(|last| last != target);
            InTest { number, is_awaited: self.is_awaited, is_switch }
        });
        let (kind, mut variant) = (SiteKind::Call(call.kind), objects[1]);
        match call.kind {
            CallKind::Fsync => variant = std::mem::take(&mut self.unsynced[node]),
            CallKind::Lock => {}
            other if other.is_network() => {}
            _ => self.unsynced[node] |= 1 << (object % 64),
        }
        self.add(Occurrence {
            kind,
            site,
            object,
            variant,
            node,
            time_ns,
            is_hub: self.is_hub(node, time_ns),
            in_test,
        });
    }

    pub(super) fn add(&mut self, new: Occurrence) {
        let has_room = self.entries.len() < ENTRIES_MAX;
        let key = (
            new.node,
            new.site,
            new.variant
                ^ new.in_test.map_or(0, |it| u64::from(it.number) << 32 | u64::from(it.is_switch)),
        );
        match self.entries.get_mut(&key) {
            Some((count, [_, sample])) => {
                *count += 1;
                if name(&[new.time_ns, *count]).is_multiple_of(*count - 1) {
                    *sample = new;
                }
            }
            None if has_room => _ = self.entries.insert(key, (1, [new; 2])),
            None => {}
        }
    }

    /// Gives the sample since the last call, in order.
    pub fn take(&mut self) -> Vec<Occurrence> {
        let mut all =
            Vec::from_iter(std::mem::take(&mut self.entries).into_values().flat_map(|it| it.1));
        all.sort_by_key(|it| (it.time_ns, it.node, it.site, it.variant));
        all.dedup();
        all
    }
}
