//! Where a command's tests lie in its timeline, after any build or boot.

use elsewhen_linux::{NodeId, Pid, Start};
use elsewhen_runners::is_test_program;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::nodes::Nodes;

const SPAWNS_MAX: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Course {
    /// Just before the start of the program that runs the first test. It then draws its seeds.
    pub program_ns: u64,
    /// When that test is about to begin.
    pub tests_ns: u64,
    /// The processes that have started programs since then, or that one. They hardly hold the tests.
    pub runners: Vec<Pid>,
    /// When the other processes started threads or forked, from `program_ns` on.
    pub spawns_ns: Vec<u64>,
    /// When each test or group passed, with a hash of its name.
    pub passes: Vec<(u64, u64)>,
}

impl Course {
    pub(super) fn of(run: &Run, node: NodeId, nodes: &mut Nodes) -> Self {
        let starts = &nodes.kernel_mut().notes(node).starts;
        let silent = starts.iter().find(|it| is_test_program(&it.arguments)).map(|it| it.time_ns);
        let tests_ns = silent.into_iter().chain(run.begin_ns).min().unwrap_or(0);
        let is_program = |it: &&Start| !it.arguments.is_empty() && it.time_ns <= tests_ns;
        let program_ns = starts.iter().rfind(is_program).map_or(0, |it| it.time_ns);
        let later = || starts.iter().filter(|it| it.time_ns >= program_ns);
        let parents = later().filter(|it| !it.arguments.is_empty()).map(|it| it.parent);
        let runners = Vec::from_iter(parents.unique());
        let spawns = later().filter(|it| it.arguments.is_empty() && !runners.contains(&it.pid));
        let spawns_ns = spawns.map(|it| it.time_ns).take(SPAWNS_MAX).collect();
        Self { program_ns, tests_ns, runners, spawns_ns, passes: run.passes.clone() }
    }
}
