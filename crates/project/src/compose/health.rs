//! `healthcheck`, with Docker's defaults.

use super::{Context, keys};
use crate::{
    Healthcheck, ImageHealthcheck,
    error::Result,
    syntax::node::{Node, Value},
};

const SECOND: u64 = 1_000_000_000;
/// Docker's minimum. It also keeps checks from crowding out a timeline.
const PERIOD_NS_MIN: u64 = 1_000_000;

/// What `node` leaves out is as the image has it. `None` for a check that is absent or turned off.
pub fn read(
    node: Option<&Node>,
    image: &ImageHealthcheck,
    service: &Node,
    context: &mut Context,
) -> Result<Option<Healthcheck>> {
    let empty = Node { value: Value::Map([].into()), ..service.clone() };
    let fields = keys::HEALTHCHECK.read(node.unwrap_or(&empty), context)?;
    let inherited =
        image.test.as_ref().filter(|words| !words.is_empty() && fields.get("test").is_none());
    let argv = match (inherited, node) {
        _ if fields.boolean("disable", false)? => None,
        (Some(words), _) => argv(words.clone(), service)?,
        (None, None) => None,
        (None, Some(_)) => match fields.require("test")? {
            test @ Node { value: Value::Text(line), .. } => {
                argv(vec!["CMD-SHELL".into(), line.to_string()], test)?
            }
            test @ Node { value: Value::List(_), .. } => argv(test.texts()?, test)?,
            test => return Err(test.expected("a string or a list")),
        },
    };
    let Some(argv) = argv else { return Ok(None) };
    let period = |key, image_ns, default_ns| match fields.get(key) {
        None => Ok(if image_ns < PERIOD_NS_MIN { default_ns } else { image_ns }),
        Some(node) => match node.duration_ns()? {
            ..PERIOD_NS_MIN => Err(node.expected("at least 1ms")),
            ns => Ok(ns),
        },
    };
    let retries = fields.get("retries").map_or(Ok(image.retries), Node::count)?;
    Ok(Some(Healthcheck {
        argv,
        interval_ns: period("interval", image.interval, 30 * SECOND)?,
        timeout_ns: period("timeout", image.timeout, 30 * SECOND)?,
        start_period_ns: fields
            .get("start_period")
            .map_or(Ok(image.start_period), Node::duration_ns)?,
        start_interval_ns: period("start_interval", image.start_interval, 5 * SECOND)?,
        retries: if retries == 0 { 3 } else { retries },
    }))
}

fn argv(words: Vec<String>, test: &Node) -> Result<Option<Vec<String>>> {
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
