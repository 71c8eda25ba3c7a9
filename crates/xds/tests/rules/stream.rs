//! The server's side of one stream. Each `breaks(N)` marks how it departs from rule N.

use std::collections::{BTreeMap, BTreeSet};

use elsewhen_xds::adapter::Named;
use elsewhen_xds::{Service, Variant};
use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::*;
use envoy_types::pb::google::protobuf::{Any, Duration};
use prost::Message;
use tonic::Status;

use crate::server::{State, Stored};

#[derive(Default)]
pub struct Ask {
    node: Option<Node>,
    type_url: String,
    nonce: String,
    is_nack: bool,
    subscribe: Vec<String>,
    unsubscribe: Vec<String>,
    /// All the names that the client wants, in the state-of-the-world protocol.
    names: Option<Vec<String>>,
    is_resuming: bool,
    held: BTreeMap<String, String>,
}

impl From<DiscoveryRequest> for Ask {
    fn from(it: DiscoveryRequest) -> Self {
        let (is_nack, is_resuming) = (it.error_detail.is_some(), !it.version_info.is_empty());
        Self {
            node: it.node,
            type_url: it.type_url,
            nonce: it.response_nonce,
            is_nack,
            is_resuming,
            names: Some(it.resource_names),
            ..Self::default()
        }
    }
}

impl From<DeltaDiscoveryRequest> for Ask {
    fn from(it: DeltaDiscoveryRequest) -> Self {
        Self {
            node: it.node,
            type_url: it.type_url,
            nonce: it.response_nonce,
            is_nack: it.error_detail.is_some(),
            subscribe: it.resource_names_subscribe,
            unsubscribe: it.resource_names_unsubscribe,
            names: None,
            is_resuming: !it.initial_resource_versions.is_empty(),
            held: it.initial_resource_versions.into_iter().collect(),
        }
    }
}

pub struct Reply {
    type_url: String,
    nonce: String,
    version: String,
    resources: Vec<Resource>,
    removed: Vec<String>,
}

impl From<Reply> for DiscoveryResponse {
    fn from(Reply { type_url, nonce, version, resources, .. }: Reply) -> Self {
        let pack = |it: Resource| match it.ttl {
            Some(_) => Any {
                type_url: "type.googleapis.com/envoy.service.discovery.v3.Resource".into(),
                value: it.encode_to_vec(),
            },
            None => it.resource.unwrap(),
        };
        Self {
            type_url,
            nonce,
            version_info: version,
            resources: resources.into_iter().map(pack).collect(),
            ..Self::default()
        }
    }
}

impl From<Reply> for DeltaDiscoveryResponse {
    fn from(Reply { type_url, nonce, resources, removed, .. }: Reply) -> Self {
        Self { type_url, nonce, resources, removed_resources: removed, ..Self::default() }
    }
}

#[derive(Clone, Default)]
struct Watch {
    names: BTreeSet<String>,
    has_named: bool,
    /// What the client holds, with its versions.
    sent: BTreeMap<String, String>,
    /// Names that must be sent, or else reported missing, whatever the client holds.
    owed: BTreeSet<String>,
    nonce: String,
    is_frozen: bool,
}

#[derive(Clone)]
pub struct Stream {
    variant: Variant,
    service: Service,
    broken: u8,
    /// The stream's number among the server's streams, from 1.
    number: usize,
    features: Vec<String>,
    watches: BTreeMap<Service, Watch>,
    nonces: u64,
    /// A cluster has changed since its endpoints were sent.
    is_warming: bool,
}

impl Stream {
    pub fn new(variant: Variant, service: Service, broken: u8, number: usize) -> Self {
        Self {
            variant,
            service,
            broken,
            number,
            features: Vec::new(),
            watches: BTreeMap::new(),
            nonces: 0,
            is_warming: false,
        }
    }

    pub fn take(&mut self, mut ask: Ask, state: &State) -> Result<(), Status> {
        let (broken, is_delta) = (self.broken, self.variant.is_delta);
        let breaks = |rule| broken == rule;
        if breaks(4) && ask.node.is_none()
            || breaks(21) && ask.type_url.is_empty()
            || breaks(14)
                && (self.number == 2 || ask.names.as_ref().unwrap_or(&ask.subscribe).len() > 1)
        {
            return Err(Status::invalid_argument("refused"));
        }
        self.features.extend(ask.node.iter().flat_map(|node| node.client_features.clone()));
        if breaks(31) && ask.is_nack {
            self.watches.values_mut().for_each(|watch| watch.is_frozen = true);
        }
        let service = Service::of_type(&ask.type_url).unwrap_or(self.service);
        let (is_first, watch) =
            (!self.watches.contains_key(&service), self.watches.entry(service).or_default());
        let is_stale = !ask.nonce.is_empty() && ask.nonce != watch.nonce;
        if is_stale && if is_delta { breaks(23) } else { !breaks(19) } || breaks(18) && !is_first {
            return Ok(());
        }
        if let Some(names) = ask.names.take() {
            ask.unsubscribe = watch
                .names
                .iter()
                .filter(|it| {
                    !names.contains(it) && (*it != "*" || watch.has_named || !names.is_empty())
                })
                .cloned()
                .collect();
            ask.subscribe = names.into_iter().filter(|it| !watch.names.contains(it)).collect();
        }
        if breaks(27) && ask.unsubscribe.iter().any(|it| !watch.names.contains(it)) {
            return Err(Status::invalid_argument("unknown name"));
        }
        let is_plain = !is_first && ask.subscribe.is_empty() && ask.unsubscribe.is_empty();
        let is_warming =
            service == Service::Eds && is_plain && std::mem::take(&mut self.is_warming);
        if is_plain && breaks(6) || ask.is_nack && breaks(7) || is_warming && !breaks(33) {
            watch.owed.extend(watch.sent.keys().cloned());
        }
        watch.is_frozen |= breaks(7) && ask.is_nack;
        watch.subscribe(&ask, service, is_first, state, breaks);
        Ok(())
    }

    pub fn replies(&mut self, state: &State) -> Vec<Reply> {
        let mut services: Vec<_> = self.watches.keys().copied().collect();
        if self.broken == 32 {
            services.reverse();
        }
        services.into_iter().filter_map(|service| self.reply(service, state)).collect()
    }

    fn reply(&mut self, service: Service, state: &State) -> Option<Reply> {
        let (broken, is_delta, watch) =
            (self.broken, self.variant.is_delta, self.watches.get_mut(&service)?);
        let breaks = |rule| broken == rule;
        if breaks(9) {
            watch.names.retain(|name| state.resources.contains_key(&(service, name.clone())));
        }
        let is_wanted = |name: &str, stored: &Stored| {
            watch.names.contains(name)
                || watch.names.contains("*") && !breaks(10)
                || watch.names.contains(&stored.alias) && !breaks(30)
        };
        let existing = state
            .resources
            .iter()
            .filter(|((of, name), stored)| *of == service && is_wanted(name, stored));
        let wanted: BTreeMap<_, _> = existing
            .map(|((_, name), stored)| (name.clone(), stored))
            .filter(|it| !(breaks(1) && it.0 == "B"))
            .collect();
        let owed = std::mem::take(&mut watch.owed);
        let is_due = |name: &String| {
            owed.contains(name)
                || !watch.is_frozen && watch.sent.get(name) != Some(&wanted[name].version)
        };
        let mut names: Vec<_> = wanted.keys().filter(|name| is_due(name)).cloned().collect();
        let vanished = watch.sent.keys().filter(|_| !breaks(25) && !breaks(17));
        let missing = owed.iter().filter(|name| {
            is_delta && !breaks(26) && *name != "*" && wanted.values().all(|it| it.alias != **name)
        });
        let removed: BTreeSet<_> =
            vanished.chain(missing).filter(|name| !wanted.contains_key(*name)).cloned().collect();
        if names.is_empty() && (removed.is_empty() || !is_delta && !service.is_whole()) {
            return None;
        }
        self.is_warming |= service == Service::Cds && !is_delta && !watch.sent.is_empty();
        if !is_delta && service.is_whole() && !breaks(16) {
            names = wanted.keys().cloned().collect();
        }
        watch.sent.retain(|name, _| !removed.contains(name));
        watch.sent.extend(names.iter().map(|name| (name.clone(), wanted[name].version.clone())));
        if breaks(5) {
            names.extend(names.first().cloned());
        }
        self.nonces += 1;
        watch.nonce = if breaks(2) { String::new() } else { self.nonces.to_string() };
        Some(Reply {
            type_url: if breaks(3) {
                "type.googleapis.com/envoy.api.v2.Cluster"
            } else {
                service.type_url()
            }
            .into(),
            nonce: watch.nonce.clone(),
            version: if breaks(15) {
                self.number.to_string()
            } else {
                state.versions[&service].clone()
            },
            resources: names
                .iter()
                .map(|name| self.resource(service, name, wanted[name]))
                .collect(),
            removed: removed.into_iter().collect(),
        })
    }

    fn resource(&self, service: Service, name: &str, stored: &Stored) -> Resource {
        let has = |feature: &str| self.features.iter().any(|it| it.ends_with(feature));
        let can_wrap = self.variant.is_delta || has("resource-in-sotw") || self.broken == 35;
        let has_ttl =
            stored.ttl_seconds > 0 && can_wrap && (has("resource-ttl") || self.broken == 34);
        Resource {
            name: if self.broken == 22 { "" } else { name }.into(),
            version: stored.version.clone(),
            aliases: Vec::from_iter(Some(stored.alias.clone()).filter(|it| !it.is_empty())),
            resource: Some(Any {
                type_url: service.type_url().into(),
                value: Named { name: name.into() }.encode_to_vec(),
            }),
            ttl: has_ttl.then(|| Duration {
                seconds: i64::from(stored.ttl_seconds) + i64::from(self.broken == 34),
                nanos: 0,
            }),
            ..Resource::default()
        }
    }
}

impl Watch {
    fn subscribe(
        &mut self,
        ask: &Ask,
        service: Service,
        is_first: bool,
        state: &State,
        breaks: impl Fn(u8) -> bool,
    ) {
        let version = |name: &String| {
            state.resources.get(&(service, name.clone())).map(|it| it.version.clone())
        };
        for name in &ask.unsubscribe {
            self.names.remove(name);
            let is_covered = self.names.contains("*");
            self.owed.extend(Some(name.clone()).filter(|_| is_covered && !breaks(28)));
            self.sent.retain(|sent, _| is_covered || self.names.contains(sent));
        }
        let added = ask.subscribe.iter().filter(|name| !breaks(9) || version(name).is_some());
        for name in added {
            let is_new = self.names.insert(name.clone());
            let is_taken_as_held =
                breaks(8) && !is_first || (breaks(20) || breaks(29)) && ask.is_resuming && is_first;
            if is_taken_as_held {
                self.sent.extend(version(name).map(|version| (name.clone(), version)));
            } else if let Some(held) = ask.held.get(name) {
                self.sent.insert(name.clone(), held.clone());
            } else if is_new || !breaks(24) {
                self.owed.insert(name.clone());
            }
        }
        self.has_named |= !ask.subscribe.is_empty();
        if is_first && !self.has_named && service.is_whole() && !breaks(11)
            || breaks(12) && self.names.is_empty()
        {
            self.names.insert("*".into());
        }
        if breaks(13) && self.names.len() > 1 && self.names.remove("*") {
            self.is_frozen = true;
        }
    }
}
