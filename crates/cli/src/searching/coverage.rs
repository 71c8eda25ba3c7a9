//! The goals that a search's partitions covered, beside what random partitions would need.

use elsewhen_faults::{Coverage, Progress};
use serde::Serialize;

use crate::terminal::{count, say};

const CONFIDENCE: f64 = 0.95;

#[derive(Serialize)]
pub struct CoverageSummary {
    nodes: Vec<String>,
    partitions: u64,
    confidence: f64,
    goals: Vec<GoalSummary>,
}

#[derive(Serialize)]
struct GoalSummary {
    goal: String,
    meaning: String,
    covered: usize,
    total: usize,
    tests: u64,
}

impl CoverageSummary {
    /// `None` if there is no goal to cover.
    pub fn new(coverage: &Coverage) -> Option<Self> {
        let nodes = coverage.nodes().to_vec();
        let row = |Progress { goal, covered, total }| {
            let bound = goal.bound(nodes.len() as u32, CONFIDENCE);
            let tests = bound.expect("the goals that are counted are small").tests;
            GoalSummary { goal: goal.to_string(), meaning: goal.meaning(), covered, total, tests }
        };
        let goals: Vec<_> = coverage.progress().map(row).collect();
        let partitions = coverage.partitions();
        (!goals.is_empty()).then_some(Self { nodes, partitions, confidence: CONFIDENCE, goals })
    }

    pub fn print(&self) {
        say(format_args!(
            "Coverage of {} by {}:",
            count(self.nodes.len() as u64, "node"),
            count(self.partitions, "two-way partition")
        ));
        for GoalSummary { goal, covered, total, tests, .. } in &self.goals {
            let (covered, percent) = (format!("{covered} of {total}"), CONFIDENCE * 100.0);
            say(format_args!(
                "  {goal:13} {covered:>14} goals; {tests} random partitions suffice at {percent}%"
            ));
        }
        say("");
    }
}
