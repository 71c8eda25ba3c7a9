//! `depends_on`: read for each service, then checked across them all.

use std::collections::BTreeMap;

use super::{Context, keys, networks::Membership};
use crate::{
    Condition, Dependency, Service,
    error::{Result, unknown},
    syntax::node::{Node, Value},
};

/// A service that is still to be fitted to the others.
pub struct Draft {
    pub service: Service,
    pub needs: Vec<Need>,
    pub memberships: Vec<Membership>,
}

pub struct Need {
    dependency: Dependency,
    required: bool,
    /// Where the other service is named.
    node: Node,
}

pub fn read(node: &Node, context: &mut Context) -> Result<Vec<Need>> {
    let need = |service: &str, node| Need {
        dependency: Dependency { service: service.into(), condition: Condition::Started },
        required: true,
        node,
    };
    let entries = match node.value {
        Value::List(_) => {
            return node.items()?.iter().map(|item| Ok(need(item.text()?, item.clone()))).collect();
        }
        Value::Map(_) => node.entries()?,
        _ => return Err(node.expected("a list or a map")),
    };
    let mut needs = Vec::new();
    for entry in entries {
        let mut need = need(&entry.key, Node { place: entry.key_place, ..node.clone() });
        if !entry.node.is_null() {
            let fields = keys::DEPENDENCY.read(&entry.node, context)?;
            need.required = fields.boolean("required", true)?;
            if let Some(condition) = fields.get("condition") {
                need.dependency.condition = condition.choice(&[
                    ("service_started", Condition::Started),
                    ("service_healthy", Condition::Healthy),
                    ("service_completed_successfully", Condition::CompletedSuccessfully),
                ])?;
            }
        }
        needs.push(need);
    }
    Ok(needs)
}

/// For each service, the services that it waits for and where the file says so.
type Graph<'a> = BTreeMap<&'a str, Vec<(&'a str, &'a Node)>>;

pub fn resolve(drafts: Vec<Draft>, context: &mut Context) -> Result<Vec<Service>> {
    let by_name: BTreeMap<_, _> = drafts.iter().map(|d| (&*d.service.name, &d.service)).collect();
    let mut graph = Graph::new();
    let mut services = Vec::new();
    for draft in &drafts {
        let mut service = draft.service.clone();
        for Need { dependency, required, node } in &draft.needs {
            let name = dependency.service.as_str();
            let Some(other) = by_name.get(name) else {
                if *required && context.left_out.contains(name) {
                    return Err(
                        node.error(format_args!("`{name}` is in a profile that was not chosen"))
                    );
                }
                if *required {
                    return Err(node.error(unknown("service", name, by_name.keys().copied())));
                }
                let message = format!("the optional dependency `{name}` is not a service");
                context.warnings.add_for(&service.name, message);
                continue;
            };
            if dependency.condition == Condition::Healthy && other.healthcheck.is_none() {
                let cause = format!("`{name}` has no healthcheck, so it cannot be service_healthy");
                return Err(node.error(cause));
            }
            if !service.depends_on.contains(dependency) {
                service.depends_on.push(dependency.clone());
                graph.entry(&draft.service.name).or_default().push((name, node));
            }
        }
        services.push(service);
    }
    for draft in &drafts {
        refuse_cycles(&draft.service.name, &mut graph, &mut Vec::new())?;
    }
    Ok(services)
}

/// Takes each service out of the graph as it goes, so none is visited twice.
fn refuse_cycles<'a>(name: &'a str, graph: &mut Graph<'a>, trail: &mut Vec<&'a str>) -> Result<()> {
    trail.push(name);
    for (next, node) in graph.remove(name).unwrap_or_default() {
        if let Some(start) = trail.iter().position(|&earlier| earlier == next) {
            let cycle = trail[start..].join(" -> ");
            return Err(node.error(format_args!("dependencies form a cycle: {cycle} -> {next}")));
        }
        refuse_cycles(next, graph, trail)?;
    }
    trail.pop();
    Ok(())
}
