//! `healthcheck`, with Docker's defaults.

use super::{Context, keys};
use crate::{
    Healthcheck,
    error::Result,
    syntax::node::{Node, Value},
};

const SECOND: u64 = 1_000_000_000;
/// Docker's minimum. It also keeps checks from crowding out a timeline.
const PERIOD_NS_MIN: u64 = 1_000_000;

/// `None` for a check that is turned off.
pub fn read(node: &Node, context: &mut Context) -> Result<Option<Healthcheck>> {
    let fields = keys::HEALTHCHECK.read(node, context)?;
    if fields.boolean("disable", false)? {
        return Ok(None);
    }
    let Some(argv) = argv(fields.require("test")?)? else { return Ok(None) };
    let period = |key, default_ns| match fields.get(key) {
        None => Ok(default_ns),
        Some(node) => match node.duration_ns()? {
            ..PERIOD_NS_MIN => Err(node.expected("at least 1ms")),
            ns => Ok(ns),
        },
    };
    let retries = fields.get("retries").map(Node::count).transpose()?;
    Ok(Some(Healthcheck {
        argv,
        interval_ns: period("interval", 30 * SECOND)?,
        timeout_ns: period("timeout", 30 * SECOND)?,
        start_period_ns: fields.get("start_period").map_or(Ok(0), Node::duration_ns)?,
        start_interval_ns: period("start_interval", 5 * SECOND)?,
        retries: retries.filter(|&count| count > 0).unwrap_or(3),
    }))
}

fn argv(test: &Node) -> Result<Option<Vec<String>>> {
    let words = match &test.value {
        Value::Text(line) => vec!["CMD-SHELL".into(), line.to_string()],
        Value::List(_) => test.texts()?,
        _ => return Err(test.expected("a string or a list")),
    };
    let shell: &[&str] = match words.first().map(String::as_str) {
        Some("NONE") => return Ok(None),
        Some("CMD") => &[],
        Some("CMD-SHELL") => &["/bin/sh", "-c"],
        _ => return Err(test.error("the list must start with CMD, CMD-SHELL or NONE")),
    };
    if words.get(1).is_none_or(String::is_empty) {
        return Err(test.error(format_args!("a command must follow {}", words[0])));
    }
    Ok(Some(shell.iter().map(|&word| word.into()).chain(words.into_iter().skip(1)).collect()))
}
