//! Our own keys, under `x-elsewhen`.

use elsewhen_faults::Mix;

use super::{Context, keys};
use crate::{
    Ready, Service,
    error::Result,
    syntax::node::{Node, Value},
};

pub fn read_project(node: Option<&Node>, context: &mut Context) -> Result<(Ready, Mix)> {
    let Some(node) = node else { return Ok(Default::default()) };
    let fields = keys::PROJECT_EXTENSION.read(node, context)?;
    if let Some(check) = fields.get("check") {
        return Err(check.error("checking histories is not available in this version"));
    }
    let choices = [("healthy", Ready::Healthy), ("message", Ready::Message)];
    let ready = fields.get("ready").map(|node| node.choice(&choices)).transpose()?;
    let faults = fields.get("faults").map(mix).transpose()?;
    Ok((ready.unwrap_or_default(), faults.unwrap_or_default()))
}

pub fn read_service(node: &Node, service: &mut Service, context: &mut Context) -> Result<()> {
    let fields = keys::SERVICE_EXTENSION.read(node, context)?;
    service.faults = fields.boolean("faults", true)?;
    service.zone = fields.string("zone")?;
    service.rack = fields.string("rack")?;
    Ok(())
}

fn mix(node: &Node) -> Result<Mix> {
    match &node.value {
        Value::Text(list) => Mix::parse_list(list).map_err(|cause| node.error(cause)),
        Value::List(_) => (node.items()?.iter())
            .map(|item| Ok((item.text()?.parse().map_err(|cause| item.error(cause))?, 1)))
            .collect(),
        _ => (node.entries()?.iter())
            .map(|e| Ok((e.key.parse().map_err(|cause| e.error(cause))?, weight(&e.node)?)))
            .collect(),
    }
}

/// A number, or settings. The weight is the only setting so far.
fn weight(node: &Node) -> Result<u32> {
    match node.value {
        Value::Null => Ok(1),
        Value::Map(_) => node.entries()?.iter().try_fold(1, |_, setting| match &*setting.key {
            "weight" => setting.node.count(),
            _ => Err(setting.error("unknown setting; this version has only `weight`")),
        }),
        _ => node.count(),
    }
}
