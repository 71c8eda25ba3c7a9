//! A service's processors, and its limits on their time and on memory.

use std::collections::BTreeSet;

use super::{
    Context,
    keys::{self, Fields},
};
use crate::{Service, error::Result, syntax::node::Node};

/// Docker has the same minimum.
const MEMORY_BYTES_MIN: u64 = 6 << 20;
const PROCESSORS_MAX: u32 = 64;
/// Linux numbers no processor higher.
const PROCESSOR_NUMBER_MAX: u32 = 8191;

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
    let count = fields.filled("cpu_count").map(Node::count).transpose()?.filter(|&it| it > 0);
    let listed = fields.filled("cpuset").map(set_size).transpose()?;
    service.processor_count = count.into_iter().chain(listed).min();
    if service.processor_count.is_some_and(|count| count > PROCESSORS_MAX) {
        context.warn(format!("a node has at most {PROCESSORS_MAX} processors"));
        service.processor_count = Some(PROCESSORS_MAX);
    }
    Ok(())
}

/// How many processors a list such as `0-3,8` names.
fn set_size(node: &Node) -> Result<u32> {
    let mut numbers = BTreeSet::new();
    for part in node.text()?.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        match (first.trim().parse::<u32>(), last.trim().parse()) {
            (Ok(first), Ok(last @ ..=PROCESSOR_NUMBER_MAX)) if first <= last => {
                numbers.extend(first..=last);
            }
            _ => return Err(node.expected("a list of processors, such as 0-3 or 0,2")),
        }
    }
    Ok(numbers.len() as u32)
}

pub fn megahertz(node: &Node) -> Result<u32> {
    let text = node.text()?.trim();
    let in_unit = |(unit, scale): (&str, f64)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    };
    match [("GHz", 1000.0), ("MHz", 1.0)].into_iter().find_map(in_unit) {
        Some(speed @ 10.0..=10_000.0) => Ok(speed.round() as u32),
        _ => Err(node.expected("a speed from 10MHz to 10GHz, such as 2.5GHz")),
    }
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
