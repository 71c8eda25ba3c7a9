//! Steps that wait for something from the server, or for nothing.

use std::collections::BTreeSet;

use elsewhen_scenarios::Arguments;

use super::{Action, Done, Stop, services};
use crate::client::{Client, Delivered, Request, Response};
use crate::session::Session;

#[rustfmt::skip]
pub const ALL: &[(&str, Action)] = &[
    ("the [Delta ]Client receives the resource[s] {resources} and version {version}[ for [[the ]service ]{service}]", receives),
    ("the [Delta ]Client receives only the resource[s] {resources} and version {version}[ for [[the ]service ]{service}]", receives_only),
    ("the Client receives the {resources} and {version}", receives),
    ("the [Delta ]Client receives notice that resource {resources} was removed for service {service}", learns_of_absence),
    ("the [Delta ]Client does not receive resource {resources} of service {service} at version {version}", is_not_sent),
    ("the Client does not receive any message[ from {service}]", hears_nothing),
    ("the Client sends an ACK to which the {service} does not respond", no_surplus),
    ("the service never responds more than necessary", no_surplus),
    ("the resources {resources} and version {version} for {service} came in a single response", came_together),
    ("for service {service}, no resource other than {resources} has same [version or ]nonce", came_alone),

    ("the Client is sent no resource", is_sent_no_resource),
    ("the Client is sent {resources}[ for {service}]", is_sent),
    ("the Client is sent {resources} for {service} once it asks again", is_sent_on_asking),
    ("the Client is sent the change to {resources}[ for {service}]", is_sent_change),
    ("the Client is not sent the change to {resources}", is_not_sent),
    ("the Client learns that {resources} (is gone|does not exist)", learns_of_absence),
    ("the Client comes to hold what a new client is sent", converges),
    ("the server has had time to answer", |it, _| it.expect_none(0, |_| None)),
    ("each of those responses holds {resources}", each_holds),
    ("the version is the same as before", keeps_version),
    ("{resources} came in the order {services}", came_in_order),
    ("every response has a nonce of its own", has_nonces),
    ("every response has the type URL of its resources", |it, _| every(it, "a type_url that is not its resources'", has_type)),
    ("no response names a resource twice", |it, _| every(it, "a name twice", has_no_twins)),
    ("every resource has a name and a version", |it, _| each(it, "no name or no version", |it| it.is_wrapped && !it.version.is_empty())),
    ("no resource has a TTL", |it, _| each(it, "a TTL", |it| it.ttl_seconds.is_none())),
    ("no resource is wrapped", |it, _| each(it, "a wrapper", |it| !it.is_wrapped)),
    ("any TTL is of {seconds} seconds", has_ttl),
];

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Done {
    if holds { Ok(()) } else { Err(Stop::Failed(otherwise())) }
}

/// The responses of the step's service, from the first that followed the latest actions.
fn recent<'a>(
    session: &'a Session,
    arguments: &Arguments,
) -> impl Iterator<Item = &'a Response> + use<'a> {
    let service = Some(session.service(arguments));
    session.client.responses[session.mark..].iter().filter(move |it| it.service == service)
}

/// Waits, for each of the step's resources, for a response from `first` on.
fn await_each(
    session: &mut Session,
    arguments: &Arguments,
    first: usize,
    what: &str,
    shows: impl Fn(&Response, &str) -> bool,
) -> Done {
    let service = session.service(arguments);
    arguments.list("resources").iter().try_for_each(|name| {
        let is_met = |client: &Client| {
            client.responses[first..]
                .iter()
                .any(|it| it.service == Some(service) && shows(it, name))
        };
        session.expect(format_args!("{service} resource {name:?}{what}"), is_met)
    })
}

fn is_sent(session: &mut Session, arguments: &Arguments) -> Done {
    await_each(session, arguments, session.mark, "", |response, name| response.find(name).is_some())
}

/// Asks again, and expects the resources. A server that has sent them unasked passes too.
fn is_sent_on_asking(session: &mut Session, arguments: &Arguments) -> Done {
    let service = session.service(arguments);
    session.client.ask(service, Request::default());
    is_sent(session, arguments)
}

fn is_sent_change(session: &mut Session, arguments: &Arguments) -> Done {
    let service = session.service(arguments);
    arguments.list("resources").iter().try_for_each(|name| {
        let arrival = session.arrival(service, name);
        session.expect(format_args!("a new version of {service} resource {name:?}"), |it| {
            arrival(it).is_some()
        })
    })
}

/// In the delta protocol the server chooses each resource's version, so only its newness counts.
fn receives(session: &mut Session, arguments: &Arguments) -> Done {
    if session.client.variant.is_delta {
        return is_sent_change(session, arguments);
    }
    let version = &arguments["version"];
    await_each(session, arguments, 0, &format!(" at version {version:?}"), |it, name| {
        it.version == version && it.find(name).is_some()
    })
}

fn receives_only(session: &mut Session, arguments: &Arguments) -> Done {
    receives(session, arguments)?;
    came_alone(session, arguments)
}

fn came_alone(session: &mut Session, arguments: &Arguments) -> Done {
    let (service, names) = (session.service(arguments), arguments.list("resources"));
    let last = session.client.responses.iter().rfind(|it| {
        it.service == Some(service) && names.iter().any(|name| it.find(name).is_some())
    });
    let last = last.ok_or_else(|| Stop::Failed(format!("no response held {names:?}")))?;
    require(last.resources.iter().all(|it| names.contains(&it.name)), || {
        format!("a response held more: {last}")
    })
}

fn came_together(session: &mut Session, arguments: &Arguments) -> Done {
    let (service, names, is_delta) =
        (session.service(arguments), arguments.list("resources"), session.client.variant.is_delta);
    let holds_all = |it: &Response| {
        it.service == Some(service)
            && (is_delta || it.version == arguments["version"])
            && names.iter().all(|name| it.find(name).is_some())
    };
    session.expect(format_args!("one response with all of {names:?}"), |it| {
        it.responses.iter().any(holds_all)
    })
}

fn learns_of_absence(session: &mut Session, arguments: &Arguments) -> Done {
    let is_delta = session.client.variant.is_delta;
    let what = if is_delta { " in removed_resources" } else { " to be left out of a response" };
    await_each(session, arguments, session.mark, what, |it, name| match is_delta {
        true => it.removed.iter().any(|it| it == name),
        false => it.find(name).is_none(),
    })
}

fn is_not_sent(session: &mut Session, arguments: &Arguments) -> Done {
    let service = session.service(arguments);
    arguments.list("resources").iter().try_for_each(|name| {
        let objection = |it: &Response| {
            (it.service == Some(service) && it.find(name).is_some())
                .then(|| format!("{name:?} was sent: {it}"))
        };
        session.expect_none(session.changed_at(service, name), objection)
    })
}

fn hears_nothing(session: &mut Session, arguments: &Arguments) -> Done {
    let service = Some(session.service(arguments));
    session.expect_none(session.mark, |it| {
        (it.service == service).then(|| format!("a response came: {it}"))
    })
}

fn is_sent_no_resource(session: &mut Session, _: &Arguments) -> Done {
    session.expect_none(session.mark, |it| {
        (!it.resources.is_empty()).then(|| format!("resources came: {it}"))
    })
}

/// A response is surplus if it only repeats the one before, and nothing has called for it.
fn no_surplus(session: &mut Session, _: &Arguments) -> Done {
    let surplus = |client: &Client| {
        let all = &client.responses;
        (1..all.len()).find(|&index| {
            let (it, before) =
                (&all[index], all[..index].iter().rfind(|it| it.service == all[index].service));
            before.is_some_and(|before| {
                (before.prompts, &before.resources, &before.removed)
                    == (it.prompts, &it.resources, &it.removed)
            })
        })
    };
    let quiet = session.link.settings.quiet;
    session.client.listen(quiet, |client| surplus(client).is_some()).map_err(Stop::Failed)?;
    let Some(index) = surplus(&session.client) else { return Ok(()) };
    Err(Stop::Failed(format!(
        "the server repeated itself after an ACK: {}",
        session.client.responses[index]
    )))
}

fn each_holds(session: &mut Session, arguments: &Arguments) -> Done {
    let names = arguments.list("resources");
    recent(session, arguments).try_for_each(|it| {
        require(names.iter().all(|name| it.find(name).is_some()), || {
            format!("a response lacks some of {names:?}: {it}")
        })
    })
}

fn keeps_version(session: &mut Session, arguments: &Arguments) -> Done {
    let before = session.client.responses[..session.mark].last().map(|it| &it.version);
    recent(session, arguments).try_for_each(|it| {
        require(Some(&it.version) == before, || format!("the same state has another version: {it}"))
    })
}

fn came_in_order(session: &mut Session, arguments: &Arguments) -> Done {
    let mut places = Vec::new();
    for service in services(arguments) {
        let arrival = session.arrival(service, &arguments["resources"]);
        session.expect(format_args!("the {service} resource"), |it| arrival(it).is_some())?;
        places.push((arrival(&session.client), service));
    }
    let is_in_order = places.is_sorted();
    places.sort();
    require(is_in_order, || {
        format!(
            "the order was {}",
            places.iter().map(|it| it.1.to_string()).collect::<Vec<_>>().join(", ")
        )
    })
}

fn every(session: &Session, fault: &str, is_sound: impl Fn(&Response) -> bool) -> Done {
    session
        .client
        .responses
        .iter()
        .try_for_each(|it| require(is_sound(it), || format!("a response has {fault}: {it}")))
}

fn each(session: &Session, fault: &str, is_sound: impl Fn(&Delivered) -> bool) -> Done {
    every(session, &format!("a resource with {fault}"), |it| it.resources.iter().all(&is_sound))
}

fn has_nonces(session: &mut Session, _: &Arguments) -> Done {
    let mut seen = BTreeSet::new();
    session.client.responses.iter().try_for_each(|it| {
        require(!it.nonce.is_empty() && seen.insert((it.service, &it.nonce)), || {
            format!("a response has no new nonce: {it}")
        })
    })
}

fn has_type(response: &Response) -> bool {
    let mut types = response.resources.iter().flat_map(|it| &it.body).map(|body| &*body.type_url);
    response.service.is_some_and(|it| it.type_url() == response.type_url)
        && types.all(|it| it == response.type_url)
}

fn has_no_twins(response: &Response) -> bool {
    response.names().iter().collect::<BTreeSet<_>>().len() == response.resources.len()
}

fn has_ttl(session: &mut Session, arguments: &Arguments) -> Done {
    let seconds = arguments["seconds"].parse().ok();
    each(session, "another TTL", |it| it.ttl_seconds.is_none() || it.ttl_seconds == seconds)
}

fn converges(session: &mut Session, _: &Arguments) -> Done {
    let mut newcomer =
        Client::new(session.link, session.client.variant, session.client.habits.clone());
    let wanted: Vec<_> = session
        .client
        .subscriptions
        .iter()
        .map(|(&service, it)| (service, it.names.clone()))
        .collect();
    for (service, subscribe) in wanted {
        let mut names = session.existing(service);
        names.retain(|name| {
            subscribe.is_empty() || subscribe.iter().any(|it| it == name || it == "*")
        });
        newcomer.ask(service, Request { subscribe, ..Request::default() });
        let bodies = |client: &Client| {
            // The state-of-the-world protocol cannot remove a route or an endpoint, so the client
            // may still hold one that is gone.
            let counts = |it: &&Delivered| {
                client.variant.is_delta || service.is_whole() || names.contains(&it.name)
            };
            let held = client.subscriptions[&service].held.values().filter(counts);
            held.map(|it| (it.name.clone(), it.body.clone())).collect::<Vec<_>>()
        };
        let has_all = |client: &Client| {
            names.iter().all(|name| client.subscriptions[&service].held.contains_key(name))
        };
        let is_served =
            newcomer.listen(session.link.settings.timeout, has_all).map_err(Stop::Failed)?;
        require(is_served, || format!("a new client was not sent {service} resources {names:?}"))?;
        let expected = bodies(&newcomer);
        session.expect(
            format_args!("the client to hold just the current {service} resources {names:?}"),
            |it| bodies(it) == expected,
        )?;
    }
    Ok(())
}
