//! One form for the requests of both protocols.

use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::{DeltaDiscoveryRequest, DiscoveryRequest};
use envoy_types::pb::google::rpc::Status;

use super::Subscription;

/// What a request says beyond its subscription's state.
#[derive(Default)]
pub struct Request {
    pub subscribe: Vec<String>,
    pub unsubscribe: Vec<String>,
    /// By default a state-of-the-world request has the latest nonce, and a delta request has none.
    pub nonce: Option<String>,
    pub is_rejection: bool,
}

pub(super) struct Envelope {
    pub node: Option<Node>,
    pub type_url: String,
    /// This is the first request for its type on this stream.
    pub is_first: bool,
}

impl Request {
    fn error_detail(&self) -> Option<Status> {
        let code = tonic::Code::InvalidArgument.into();
        self.is_rejection.then(|| Status {
            code,
            message: "rejected by the test".into(),
            details: Vec::new(),
        })
    }

    /// Builds a state-of-the-world request, and its description for the transcript.
    pub(super) fn whole(
        self,
        Envelope { node, type_url, .. }: Envelope,
        state: &Subscription,
    ) -> (DiscoveryRequest, String) {
        let request = DiscoveryRequest {
            node,
            type_url,
            version_info: state.version.clone(),
            resource_names: state.names.clone(),
            error_detail: self.error_detail(),
            response_nonce: self.nonce.or(state.nonces.last().cloned()).unwrap_or_default(),
            ..DiscoveryRequest::default()
        };
        let text = format!(
            "wants [{}], version {:?}, nonce {:?}",
            state.names.join(", "),
            state.version,
            request.response_nonce
        );
        (request, text)
    }

    pub(super) fn delta(
        self,
        Envelope { node, type_url, is_first }: Envelope,
        state: &Subscription,
    ) -> (DeltaDiscoveryRequest, String) {
        let held = state.held.values().filter(|_| is_first);
        let request = DeltaDiscoveryRequest {
            node,
            type_url,
            error_detail: self.error_detail(),
            resource_names_subscribe: if is_first { state.names.clone() } else { self.subscribe },
            resource_names_unsubscribe: self.unsubscribe,
            initial_resource_versions: held
                .clone()
                .map(|it| (it.name.clone(), it.version.clone()))
                .collect(),
            response_nonce: self.nonce.unwrap_or_default(),
            ..DeltaDiscoveryRequest::default()
        };
        let held: Vec<_> = held.map(|it| format!("{}@{:.8}", it.name, it.version)).collect();
        let lists = [
            ("subscribes", &request.resource_names_subscribe),
            ("unsubscribes", &request.resource_names_unsubscribe),
            ("holds", &held),
        ];
        let lists = lists
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(verb, names)| format!("{verb} [{}], ", names.join(", ")));
        let text = format!("{}nonce {:?}", lists.collect::<String>(), request.response_nonce);
        (request, text)
    }
}
