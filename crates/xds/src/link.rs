//! The gRPC connections to the target and its adapter. The runtime has no thread of its own, so
//! messages move only while a call here waits.

use std::time::Duration;

use http::uri::PathAndQuery;
use prost::Message;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::Settings;

/// Connecting, and each call of the adapter, may take at least this long, however short `--timeout`
/// is.
const PATIENCE_MIN: Duration = Duration::from_secs(5);

pub struct Link {
    pub settings: Settings,
    runtime: Runtime,
    target: Channel,
    adapter: Channel,
}

/// The stream ends when this is dropped.
pub struct Stream<Q> {
    pub requests: mpsc::UnboundedSender<Q>,
    reader: JoinHandle<()>,
}

impl<Q> Drop for Stream<Q> {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

impl Link {
    pub fn connect(settings: Settings) -> Result<Self, String> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| format!("cannot start a client: {cause}"))?;
        let connect = |role: &str, address: &str| {
            let connected = runtime.block_on(async {
                let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
                Ok(tokio::time::timeout(settings.timeout.max(PATIENCE_MIN), endpoint.connect())
                    .await??)
            });
            connected.map_err(|error: Box<dyn std::error::Error>| {
                let root = std::iter::successors(Some(&*error), |it| it.source())
                    .last()
                    .expect("it has a first");
                format!("cannot reach the {role} at {address}: {root}")
            })
        };
        let (target, adapter) =
            (connect("target", &settings.target)?, connect("adapter", &settings.adapter)?);
        Ok(Self { settings, runtime, target, adapter })
    }

    /// Returns `None` if the time runs out first.
    pub fn wait<T>(&self, time: Duration, future: impl Future<Output = T>) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(time, future).await.ok() })
    }

    pub fn call_adapter(
        &self,
        method: &str,
        request: impl Message + 'static,
    ) -> Result<(), Status> {
        let (mut grpc, patience) =
            (Grpc::new(self.adapter.clone()), self.settings.timeout.max(PATIENCE_MIN));
        let call = async {
            grpc.ready().await.map_err(|cause| Status::unavailable(cause.to_string()))?;
            let codec = ProstCodec::<_, ()>::default();
            grpc.unary(Request::new(request), path(format!("/adapter.Adapter/{method}")), codec)
                .await
                .map(drop)
        };
        self.wait(patience, call).unwrap_or_else(|| {
            Err(Status::deadline_exceeded(format!("no answer within {patience:?}")))
        })
    }

    /// Each response goes to `inbox` through `wrap`, and so does the status that ends the stream.
    pub fn open<Q: Message + 'static, A: Message + Default + 'static, T: Send + 'static>(
        &self,
        method: String,
        inbox: mpsc::Sender<T>,
        wrap: impl Fn(Result<A, Status>) -> T + Send + Sync + 'static,
    ) -> Stream<Q> {
        let ((requests, outgoing), mut grpc) =
            (mpsc::unbounded_channel(), Grpc::new(self.target.clone()));
        let reader = self.runtime.spawn(async move {
            let read = async {
                grpc.ready().await.map_err(|cause| Status::unavailable(cause.to_string()))?;
                let request = Request::new(UnboundedReceiverStream::new(outgoing));
                let mut responses = grpc
                    .streaming(request, path(method), ProstCodec::default())
                    .await?
                    .into_inner();
                while let Some(response) = responses.message().await?
                    && inbox.send(wrap(Ok(response))).await.is_ok()
                {}
                Ok(Status::ok("the server closed it"))
            };
            let (Ok(status) | Err(status)) = read.await;
            // The send fails only if the client is gone, and then nobody needs the status.
            let _ = inbox.send(wrap(Err(status))).await;
        });
        Stream { requests, reader }
    }
}

fn path(method: String) -> PathAndQuery {
    method.try_into().expect("methods have plain names")
}
