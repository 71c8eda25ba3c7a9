//! One service: what it runs, as whom, and under which names.

use elsewhen_faults::{Parameter, Unit};

use super::{
    Context,
    dependencies::{self, Draft},
    environment, extension, health, image,
    keys::{self, Fields},
    names, networks, resources, volumes,
};
use crate::{
    Hook, ImageDefaults, Restart, Service, Source, Volume,
    error::Result,
    syntax::node::{Entry, Node, Value},
};

pub fn read(entry: &Entry, context: &mut Context) -> Result<Draft> {
    let name = &*entry.key;
    names::claim(name, name, context).map_err(|cause| entry.error(cause))?;
    context.service = Some(name.into());
    let fields = keys::SERVICE.read(&entry.node, context)?;
    let (image, defaults) = image::read(entry, &fields, context)?;

    let mut service =
        Service { image, ..Service::new(name, argv(entry, &fields, &defaults, context)?) };
    let mut claim = |node: &Node| -> Result<String> {
        names::claim(node.text()?, name, context).map_err(|cause| node.error(cause))?;
        Ok(node.text()?.into())
    };
    if let Some(node) = fields.filled("hostname") {
        service.hostname = claim(node)?;
    }
    let alias = fields.filled("container_name").map(claim).transpose()?;
    service.aliases.extend(alias.filter(|alias| alias != name && *alias != service.hostname));
    read_process(&fields, &defaults, &mut service, context)?;
    read_life(entry, &fields, &defaults, &mut service, context)?;
    resources::read(&fields, &mut service, context)?;
    service.read_only = fields.boolean("read_only", false)?;
    service.volumes = volumes::read(&fields, context)?;
    for path in defaults.volumes.iter().flat_map(|volumes| volumes.keys()) {
        let target = volumes::target(&format!("/{path}"), &entry.node)?;
        if service.volumes.iter().all(|volume| volume.target != target) {
            service.volumes.push(Volume { source: Source::Anonymous, target, read_only: false });
        }
    }
    if let Some(node) = fields.get("extra_hosts") {
        service.extra_hosts = networks::extra_hosts(node, context)?;
    }
    if let Some(node) = fields.get("x-elsewhen") {
        extension::read_service(node, &mut service, context)?;
    }
    let needs =
        fields.get("depends_on").map(|node| dependencies::read(node, context)).transpose()?;
    let memberships = networks::read(entry, fields.get("networks"), context)?;
    Ok(Draft { service, needs: needs.unwrap_or_default(), memberships })
}

fn read_process(
    fields: &Fields,
    image: &ImageDefaults,
    service: &mut Service,
    context: &mut Context,
) -> Result<()> {
    let filled = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    service.environment =
        environment::read(fields, image.env.as_deref().unwrap_or_default(), context)?;
    service.working_dir = working_dir(fields)?.or(filled(&image.working_dir));
    service.user = fields.filled("user").map(user).transpose()?.or(filled(&image.user));
    service.groups = fields.get("group_add").map_or(Ok(Vec::new()), Node::texts)?;
    // Every node has an init.
    fields.boolean("init", true).map(drop)
}

fn working_dir(fields: &Fields) -> Result<Option<String>> {
    fields.filled("working_dir").map(|node| names::absolute_path(node.text()?, node)).transpose()
}

/// How it is started, checked and stopped.
fn read_life(
    entry: &Entry,
    fields: &Fields,
    image: &ImageDefaults,
    service: &mut Service,
    context: &mut Context,
) -> Result<()> {
    service.restart = fields.filled("restart").map_or(Ok(Restart::No), restart)?;
    if let Some(node) = fields.filled("stop_grace_period") {
        let grace_ns = node.quantity(Unit::Nanoseconds, Parameter::GraceNs.limits())?;
        service.stop_grace_ns = grace_ns.unsigned_abs();
    }
    if let Some(name) =
        fields.string("stop_signal")?.or(image.stop_signal.clone()).filter(|it| !it.is_empty())
    {
        let node = fields.get("stop_signal").unwrap_or(&entry.node);
        service.stop_signal =
            Some(signal(&name).ok_or_else(|| node.error(format_args!("`{name}` is no signal")))?);
    }
    let inherited = image.healthcheck.clone().unwrap_or_default();
    service.healthcheck =
        health::read(fields.get("healthcheck"), &inherited, &entry.node, context)?;
    for item in fields.get("post_start").map_or(Ok(Vec::new()), Node::items)? {
        let fields = keys::HOOK.read(&item, context)?;
        let argv = words(fields.require("command")?, context)?;
        if argv.is_empty() {
            return Err(item.error("the `command` is empty"));
        }
        let environment =
            environment::assign(fields.get("environment"), Default::default(), context)?;
        let user = fields.filled("user").map(user).transpose()?;
        service.post_start.push(Hook {
            argv,
            environment,
            working_dir: working_dir(&fields)?,
            user,
        });
    }
    Ok(())
}

fn signal(name: &str) -> Option<u8> {
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM \
        STKFLT CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
    const FIRST_REAL_TIME: u8 = 34;
    let name = name.trim().to_ascii_uppercase();
    let name = name.trim_start_matches("SIG");
    let real_time =
        || name.strip_prefix("RTMIN+")?.parse::<u8>().ok()?.checked_add(FIRST_REAL_TIME);
    let named = NAMES
        .split_whitespace()
        .zip(1..)
        .find(|&(known, _)| known == name)
        .map(|(_, number)| number);
    named.or(name.parse().ok()).or_else(real_time).filter(|number| (1..=64).contains(number))
}

fn argv(
    entry: &Entry,
    fields: &Fields,
    image: &ImageDefaults,
    context: &mut Context,
) -> Result<Vec<String>> {
    let mut given = |key| fields.get(key).map(|node| words(node, context)).transpose();
    let (entrypoint, command) = match (given("entrypoint")?, given("command")?) {
        // The image's command is meant for its own entrypoint.
        (Some(entrypoint), command) => (Some(entrypoint), command),
        (None, command) => (image.entrypoint.clone(), command.or(image.cmd.clone())),
    };
    // One empty word is Docker's way to clear an entrypoint.
    let entrypoint = entrypoint.filter(|words| *words != [""]);
    let argv: Vec<_> = entrypoint.into_iter().chain(command).flatten().collect();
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
