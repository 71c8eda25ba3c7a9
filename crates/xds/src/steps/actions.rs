//! Steps that change the target, or make the client do something.

use std::time::Duration;

use elsewhen_scenarios::Arguments;

use super::{Action, Done, Stop, services};
use crate::client::{Client, Request};
use crate::session::Session;

#[rustfmt::skip]
pub const ALL: &[(&str, Action)] = &[
    ("a target setup with service {services}, resources {resources}, and starting version {version}", set_up),
    ("a target setup with multiple services {services}, each with resources {resources}, and starting version {version}", set_up),
    ("a target setup with {services}, {resources}, and {version}", set_up),
    ("the target has {resources} for {services}[ at version {version}]", set_up),
    ("(the|a) resource[s] {resources} (is|are) added[ to the {service}][ (with|at) version {version}]", |it, a| it.change("AddResource", a)),
    ("(the|a) [resource[s] ]{resources}[ of (service|the) {service}] (is|are) updated[ to (version|the) {version}]", |it, a| it.change("UpdateResource", a)),
    ("(the|a) resource[s] {resources} (is|are) removed[ from the {service}]", |it, a| it.change("RemoveResource", a)),
    ("the resource {resources} is given a TTL of {seconds} seconds", |it, a| it.change("SetResourceTtl", a)),
    ("the resource {resources} is given the alias {alias}", |it, a| it.change("AddAlias", a)),

    ("the Client does a wildcard subscription[ to {service}]", subscribe),
    ("the Client subscribes to [a subset of resources, |resource[s] ]{resources}[[,] for {service}]", subscribe),
    ("the Client subscribes to {resources} with a stale nonce", subscribe_with_stale_nonce),
    (r"the Client updates subscription to a resource\({resources}\) of {service} with version {version}", keep_only),
    ("the Client unsubscribes from all resources[ for {service}]", keep_only),
    ("the Client unsubscribes from [resource[s] ]{resources}[ for [service ]{service}]", unsubscribe),
    ("the Client stops answering", |it, _| with(it, |client| client.habits.is_silent = true)),
    ("the Client rejects the response[ for {service}][ and subscribes to {resources}]", |it, a| answer(it, a, true)),
    ("the Client accepts the response[ for {service}][ and subscribes to {resources}]", |it, a| answer(it, a, false)),
    ("the Client disconnects", |it, _| with(it, |client| client.disconnect())),
    ("the Client reconnects[ and subscribes to {resources}]", reconnect),
    ("the Client reconnects with no versions", reconnect_afresh),
    ("the Client opens a second stream", |it, _| with(it, |client| client.abandon_streams())),
    ("the Client reconnects whenever its stream breaks", |it, _| with(it, |client| client.habits.reconnects = true)),
    ("the Client sends its node only once", |it, _| with(it, |client| client.habits.sends_node_once = true)),
    ("the Client leaves out the type URL", |it, _| with(it, |client| client.habits.omits_type_url = true)),
    ("the Client has the features {features}", |it, a| with(it, |client| client.habits.features = a.list("features"))),
    ("{seconds} second[s] pass[es]", wait),
];

fn with(session: &mut Session, work: impl FnOnce(&mut Client)) -> Done {
    work(session.act());
    Ok(())
}

fn set_up(session: &mut Session, arguments: &Arguments) -> Done {
    session.set_state(
        &services(arguments),
        &arguments.list("resources"),
        arguments.get("version").unwrap_or("1"),
    )
}

fn subscribe(session: &mut Session, arguments: &Arguments) -> Done {
    let (service, subscribe) = (session.service(arguments), arguments.list("resources"));
    with(session, |client| client.ask(service, Request { subscribe, ..Request::default() }))
}

fn subscribe_with_stale_nonce(session: &mut Session, arguments: &Arguments) -> Done {
    let (service, subscribe) = (session.service(arguments), arguments.list("resources"));
    let [stale, .., _] = &session.client.subscription(service).nonces[..] else {
        return Err(Stop::Failed("no nonce is stale before the second response".into()));
    };
    let nonce = Some(stale.clone());
    with(session, |client| client.ask(service, Request { subscribe, nonce, ..Request::default() }))
}

fn unsubscribe(session: &mut Session, arguments: &Arguments) -> Done {
    let (service, unsubscribe) = (session.service(arguments), arguments.list("resources"));
    session.act().ask(service, Request { unsubscribe, ..Request::default() });
    session.settle()
}

fn keep_only(session: &mut Session, arguments: &Arguments) -> Done {
    let (service, mut subscribe) = (session.service(arguments), arguments.list("resources"));
    let names = &session.client.subscription(service).names;
    let unsubscribe = names.iter().filter(|name| !subscribe.contains(name)).cloned().collect();
    subscribe.retain(|name| !names.contains(name));
    session.act().ask(service, Request { subscribe, unsubscribe, ..Request::default() });
    session.settle()
}

/// Accepts or rejects the last response. The client then goes back to acknowledging responses by
/// itself.
fn answer(session: &mut Session, arguments: &Arguments, is_rejection: bool) -> Done {
    let (service, subscribe) = (session.service(arguments), arguments.list("resources"));
    let last = session.client.responses.iter().rfind(|it| it.service == Some(service)).cloned();
    let last =
        last.ok_or_else(|| Stop::Failed(format!("there is no {service} response to answer")))?;
    with(session, |client| {
        if !is_rejection {
            client.subscription(service).version = last.version;
        }
        client.habits.is_silent = false;
        client.ask(
            service,
            Request { subscribe, nonce: Some(last.nonce), is_rejection, ..Request::default() },
        );
    })
}

fn reconnect(session: &mut Session, arguments: &Arguments) -> Done {
    let service = session.service(arguments);
    with(session, |client| {
        client.subscription(service).names.extend(arguments.list("resources"));
        client.reconnect();
    })
}

fn reconnect_afresh(session: &mut Session, _: &Arguments) -> Done {
    with(session, |client| {
        for state in client.subscriptions.values_mut() {
            (state.version, state.held) = Default::default();
        }
        client.reconnect();
    })
}

fn wait(session: &mut Session, arguments: &Arguments) -> Done {
    let time = Duration::from_secs(arguments["seconds"].parse().expect("it was checked"));
    session.act().listen(time, |_| false).map(drop).map_err(Stop::Failed)
}
