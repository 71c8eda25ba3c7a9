//! Sends what the history calls a request, and gives what it calls a response. It never retries.

use std::time::Duration;

use elsewhen_check::etcd::wire::{
    Compaction, Condition, Event, KeyValue, Lease, Put, Range, Refusal, Response, Step, StepResult,
    Txn,
};
use http::uri::PathAndQuery;
use prost::Message;
use serde::Serialize;
use tokio_stream::Stream;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::proto::{
    self, DeleteResponse, Header, Number, PlainResponse, RangeResponse, TxnResponse,
};
use crate::common::address::Address;

/// Leases must outlast any timeline, because the model does not let them expire.
const LEASE_SECONDS: i64 = 1_000_000;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Request {
    Range(Range),
    Put(Put),
    Delete { key: String },
    Txn(Txn),
    Grant(Lease),
    Revoke(Lease),
    Compact(Compaction),
    Defragment,
}

impl Request {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Range(_) => "range",
            Self::Put(_) => "put",
            Self::Delete { .. } => "delete",
            Self::Txn(_) => "txn",
            Self::Grant(_) => "grant",
            Self::Revoke(_) => "revoke",
            Self::Compact(_) => "compact",
            Self::Defragment => "defragment",
        }
    }
}

pub struct Connection(Grpc<Channel>);

pub async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, Status>>,
) -> Result<T, Status> {
    let outcome = tokio::time::timeout(patience, work).await;
    outcome.unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer in time")))
}

impl Connection {
    /// With a small `window`, a reader that stalls soon holds up the server.
    pub async fn open(address: &Address, window: Option<u32>) -> Result<Self, Status> {
        let endpoint = Endpoint::from_shared(format!("http://{address}")).map_err(unreachable)?;
        let channel = endpoint.initial_stream_window_size(window).connect().await;
        Ok(Self(Grpc::new(channel.map_err(unreachable)?)))
    }

    /// Returns the response and its raft term.
    pub async fn send(&mut self, request: &Request) -> Result<(Response, u64), Status> {
        let mut response = Response::default();
        let header = match request {
            Request::Range(range) => {
                let answer: RangeResponse =
                    self.call("/etcdserverpb.KV/Range", of_range(range)).await?;
                let header = answer.header;
                response.results.push(range_result(answer));
                header
            }
            Request::Put(put) => self.plain("/etcdserverpb.KV/Put", of_put(put)).await?,
            Request::Delete { key } => {
                let request = proto::DeleteRequest { key: key.clone() };
                let answer: DeleteResponse =
                    self.call("/etcdserverpb.KV/DeleteRange", request).await?;
                response
                    .results
                    .push(StepResult { deleted: answer.deleted, ..StepResult::default() });
                answer.header
            }
            Request::Txn(txn) => {
                let answer: TxnResponse = self.call("/etcdserverpb.KV/Txn", of_txn(txn)).await?;
                response.took_else = !answer.succeeded;
                response.results.extend(answer.responses.into_iter().map(step_result));
                answer.header
            }
            &Request::Grant(Lease { lease: id }) => {
                let request = proto::LeaseGrantRequest { seconds: LEASE_SECONDS, id };
                self.plain("/etcdserverpb.Lease/LeaseGrant", request).await?
            }
            &Request::Revoke(Lease { lease: number }) => {
                self.plain("/etcdserverpb.Lease/LeaseRevoke", Number { number }).await?
            }
            &Request::Compact(Compaction { revision: number }) => {
                let outcome = self.plain("/etcdserverpb.KV/Compact", Number { number }).await;
                response.refused = outcome.as_ref().err().and_then(refusal);
                if response.refused.is_some() { Header::default() } else { outcome? }
            }
            Request::Defragment => {
                self.call::<()>("/etcdserverpb.Maintenance/Defragment", ()).await?;
                Header::default()
            }
        };
        Ok((Response { revision: header.revision, ..response }, header.raft_term))
    }

    pub async fn watch(
        &mut self,
        requests: impl Stream<Item = proto::WatchRequest> + Send + 'static,
    ) -> Result<Streaming<proto::WatchResponse>, Status> {
        self.0.ready().await.map_err(unreachable)?;
        let path = PathAndQuery::from_static("/etcdserverpb.Watch/Watch");
        let response = self.0.streaming(tonic::Request::new(requests), path, ProstCodec::default());
        Ok(response.await?.into_inner())
    }

    async fn plain(
        &mut self,
        path: &'static str,
        request: impl Message + 'static,
    ) -> Result<Header, Status> {
        Ok(self.call::<PlainResponse>(path, request).await?.header)
    }

    async fn call<T: Message + Default + 'static>(
        &mut self,
        path: &'static str,
        request: impl Message + 'static,
    ) -> Result<T, Status> {
        self.0.ready().await.map_err(unreachable)?;
        let (request, path) = (tonic::Request::new(request), PathAndQuery::from_static(path));
        Ok(self.0.unary(request, path, ProstCodec::default()).await?.into_inner())
    }
}

fn unreachable(error: tonic::transport::Error) -> Status {
    Status::from_error(error.into())
}

/// Recognizes etcd's two errors for a revision that is compacted or still in the future.
pub fn refusal(status: &Status) -> Option<Refusal> {
    let ends =
        [("has been compacted", Refusal::Compacted), ("is a future revision", Refusal::Future)];
    ends.into_iter().find(|(end, _)| status.message().ends_with(end)).map(|(_, refusal)| refusal)
}

fn of_range(range: &Range) -> proto::RangeRequest {
    let Range { key, end: range_end, limit, revision, .. } = range.clone();
    proto::RangeRequest { key, range_end, limit, revision }
}

fn of_put(put: &Put) -> proto::PutRequest {
    let Put { key, value, lease } = put.clone();
    proto::PutRequest { key, value, lease }
}

fn of_txn(txn: &Txn) -> proto::TxnRequest {
    let compare = |condition: &Condition| {
        let version = Some(condition.version).filter(|&version| version > 0);
        let mod_revision = version.is_none().then_some(condition.mod_revision);
        let target = if version.is_some() { 0 } else { 2 };
        proto::Compare { target, key: condition.key.clone(), version, mod_revision }
    };
    let step = |step: &Step| proto::RequestOp {
        request: Some(match step {
            Step::Range(range) => proto::Request::Range(of_range(range)),
            Step::Put(put) => proto::Request::Put(of_put(put)),
            Step::Delete { key } => {
                proto::Request::Delete(proto::DeleteRequest { key: key.clone() })
            }
        }),
    };
    proto::TxnRequest {
        compare: txn.conditions.iter().map(compare).collect(),
        success: txn.then.iter().map(step).collect(),
        failure: txn.otherwise.iter().map(step).collect(),
    }
}

fn step_result(step: proto::ResponseOp) -> StepResult {
    let deleted = step.delete.map_or(0, |delete| delete.deleted);
    StepResult { deleted, ..step.range.map(range_result).unwrap_or_default() }
}

fn range_result(RangeResponse { kvs, count, .. }: RangeResponse) -> StepResult {
    StepResult { kvs: kvs.into_iter().map(key_value).collect(), count, deleted: 0 }
}

fn key_value(
    proto::KeyValue { key, mod_revision, version, value, .. }: proto::KeyValue,
) -> KeyValue {
    KeyValue { key, value, mod_revision, version }
}

pub fn event(proto::Event { is_delete, kv, prev_kv }: proto::Event) -> Event {
    Event {
        is_create: !is_delete && kv.create_revision == kv.mod_revision,
        key: kv.key,
        value: (!is_delete).then_some(kv.value),
        revision: kv.mod_revision,
        previous: prev_kv.map(key_value),
    }
}
