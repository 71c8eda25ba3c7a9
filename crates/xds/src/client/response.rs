//! One form for the responses of both protocols.

use std::fmt;

use envoy_types::pb::envoy::service::discovery::v3::{
    DeltaDiscoveryResponse, DiscoveryResponse, Resource,
};
use envoy_types::pb::google::protobuf::Any;
use prost::Message;

use crate::Service;
use crate::adapter::Named;

const WRAPPER: &str = "type.googleapis.com/envoy.service.discovery.v3.Resource";

#[derive(Clone, Default)]
pub struct Response {
    /// The service is taken from the stream or the resources where possible, so that a wrong
    /// `type_url` breaks only its own rule.
    pub service: Option<Service>,
    pub type_url: String,
    pub nonce: String,
    /// The version is empty in the delta protocol.
    pub version: String,
    pub resources: Vec<Delivered>,
    pub removed: Vec<String>,
    /// The client's count of `prompts` when this response came.
    pub prompts: usize,
}

#[derive(Clone, PartialEq)]
pub struct Delivered {
    pub name: String,
    pub version: String,
    /// A heartbeat has no body.
    pub body: Option<Any>,
    pub aliases: Vec<String>,
    pub ttl_seconds: Option<i64>,
    /// The resource came inside a `Resource` message that gave its name.
    pub is_wrapped: bool,
}

impl From<Resource> for Delivered {
    fn from(Resource { name, version, resource: body, aliases, ttl, .. }: Resource) -> Self {
        let inner =
            body.as_ref().and_then(|body| Named::decode(&*body.value).ok()).unwrap_or_default();
        let (is_wrapped, ttl_seconds) = (!name.is_empty(), ttl.map(|ttl| ttl.seconds));
        Self {
            name: if is_wrapped { name } else { inner.name },
            version,
            body,
            aliases,
            ttl_seconds,
            is_wrapped,
        }
    }
}

impl From<DiscoveryResponse> for Response {
    fn from(
        DiscoveryResponse { version_info: version, resources, type_url, nonce, .. }: DiscoveryResponse,
    ) -> Self {
        let unwrap = |any: Any| {
            let wrapper = Resource::decode(&*any.value).ok().filter(|_| any.type_url == WRAPPER);
            let wrapper =
                wrapper.unwrap_or(Resource { resource: Some(any), ..Resource::default() });
            Delivered { version: version.clone(), ..wrapper.into() }
        };
        Self {
            resources: resources.into_iter().map(unwrap).collect(),
            type_url,
            nonce,
            version,
            ..Self::default()
        }
    }
}

impl From<DeltaDiscoveryResponse> for Response {
    fn from(
        DeltaDiscoveryResponse { resources, type_url, removed_resources, nonce, .. }: DeltaDiscoveryResponse,
    ) -> Self {
        let resources = resources.into_iter().map(Delivered::from).collect();
        Self { resources, type_url, nonce, removed: removed_resources, ..Self::default() }
    }
}

impl Response {
    pub fn find(&self, name: &str) -> Option<&Delivered> {
        self.resources.iter().find(|it| {
            it.body.is_some() && (it.name == name || it.aliases.iter().any(|it| it == name))
        })
    }

    pub fn names(&self) -> Vec<&str> {
        self.resources.iter().map(|it| &*it.name).collect()
    }

    pub(super) fn service_by_contents(&self) -> Option<Service> {
        let types = self.resources.iter().flat_map(|it| &it.body).map(|body| &body.type_url);
        types.chain([&self.type_url]).find_map(|it| Service::of_type(it))
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |it: &Delivered| {
            let version = (it.version != self.version).then(|| format!("@{:.8}", it.version));
            let ttl = it.ttl_seconds.map(|seconds| format!(" for {seconds}s"));
            [Some(it.name.clone()), version, ttl].into_iter().flatten().collect::<String>()
        };
        let service = Service::of_type(&self.type_url)
            .map_or(format!("{:?}", self.type_url), |it| it.to_string());
        write!(
            f,
            "{service} [{}]",
            self.resources.iter().map(describe).collect::<Vec<_>>().join(", ")
        )?;
        if !self.removed.is_empty() {
            write!(f, ", removed [{}]", self.removed.join(", "))?;
        }
        if !self.version.is_empty() {
            write!(f, ", version {:?}", self.version)?;
        }
        write!(f, ", nonce {:?}", self.nonce)
    }
}
