//! Our own keys, under `x-elsewhen`.

use elsewhen_faults::{Durability, Mix};

use super::{Context, checks, faults, resources};
use crate::{
    KnownFailure, Outages, Project, Ready, Role, Service, error::Result, keys, syntax::node::Node,
};

const READINESS: [(&str, Ready); 2] = [("healthy", Ready::Healthy), ("message", Ready::Message)];

const DURABILITIES: [(&str, Durability); 3] = [
    ("strict", Durability::Strict),
    ("standard", Durability::Standard),
    ("gentle", Durability::Gentle),
];

/// The project has its services already, since faults name them. Says whether `ready` is given.
pub fn read_project(node: &Node, project: &mut Project, context: &mut Context) -> Result<bool> {
    let fields = context.fields(&keys::PROJECT_EXTENSION, node)?;
    if let Some(node) = fields.get("check") {
        project.checks = checks::read(node)?;
    }
    if let Some(node) = fields.filled("date") {
        project.date = Some(node.text()?.parse().map_err(|wanted| node.expected(wanted))?);
    }
    if let Some(node) = fields.get("ready") {
        project.ready = node.choice(&READINESS)?;
    }
    if let Some(node) = fields.get("durability") {
        project.durability = node.choice(&DURABILITIES)?;
    }
    if let Some(node) = fields.get("quiet") {
        project.quiet = faults::quiet(node)?;
    }
    if let Some(node) = fields.get("known") {
        project.known = node.items()?.iter().map(known_failure).collect::<Result<_>>()?;
    }
    project.down_max = fields.get("max_down").map(Node::count).transpose()?;
    if let Some(node) = fields.get("schedule") {
        project.schedule = faults::schedule(node, &project.planner())?;
        project.faults = Mix::none();
    }
    if let Some(node) = fields.get("faults") {
        project.faults = faults::mix(node, &project.planner())?;
    }
    Ok(fields.get("ready").is_some())
}

fn known_failure(node: &Node) -> Result<KnownFailure> {
    let (property, contains) = match node.text() {
        Ok(text) => (None, Some(text.to_owned())),
        Err(_) => {
            let fields = keys::settings(node, &["property", "contains"])?;
            (fields.string("property")?, fields.string("contains")?)
        }
    };
    // An empty entry would set every failure aside.
    match property.iter().chain(&contains).any(|text| !text.trim().is_empty()) {
        true => Ok(KnownFailure { property, contains }),
        false => {
            Err(node.expected("some text of the failure, or a map with `property` or `contains`"))
        }
    }
}

pub fn read_service(node: &Node, service: &mut Service, context: &mut Context) -> Result<()> {
    let fields = context.fields(&keys::SERVICE_EXTENSION, node)?;
    service.faults = fields.boolean("faults", true)?;
    service.wants_faults = fields.boolean("faults", false)?;
    service.declared_role = fields.get("role").map(|it| it.choice(&Role::ALL)).transpose()?;
    service.declared_outages =
        fields.get("outages").map(|it| it.choice(&Outages::ALL)).transpose()?;
    if service.declared_outages.is_some() {
        service.declared_role.get_or_insert(Role::Test);
    }
    service.processor_megahertz =
        fields.filled("cpu_speed").map(resources::megahertz).transpose()?;
    service.zone = fields.string("zone")?;
    service.rack = fields.string("rack")?;
    Ok(())
}
