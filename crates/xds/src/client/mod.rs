//! An xDS client that keeps every response, and behaves as a scenario tells it to.

mod request;
mod response;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::{
    DeltaDiscoveryRequest, DeltaDiscoveryResponse, DiscoveryRequest, DiscoveryResponse,
};
use tokio::sync::mpsc;
use tonic::Status;

use crate::link::{Link, Stream};
use crate::{Service, Variant};
use request::Envelope;
pub use request::Request;
pub use response::{Delivered, Response};

const RESPONSES_MAX: usize = 10_000;
const TRANSCRIPT_LINES_MAX: usize = 60;
const RECONNECT_DELAY: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Habits {
    /// The client sends no ACK.
    pub is_silent: bool,
    pub sends_node_once: bool,
    pub omits_type_url: bool,
    pub reconnects: bool,
    pub features: Vec<String>,
}

#[derive(Default)]
pub struct Subscription {
    pub names: Vec<String>,
    /// The latest version that the client accepted.
    pub version: String,
    pub held: BTreeMap<String, Delivered>,
    /// The nonces that have come on the current stream, in order.
    pub nonces: Vec<String>,
    has_asked: bool,
}

enum Pipe {
    Whole(Stream<DiscoveryRequest>),
    Delta(Stream<DeltaDiscoveryRequest>),
}

/// A response or the end of a stream, with that stream's number and, unless it is aggregated, its
/// service.
type Arrival = (usize, Option<Service>, Result<Response, Status>);

pub struct Client<'a> {
    link: &'a Link,
    pub variant: Variant,
    pub habits: Habits,
    pub subscriptions: BTreeMap<Service, Subscription>,
    pub responses: Vec<Response>,
    /// Counts the events that may call for a response: requests other than ACKs, and changes of the
    /// target's state.
    pub prompts: usize,
    pub transcript: Vec<String>,
    /// The open streams and their numbers, by service. An aggregated stream is under `None`.
    streams: BTreeMap<Option<Service>, (usize, Pipe)>,
    /// These streams stay open, but the client ignores what comes on them.
    abandoned: Vec<Pipe>,
    streams_opened: usize,
    inbox: (mpsc::Sender<Arrival>, mpsc::Receiver<Arrival>),
}

impl<'a> Client<'a> {
    pub fn new(link: &'a Link, variant: Variant, habits: Habits) -> Self {
        let (subscriptions, responses, prompts, transcript, streams, abandoned, streams_opened) =
            Default::default();
        let inbox = mpsc::channel(16);
        Self {
            link,
            variant,
            habits,
            subscriptions,
            responses,
            prompts,
            transcript,
            streams,
            abandoned,
            streams_opened,
            inbox,
        }
    }

    pub fn note(&mut self, line: String) {
        match self.transcript.len() {
            ..TRANSCRIPT_LINES_MAX => self.transcript.push(line),
            TRANSCRIPT_LINES_MAX => self.transcript.push("(later messages are left out)".into()),
            _ => {}
        }
    }

    pub fn subscription(&mut self, service: Service) -> &mut Subscription {
        self.subscriptions.entry(service).or_default()
    }

    /// Sends a request that is more than an ACK.
    pub fn ask(&mut self, service: Service, request: Request) {
        let state = self.subscription(service);
        state.names.retain(|name| {
            !request.unsubscribe.contains(name) && !request.subscribe.contains(name)
        });
        state.names.extend(request.subscribe.clone());
        state.held.retain(|name, _| !request.unsubscribe.contains(name));
        self.prompts += 1;
        self.send(service, request);
    }

    fn send(&mut self, service: Service, request: Request) {
        let key = Some(service).filter(|_| !self.variant.is_aggregated);
        let is_new = !self.streams.contains_key(&key);
        if is_new {
            self.open(service, key);
        }
        let Habits { sends_node_once, omits_type_url, features, .. } = &self.habits;
        let node = Node {
            id: self.link.settings.node.clone(),
            client_features: features.clone(),
            ..Node::default()
        };
        let node = Some(node).filter(|_| is_new || !sends_node_once);
        let quirks = [
            (request.is_rejection, ", NACK"),
            (node.is_none(), ", no node"),
            (*omits_type_url, ", no type_url"),
        ];
        let type_url = if *omits_type_url { "" } else { service.type_url() }.into();
        let state = self.subscriptions.entry(service).or_default();
        let envelope =
            Envelope { node, type_url, is_first: !std::mem::replace(&mut state.has_asked, true) };
        // A failed send is ignored. The stream has then ended, and its status is on its way to the
        // inbox.
        let text = match &self.streams[&key].1 {
            Pipe::Whole(stream) => {
                let (message, text) = request.whole(envelope, state);
                stream.requests.send(message).ok();
                text
            }
            Pipe::Delta(stream) => {
                let (message, text) = request.delta(envelope, state);
                stream.requests.send(message).ok();
                text
            }
        };
        let quirks: String = quirks.iter().filter(|it| it.0).map(|it| it.1).collect();
        self.note(format!("client:  {service} {text}{quirks}"));
    }

    fn open(&mut self, service: Service, key: Option<Service>) {
        self.streams_opened += 1;
        let (number, path, inbox) =
            (self.streams_opened, self.variant.path(service), self.inbox.0.clone());
        self.note(format!("client:  opens {}", path.rsplit('/').next().unwrap_or_default()));
        let pipe = match self.variant.is_delta {
            true => Pipe::Delta(self.link.open(
                path,
                inbox,
                move |it: Result<DeltaDiscoveryResponse, _>| (number, key, it.map(Into::into)),
            )),
            false => {
                Pipe::Whole(self.link.open(path, inbox, move |it: Result<DiscoveryResponse, _>| {
                    (number, key, it.map(Into::into))
                }))
            }
        };
        self.streams.insert(key, (number, pipe));
    }

    pub fn disconnect(&mut self) {
        if !std::mem::take(&mut self.streams).is_empty() {
            self.note("client:  closes its streams".into());
        }
        for state in self.subscriptions.values_mut() {
            (state.nonces, state.has_asked) = (Vec::new(), false);
        }
    }

    pub fn reconnect(&mut self) {
        self.disconnect();
        for service in self.subscriptions.keys().copied().collect::<Vec<_>>() {
            self.ask(service, Request::default());
        }
    }

    /// Forgets all subscriptions, but leaves the old streams open.
    pub fn abandon_streams(&mut self) {
        self.abandoned
            .extend(std::mem::take(&mut self.streams).into_values().map(|(_, pipe)| pipe));
        self.subscriptions.clear();
    }

    /// Takes responses until `is_done`, and says whether that came in time.
    pub fn listen(
        &mut self,
        time: Duration,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<bool, String> {
        let deadline = Instant::now() + time;
        while !is_done(self) {
            let left = deadline.checked_duration_since(Instant::now());
            let Some(Some((number, key, arrival))) =
                left.and_then(|left| self.link.wait(left, self.inbox.1.recv()))
            else {
                return Ok(false);
            };
            match arrival {
                _ if self.streams.get(&key).is_none_or(|stream| stream.0 != number) => {}
                Ok(_) if self.responses.len() == RESPONSES_MAX => {
                    return Err(format!("the server has sent {RESPONSES_MAX} responses"));
                }
                Ok(response) => self.take(Response {
                    service: key.or(response.service_by_contents()),
                    prompts: self.prompts,
                    ..response
                }),
                Err(status) => {
                    let cause =
                        format!("the stream ended with {:?}: {}", status.code(), status.message());
                    self.note(format!("server:  {cause}"));
                    if !self.habits.reconnects {
                        return Err(cause);
                    }
                    self.link.wait(RECONNECT_DELAY, std::future::pending::<()>());
                    self.reconnect();
                }
            }
        }
        Ok(true)
    }

    fn take(&mut self, response: Response) {
        self.note(format!("server:  {response}"));
        self.responses.push(response.clone());
        let Some((service, state)) =
            response.service.and_then(|it| Some((it, self.subscriptions.get_mut(&it)?)))
        else {
            return;
        };
        state.nonces.push(response.nonce.clone());
        if self.habits.is_silent {
            return;
        }
        let is_whole = service.is_whole() && !self.variant.is_delta;
        state.held.retain(|name, _| {
            !response.removed.contains(name) && (!is_whole || response.names().contains(&&**name))
        });
        state.held.extend(
            response
                .resources
                .into_iter()
                .filter(|it| it.body.is_some())
                .map(|it| (it.name.clone(), it)),
        );
        state.version = response.version;
        self.send(service, Request { nonce: Some(response.nonce), ..Request::default() });
    }
}
