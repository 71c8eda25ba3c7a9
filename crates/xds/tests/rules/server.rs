//! A control plane and its adapter, on one loopback port.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use elsewhen_xds::adapter::{Named, ResourceRequest, SetStateRequest};
use elsewhen_xds::{Service, Variant};
use prost::Message;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::body::Body;
use tonic::server::Grpc;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::stream::{Ask, Reply, Stream};

#[derive(Clone, Default)]
pub struct Stored {
    pub version: String,
    pub ttl_seconds: u32,
    pub alias: String,
}

#[derive(Clone, Default)]
pub struct State {
    pub versions: BTreeMap<Service, String>,
    pub resources: BTreeMap<(Service, String), Stored>,
    pub streams_opened: usize,
}

type Shared = Arc<watch::Sender<State>>;

/// The server stops when this is dropped.
pub struct Server {
    pub address: String,
    _running: oneshot::Sender<()>,
}

impl Server {
    /// The server breaks the rule with this number, or no rule for 0.
    pub fn start(broken: u8) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let incoming =
            runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()) }).unwrap();
        let (address, (running, stopped)) =
            (incoming.local_addr().unwrap().to_string(), oneshot::channel());
        let shared = Shared::default();
        let service = service_fn(move |request| route(request, shared.clone(), broken));
        let serve = tonic::transport::Server::builder()
            .serve_with_incoming(service, incoming.with_nodelay(Some(true)));
        std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! { _ = serve => {}, _ = stopped => {} }
            })
        });
        Self { address, _running: running }
    }
}

async fn route(
    request: http::Request<Body>,
    shared: Shared,
    broken: u8,
) -> Result<http::Response<Body>, Infallible> {
    use envoy_types::pb::envoy::service::discovery::v3::*;
    let path = request.uri().path().to_owned();
    let mut methods =
        Variant::ALL.into_iter().flat_map(|variant| Service::ALL.map(|service| (variant, service)));
    let Some((variant, service)) =
        methods.find(|(variant, service)| variant.path(*service) == path)
    else {
        return Ok(match path.strip_prefix("/adapter.Adapter/").unwrap() {
            "SetState" | "ClearState" => unary(request, &shared, set_state).await,
            method => {
                unary(request, &shared, |state, request| change(state, method, request)).await
            }
        });
    };
    shared.send_modify(|state| state.streams_opened += 1);
    let stream = Stream::new(variant, service, broken, shared.borrow().streams_opened);
    Ok(match variant.is_delta {
        true => {
            streaming::<DeltaDiscoveryRequest, DeltaDiscoveryResponse>(request, stream, shared)
                .await
        }
        false => streaming::<DiscoveryRequest, DiscoveryResponse>(request, stream, shared).await,
    })
}

async fn unary<Q: Message + Default + 'static>(
    request: http::Request<Body>,
    shared: &Shared,
    work: impl Fn(&mut State, Q),
) -> http::Response<Body> {
    let service = service_fn(|request: Request<Q>| {
        shared.send_modify(|state| work(state, request.into_inner()));
        async { Ok(Response::new(())) }
    });
    Grpc::new(ProstCodec::default()).unary(service, request).await
}

fn set_state(state: &mut State, SetStateRequest { version, resources, .. }: SetStateRequest) {
    let stored = Stored { version: version.clone(), ..Stored::default() };
    let keys = resources.iter().map(|any| {
        (Service::of_type(&any.type_url).unwrap(), Named::decode(&*any.value).unwrap().name)
    });
    state.resources = keys.map(|key| (key, stored.clone())).collect();
    state.versions = Service::ALL.map(|service| (service, version.clone())).into();
}

fn change(state: &mut State, method: &str, request: ResourceRequest) {
    let ResourceRequest { type_url, resource_name, version, ttl_seconds, alias, .. } = request;
    let key = (Service::of_type(&type_url).unwrap(), resource_name);
    state.versions.insert(key.0, version.clone());
    match method {
        "RemoveResource" => state.resources.remove(&key),
        _ => state.resources.insert(key, Stored { version, ttl_seconds, alias }),
    };
}

async fn streaming<Q, A>(
    request: http::Request<Body>,
    stream: Stream,
    shared: Shared,
) -> http::Response<Body>
where
    Q: Message + Default + Into<Ask> + 'static,
    A: Message + From<Reply> + 'static,
{
    let service = service_fn(|request: Request<Streaming<Q>>| {
        let (mut requests, mut stream, mut changes) =
            (request.into_inner(), stream.clone(), shared.subscribe());
        let (sender, responses) = mpsc::unbounded_channel::<Result<A, Status>>();
        tokio::spawn(async move {
            loop {
                let taken = tokio::select! {
                    request = requests.message() => match request {
                        Ok(Some(request)) => stream.take(request.into(), &changes.borrow()),
                        _ => return,
                    },
                    _ = changes.changed() => Ok(()),
                };
                if let Err(status) = taken {
                    return drop(sender.send(Err(status)));
                }
                stream
                    .replies(&changes.borrow())
                    .into_iter()
                    .for_each(|reply| drop(sender.send(Ok(reply.into()))));
            }
        });
        async { Ok(Response::new(UnboundedReceiverStream::new(responses))) }
    });
    Grpc::new(ProstCodec::default()).streaming(service, request).await
}
