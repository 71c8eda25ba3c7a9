//! What the steps of one scenario share: the client, and what was done to the target.

use std::collections::BTreeMap;

use elsewhen_scenarios::Arguments;
use envoy_types::pb::google::protobuf::Any;
use prost::Message;
use tonic::Code;

use crate::adapter::{Named, ResourceRequest, SetStateRequest};
use crate::client::{Client, Delivered, Habits, Request, Response};
use crate::link::Link;
use crate::steps::{Done, Stop};
use crate::{Service, Variant};

/// Versions of our own choosing start here, clear of those that scenarios choose.
const FIRST_FRESH_VERSION: usize = 1_000;

/// The latest change to a resource.
#[derive(Clone, Default)]
struct Change {
    /// How many responses had come before the change.
    at: usize,
    /// The version that the client had last been sent.
    outdated: Option<String>,
}

pub struct Session<'a> {
    pub link: &'a Link,
    pub client: Client<'a>,
    /// The resources that exist.
    state: BTreeMap<(Service, String), Change>,
    /// The service that a step means if it names none, which is the first one of the setup.
    usual: Service,
    /// How many responses had come when the latest run of actions began.
    pub mark: usize,
    is_acting: bool,
}

impl<'a> Session<'a> {
    pub fn new(link: &'a Link, variant: Variant) -> Self {
        let client = Client::new(link, variant, Habits::default());
        Self {
            link,
            client,
            state: BTreeMap::new(),
            usual: Service::Cds,
            mark: 0,
            is_acting: false,
        }
    }

    /// Clears the target's state, and returns the messages that were exchanged.
    pub fn finish(mut self) -> Result<Vec<String>, String> {
        let transcript = std::mem::take(&mut self.client.transcript);
        self.client.disconnect();
        let request =
            SetStateRequest { node: self.link.settings.node.clone(), ..SetStateRequest::default() };
        match self.call("ClearState", String::new(), request) {
            Err(Stop::Fatal(cause)) => Err(cause),
            _ => Ok(transcript),
        }
    }

    /// Asks for one cluster, to see whether the target answers at all.
    pub fn probe(&mut self) -> Done {
        let names = vec![String::from("A")];
        self.set_state(&[Service::Cds], &names, "1")?;
        self.act().ask(Service::Cds, Request { subscribe: names, ..Request::default() });
        self.expect("a response", |it| !it.responses.is_empty())
    }

    pub fn service(&self, arguments: &Arguments) -> Service {
        arguments
            .get("service")
            .map_or(self.usual, |name| Service::named(name).expect("it was checked"))
    }

    /// Call this before an action. The expectations that follow look at what came after.
    pub fn act(&mut self) -> &mut Client<'a> {
        if !std::mem::replace(&mut self.is_acting, true) {
            self.mark = self.client.responses.len();
        }
        &mut self.client
    }

    pub fn expect(
        &mut self,
        what: impl std::fmt::Display,
        is_met: impl Fn(&Client) -> bool,
    ) -> Done {
        let timeout = self.link.settings.timeout;
        self.is_acting = false;
        let is_met = self.client.listen(timeout, is_met).map_err(Stop::Failed)?;
        if is_met {
            Ok(())
        } else {
            Err(Stop::Failed(format!("expected {what} within {timeout:?}")))
        }
    }

    /// Waits out the quiet period, unless `objection` finds fault with a response from `first` on.
    pub fn expect_none(
        &mut self,
        first: usize,
        objection: impl Fn(&Response) -> Option<String>,
    ) -> Done {
        let find = |client: &Client| client.responses[first..].iter().find_map(&objection);
        self.is_acting = false;
        self.client
            .listen(self.link.settings.quiet, |client| find(client).is_some())
            .map_err(Stop::Failed)?;
        find(&self.client).map_or(Ok(()), |cause| Err(Stop::Failed(cause)))
    }

    /// Gives the server time to read a request that needs no answer.
    pub fn settle(&mut self) -> Done {
        self.client.listen(self.link.settings.quiet, |_| false).map(drop).map_err(Stop::Failed)
    }

    /// How many responses had come when a resource last changed.
    pub fn changed_at(&self, service: Service, name: &str) -> usize {
        self.state.get(&(service, name.into())).map_or(0, |change| change.at)
    }

    /// Returns a function that finds the first response with the current version of a resource.
    pub fn arrival(
        &self,
        service: Service,
        name: &str,
    ) -> impl Fn(&Client) -> Option<usize> + use<> {
        let key = (service, name.to_owned());
        let Change { at, outdated } = self.state.get(&key).cloned().unwrap_or_default();
        move |client| {
            let is_new = |it: &Delivered| Some(&it.version) != outdated.as_ref();
            (at..client.responses.len()).find(|&index| {
                let response = &client.responses[index];
                response.service == Some(service) && response.find(&key.1).is_some_and(is_new)
            })
        }
    }

    pub fn existing(&self, service: Service) -> Vec<String> {
        self.state.keys().filter(|key| key.0 == service).map(|key| key.1.clone()).collect()
    }

    pub fn set_state(&mut self, services: &[Service], names: &[String], version: &str) -> Done {
        let keys: Vec<_> = services
            .iter()
            .flat_map(|&service| names.iter().map(move |name| (service, name.clone())))
            .collect();
        let named = |(service, name): &(Service, String)| Any {
            type_url: service.type_url().into(),
            value: Named { name: name.clone() }.encode_to_vec(),
        };
        let (node, resources) = (self.link.settings.node.clone(), keys.iter().map(named).collect());
        self.state = keys
            .into_iter()
            .map(|key| (key.clone(), self.state.remove(&key).unwrap_or_default()))
            .collect();
        self.usual = services[0];
        let services: Vec<_> = services.iter().map(Service::to_string).collect();
        let text = format!("{} [{}], version {version:?}", services.join(", "), names.join(", "));
        self.call("SetState", text, SetStateRequest { node, version: version.into(), resources })
    }

    /// Calls a method of the adapter for each of the step's resources.
    pub fn change(&mut self, method: &str, arguments: &Arguments) -> Done {
        let service = self.service(arguments);
        for name in arguments.list("resources") {
            let responses = self.client.responses.iter().filter(|it| it.service == Some(service));
            let outdated = responses
                .rev()
                .find_map(|it| Some(it.find(&name)?.version.clone()))
                .filter(|_| method == "UpdateResource");
            let (key, at) = ((service, name.clone()), self.client.responses.len());
            match method {
                "RemoveResource" => self.state.remove(&key),
                _ => self.state.insert(key, Change { at, outdated }),
            };
            let fresh = (FIRST_FRESH_VERSION + self.client.prompts).to_string();
            let request = ResourceRequest {
                node: self.link.settings.node.clone(),
                type_url: service.type_url().into(),
                resource_name: name,
                version: arguments.get("version").map_or(fresh, String::from),
                ttl_seconds: arguments
                    .get("seconds")
                    .map_or(0, |it| it.parse().expect("it was checked")),
                alias: arguments.get("alias").unwrap_or_default().into(),
            };
            self.call(
                method,
                format!("{service} {}, version {:?}", request.resource_name, request.version),
                request,
            )?;
        }
        Ok(())
    }

    fn call(&mut self, method: &str, text: String, request: impl Message + 'static) -> Done {
        self.act().prompts += 1;
        self.client.note(format!("adapter: {method} {text}"));
        self.link.call_adapter(method, request).map_err(|status| {
            if status.code() == Code::Unimplemented
                && ["SetResourceTtl", "AddAlias"].contains(&method)
            {
                return Stop::Skipped(format!("the adapter has no {method}"));
            }
            let (address, code) = (&self.link.settings.adapter, status.code());
            Stop::Fatal(format!(
                "the adapter at {address} failed {method} with {code:?}: {}",
                status.message()
            ))
        })
    }
}
