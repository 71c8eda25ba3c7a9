//! A service's limits on processor time and memory.

use super::{
    Context,
    keys::{self, Fields},
};
use crate::{Service, error::Result, syntax::node::Node};

/// Docker has the same minimum.
const MEMORY_BYTES_MIN: u64 = 6 << 20;

pub fn read(fields: &Fields, service: &mut Service, context: &mut Context) -> Result<()> {
    let mut inner = |fields: Option<&Fields>, key, schema: keys::Schema| {
        fields.and_then(|fields| fields.get(key)).map(|node| schema.read(node, context)).transpose()
    };
    let deploy = inner(Some(fields), "deploy", keys::DEPLOY)?;
    let resources = inner(deploy.as_ref(), "resources", keys::RESOURCES)?;
    let limits = inner(resources.as_ref(), "limits", keys::LIMITS)?;
    let either =
        |key, deployed| fields.filled(key).or(limits.as_ref().and_then(|it| it.filled(deployed)));
    // Zero means no limit.
    service.processor_percent =
        either("cpus", "cpus").map(percent).transpose()?.filter(|&it| it > 0);
    service.memory_bytes =
        either("mem_limit", "memory").map(bytes).transpose()?.filter(|&it| it > 0);
    Ok(())
}

fn percent(node: &Node) -> Result<u64> {
    match node.text()?.trim().parse::<f64>() {
        Ok(count @ (0.0 | 0.01..=4096.0)) => Ok((count * 100.0).round() as u64),
        _ => Err(node.expected("a number of processors from 0.01 up, such as 0.5")),
    }
}

/// To Docker, every unit is a power of 1024.
fn bytes(node: &Node) -> Result<u64> {
    let text = node.text()?.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(['b', 'i']);
    let size = match number.ends_with(char::is_alphabetic) {
        true => format!("{number}ib").parse::<bytesize::ByteSize>(),
        false => number.parse(),
    };
    match size.map(|size| size.as_u64()) {
        Ok(bytes @ (0 | MEMORY_BYTES_MIN..)) => Ok(bytes),
        _ => Err(node.expected("a size of 6m or more, such as 512m or 2g")),
    }
}
