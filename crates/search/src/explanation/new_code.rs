//! Finds the branches in the code that a timeline takes for the first time, and its twin never does.

use std::collections::BTreeSet;

use elsewhen_project::{Project, Role, Service};
use elsewhen_world::{Feature, FeatureHit, Frame};

use super::wording::is_own;
use crate::worker::{Halt, Look, Worker};

/// Naming takes time, and a restart shows thousands.
const NAMED_MAX: usize = 4_000;
/// Our own clients, and the engine that runs JavaScript.
const BYSTANDERS: [&str; 3] = ["elsewhen", "v8::", "node::"];

/// The edges of one stretch that its worker had not seen before.
pub struct NewCode {
    edges: BTreeSet<u64>,
    /// Only those in the program's own functions, from where the two timelines part.
    named: Vec<Branch>,
}

pub struct Branch {
    edge: u64,
    pub time_ns: u64,
    pub node: usize,
    /// The calls that are inlined there come first.
    pub frames: Vec<Frame>,
}

fn is_of_program(frame: &Frame) -> bool {
    let name = frame.function.as_deref().unwrap_or_default().trim_start_matches('<');
    is_own(frame) && !BYSTANDERS.iter().any(|start| name.starts_with(start))
}

impl NewCode {
    pub fn read(worker: &mut Worker, hits: Vec<FeatureHit>, from_ns: u64) -> Result<Self, Halt> {
        let (mut edges, mut taken) = (BTreeSet::new(), Vec::new());
        for FeatureHit { feature, node, after, .. } in hits {
            let Feature::Edges(of_hit) = feature else { continue };
            for edge in of_hit {
                if edges.insert(edge) && after.time_ns >= from_ns && taken.len() < NAMED_MAX {
                    taken.push((edge, after.time_ns, node));
                }
            }
        }
        let stacks: Vec<Vec<Frame>> =
            worker.look(Look::NameEdges(taken.iter().map(|it| it.0).collect()))?;
        let branch = |((edge, time_ns, node), frames): (_, Vec<Frame>)| {
            frames.last().is_some_and(is_of_program).then_some(Branch {
                edge,
                time_ns,
                node,
                frames,
            })
        };
        Ok(Self { edges, named: taken.into_iter().zip(stacks).filter_map(branch).collect() })
    }

    /// The first in each function, in order of time. Where there are servers, clients only react to them.
    pub fn not_in<'a>(
        &'a self,
        other: &'a Self,
        project: &'a Project,
    ) -> impl Iterator<Item = &'a Branch> {
        let is_server = |it: &Service| it.role() == Some(Role::Server);
        let (mut seen, has_servers) = (BTreeSet::new(), project.services.iter().any(is_server));
        let own = self.named.iter().filter(move |it| {
            !other.edges.contains(&it.edge) && is_server(&project.services[it.node]) == has_servers
        });
        own.filter(move |it| seen.insert(it.frames.last().map(|frame| &frame.function)))
    }
}
