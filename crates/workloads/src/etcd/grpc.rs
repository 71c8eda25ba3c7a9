//! The two calls of etcd's `KV` service that the workload makes.
//!
//! Tags follow `rpc.proto` and `kv.proto`. The messages are written out here,
//! with only the fields in use, so that building needs no `protoc`.

use std::str::FromStr;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use http::uri::{Authority, PathAndQuery};
use prost::Message;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Message)]
pub struct Header {
    #[prost(int64, tag = "3")]
    pub revision: i64,
    #[prost(uint64, tag = "4")]
    pub raft_term: u64,
}

#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(int64, tag = "3")]
    pub mod_revision: i64,
    /// How many times the key has been written.
    #[prost(int64, tag = "4")]
    pub version: i64,
    #[prost(bytes = "vec", tag = "5")]
    pub value: Vec<u8>,
}

#[derive(Message)]
struct RangeRequest {
    #[prost(string, tag = "1")]
    key: String,
}

#[derive(Message)]
struct PutRequest {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
    #[prost(bool, tag = "4")]
    prev_kv: bool,
}

/// Both `PutResponse` and the `RangeResponse` for one key have this shape.
#[derive(Message)]
pub struct Response {
    #[prost(message, required, tag = "1")]
    pub header: Header,
    /// What the key held when the request took effect.
    #[prost(message, optional, tag = "2")]
    pub found: Option<KeyValue>,
}

#[derive(Clone, Debug)]
pub struct Address {
    text: String,
    endpoint: Endpoint,
}

#[derive(Debug, thiserror::Error)]
#[error("expected HOST:PORT, such as etcd1:2379")]
pub struct BadAddress;

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let text = text.trim();
        let authority = Authority::from_str(text).map_err(|_| BadAddress)?;
        if authority.host().is_empty() || authority.port().is_none() {
            return Err(BadAddress);
        }
        let endpoint = Endpoint::from_shared(format!("http://{text}")).map_err(|_| BadAddress)?;
        Ok(Self { text: text.to_owned(), endpoint: endpoint.connect_timeout(REQUEST_TIMEOUT) })
    }
}

/// One member, and the connection to it that all clients share.
pub struct Member {
    address: Address,
    channel: Mutex<Option<Channel>>,
}

impl Member {
    pub fn new(address: Address) -> Self {
        Self { address, channel: Mutex::new(None) }
    }

    pub fn name(&self) -> &str {
        &self.address.text
    }

    /// A linearizable read, which is etcd's default.
    pub async fn get(&self, key: &str) -> Result<Response, Status> {
        self.call("/etcdserverpb.KV/Range", RangeRequest { key: key.to_owned() }).await
    }

    pub async fn put(&self, key: &str, value: &[u8]) -> Result<Response, Status> {
        let request = PutRequest { key: key.to_owned(), value: value.to_vec(), prev_kv: true };
        self.call("/etcdserverpb.KV/Put", request).await
    }

    async fn call(
        &self,
        path: &'static str,
        request: impl Message + 'static,
    ) -> Result<Response, Status> {
        let channel =
            self.channel().get_or_insert_with(|| self.address.endpoint.connect_lazy()).clone();
        let mut grpc = tonic::client::Grpc::new(channel);
        let exchange = async {
            grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
            let codec = tonic_prost::ProstCodec::default();
            grpc.unary(Request::new(request), PathAndQuery::from_static(path), codec).await
        };
        let result = tokio::time::timeout(REQUEST_TIMEOUT, exchange)
            .await
            .unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer in time")));
        if result.is_err() {
            // After a partition, a new connection works long before TCP retries the old one.
            *self.channel() = None;
        }
        result.map(tonic::Response::into_inner)
    }

    fn channel(&self) -> MutexGuard<'_, Option<Channel>> {
        self.channel.lock().expect("nothing panics while holding the channel")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        for good in ["etcd1:2379", " 10.0.0.1:2379"] {
            assert_eq!(good.parse::<Address>().unwrap().text, good.trim());
        }
        for bad in ["", "etcd1", ":2379", "etcd1:99999", "http://etcd1:2379", "etcd1:2379/v3"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
