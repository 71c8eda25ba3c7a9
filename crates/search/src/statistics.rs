//! How a search went, in a size that hardly grows with its length.

use std::collections::BTreeMap;

use elsewhen_world::{Outcome, Timeline};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::sample::TimelineSample;

/// Beyond this many, a timeline is only counted, unless it leads to a finding.
const TREE_NODES_MAX: usize = 2_000;
/// Samples lie at least this share of the time so far apart.
const SAMPLE_GAP_SHARE: f64 = 0.01;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SearchStatistics {
    /// The timelines that others branched from, and those of findings.
    pub tree: BTreeMap<u64, TreeNode>,
    pub growth: Vec<Sample>,
    /// How many faults of each kind took effect.
    pub faults: BTreeMap<String, u64>,
    #[serde(default)]
    pub sample: TimelineSample,
    pub jobs: usize,
    /// It spent its budget, so what it never reached counts as failed.
    pub is_whole: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TreeNode {
    pub parent: Option<u64>,
    pub from_ns: u64,
    /// Its last branch, or its failure.
    pub until_ns: u64,
    /// The timelines that share its start and then turn.
    pub descendants: u64,
    pub has_finding: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub seconds: f64,
    pub edges: u64,
    pub states: u64,
}

impl SearchStatistics {
    /// Adds another shard's. Shards share what they reach, so the longest growth stands for all.
    pub(crate) fn absorb(&mut self, other: Self) {
        for (key, tree_node) in other.tree {
            let ours = self.tree.entry(key).or_insert(TreeNode { descendants: 0, ..tree_node });
            ours.until_ns = ours.until_ns.max(tree_node.until_ns);
            ours.descendants += tree_node.descendants;
            ours.has_finding |= tree_node.has_finding;
        }
        let end = |growth: &[Sample]| growth.last().map(|sample| sample.seconds);
        if end(&other.growth) > end(&self.growth) {
            self.growth = other.growth;
        }
        for (kind, count) in other.faults {
            *self.faults.entry(kind).or_default() += count;
        }
        self.sample.absorb(other.sample);
        self.jobs += other.jobs;
        self.is_whole |= other.is_whole;
    }

    /// `failed_ns` is given if the timeline has a finding.
    pub(crate) fn add(
        &mut self,
        timeline: &Timeline,
        outcome: &Outcome,
        failed_ns: Option<u64>,
        now: Sample,
    ) {
        self.sample.add(timeline, outcome);
        for fault in &outcome.faults[outcome.inherited.faults..] {
            *self.faults.entry(fault.effect.kind().name().into()).or_default() += 1;
        }
        if let [.., kept, _] = self.growth[..]
            && now.seconds - kept.seconds < now.seconds * SAMPLE_GAP_SHARE
        {
            self.growth.pop();
        }
        self.growth.push(now);

        let (mut key, mut parent, mut from_ns) = (timeline.seed, None, 0);
        for turn in timeline.turns.iter().map(Some).chain([None]) {
            let Some(until_ns) = turn.map(|turn| turn.at.time_ns).or(failed_ns) else { break };
            if self.tree.len() >= TREE_NODES_MAX
                && failed_ns.is_none()
                && !self.tree.contains_key(&key)
            {
                break;
            }
            let tree_node = self.tree.entry(key).or_insert(TreeNode {
                parent,
                from_ns,
                until_ns: from_ns,
                descendants: 0,
                has_finding: false,
            });
            tree_node.until_ns = tree_node.until_ns.max(until_ns);
            tree_node.descendants += u64::from(turn.is_some());
            tree_node.has_finding |= turn.is_none();
            (parent, from_ns) = (Some(key), until_ns);
            key = xxh3_64_with_seed(&turn.map_or(0, |turn| turn.seed).to_le_bytes(), key);
        }
    }
}
