//! One service: what it runs, as whom, and under which names.

use elsewhen_faults::{Parameter, Unit};

use super::{
    Context,
    dependencies::{self, Draft},
    environment, extension, health,
    keys::{self, Fields},
    names, volumes,
};
use crate::{
    Restart, Service,
    error::Result,
    syntax::node::{Entry, Node, Value},
};

const ONLY_HOST: &str = "this version runs only `image: host`, which uses this machine's programs";

pub fn read(entry: &Entry, context: &mut Context) -> Result<Draft> {
    let name = &*entry.key;
    names::claim(name, name, context).map_err(|cause| entry.error(cause))?;
    context.service = Some(name.into());
    let fields = keys::SERVICE.read(&entry.node, context)?;
    check_image(entry, &fields)?;

    let mut service = Service::new(name, argv(entry, &fields, context)?);
    let mut claim = |node: &Node| -> Result<String> {
        names::claim(node.text()?, name, context).map_err(|cause| node.error(cause))?;
        Ok(node.text()?.into())
    };
    if let Some(node) = fields.filled("hostname") {
        service.hostname = claim(node)?;
    }
    let alias = fields.filled("container_name").map(claim).transpose()?;
    service.aliases.extend(alias.filter(|alias| alias != name && *alias != service.hostname));
    service.environment = environment::read(&fields, context)?;
    if let Some(node) = fields.filled("working_dir") {
        service.working_dir = Some(names::absolute_path(node.text()?, node)?);
    }
    service.user = fields.filled("user").map(user).transpose()?;
    service.restart = fields.filled("restart").map_or(Ok(Restart::No), restart)?;
    if let Some(node) = fields.filled("stop_grace_period") {
        let grace_ns = node.quantity(Unit::Nanoseconds, Parameter::GraceNs.limits())?;
        service.stop_grace_ns = grace_ns.unsigned_abs();
    }
    if let Some(node) = fields.get("volumes") {
        service.volumes = volumes::read(node, context)?;
    }
    if let Some(node) = fields.get("healthcheck") {
        service.healthcheck = health::read(node, context)?;
    }
    if let Some(node) = fields.get("x-elsewhen") {
        extension::read_service(node, &mut service, context)?;
    }
    let needs = fields.get("depends_on").map(|node| dependencies::read(node, context));
    Ok(Draft { service, needs: needs.transpose()?.unwrap_or_default() })
}

fn check_image(entry: &Entry, fields: &Fields) -> Result<()> {
    if let Some(build) = fields.get("build") {
        return Err(build.error(format_args!("images cannot be built: {ONLY_HOST}")));
    }
    let Some(image) = fields.filled("image") else {
        return Err(entry.error(format_args!("`image` is missing: {ONLY_HOST}")));
    };
    match image.text()? {
        "host" => Ok(()),
        other => Err(image.error(format_args!("`{other}` cannot run: {ONLY_HOST}"))),
    }
}

fn argv(entry: &Entry, fields: &Fields, context: &mut Context) -> Result<Vec<String>> {
    let mut argv = Vec::new();
    if let Some(node) = fields.get("entrypoint") {
        argv = words(node, context)?;
        // Docker's way to clear an entrypoint.
        if argv == [""] {
            argv.clear();
        }
    }
    if let Some(node) = fields.get("command") {
        argv.extend(words(node, context)?);
    }
    if argv.first().is_none_or(String::is_empty) {
        return Err(entry.error("there is no program to run: give a `command` or an `entrypoint`"));
    }
    Ok(argv)
}

fn words(node: &Node, context: &mut Context) -> Result<Vec<String>> {
    let line = match &node.value {
        Value::Text(line) => line,
        Value::List(_) => return node.texts(),
        _ => return Err(node.expected("a string or a list")),
    };
    let words = shlex::split(line)
        .ok_or_else(|| node.error("a quote is never closed, or a backslash comes last"))?;
    let is_operator = |word: &&String| ["&&", "||", "|", "&", ">", ">>", "<"].contains(&&***word);
    if let Some(word) = words.iter().find(is_operator) {
        context.warn(format!("`{word}` in a command is a plain argument; use `sh -c` for a shell"));
    }
    Ok(words)
}

fn user(node: &Node) -> Result<String> {
    let text = node.text()?;
    let is_bad = |part: &str| part.is_empty() || part.contains(char::is_whitespace);
    if text.split(':').count() > 2 || text.split(':').any(is_bad) {
        return Err(node.expected("USER or USER:GROUP, each a name or a number"));
    }
    Ok(text.into())
}

fn restart(node: &Node) -> Result<Restart> {
    if let Some(count) = node.text()?.strip_prefix("on-failure:") {
        let count = count.parse().map_err(|_| node.expected("on-failure:N, with N a number"))?;
        // To Docker, zero means no limit.
        return Ok(Restart::OnFailure { retries_max: Some(count).filter(|&count| count > 0) });
    }
    node.choice(&[
        ("no", Restart::No),
        ("always", Restart::Always),
        ("unless-stopped", Restart::Always),
        ("on-failure", Restart::OnFailure { retries_max: None }),
    ])
}
