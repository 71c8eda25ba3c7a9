//! The messages of adapter.proto.

use envoy_types::pb::google::protobuf::Any;

/// This also serves as `ClearStateRequest`, which has only the first field.
#[derive(Clone, PartialEq, prost::Message)]
pub struct SetStateRequest {
    #[prost(string, tag = "1")]
    pub node: String,
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(message, repeated, tag = "3")]
    pub resources: Vec<Any>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct ResourceRequest {
    #[prost(string, tag = "1")]
    pub node: String,
    #[prost(string, tag = "2")]
    pub type_url: String,
    #[prost(string, tag = "3")]
    pub resource_name: String,
    #[prost(string, tag = "4")]
    pub version: String,
    #[prost(uint32, tag = "5")]
    pub ttl_seconds: u32,
    #[prost(string, tag = "6")]
    pub alias: String,
}

/// All four kinds of resource have their name in their first field.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
}
