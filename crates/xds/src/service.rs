//! The four kinds of resource, and the four ways to ask for them.

use std::fmt;

use elsewhen_scenarios::Scenario;

/// The order is that of xDS's "make before break": clusters and endpoints exist before anything
/// refers to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    Cds,
    Eds,
    Lds,
    Rds,
}

impl Service {
    pub const ALL: [Self; 4] = [Self::Cds, Self::Eds, Self::Lds, Self::Rds];

    pub(crate) fn named(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name));
        found.ok_or(format!("there is no service `{name}`; choose from LDS, CDS, RDS, EDS"))
    }

    pub fn of_type(type_url: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.type_url() == type_url)
    }

    pub fn type_url(self) -> &'static str {
        match self {
            Self::Cds => "type.googleapis.com/envoy.config.cluster.v3.Cluster",
            Self::Eds => "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
            Self::Lds => "type.googleapis.com/envoy.config.listener.v3.Listener",
            Self::Rds => "type.googleapis.com/envoy.config.route.v3.RouteConfiguration",
        }
    }

    /// Whether the service has wildcards, and each state-of-the-world response holds all subscribed
    /// resources.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Cds | Self::Lds)
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant {
    pub is_delta: bool,
    pub is_aggregated: bool,
}

const PROTOCOLS: [&str; 2] = ["sotw", "incremental"];
const STREAMS: [&str; 2] = ["non-aggregated", "aggregated"];

impl Variant {
    pub const ALL: [Self; 4] = [
        Self { is_delta: false, is_aggregated: false },
        Self { is_delta: false, is_aggregated: true },
        Self { is_delta: true, is_aggregated: false },
        Self { is_delta: true, is_aggregated: true },
    ];

    /// Whether the scenario's tags allow this variant. A scenario with neither tag of a pair allows
    /// both.
    pub fn suits(self, scenario: &Scenario) -> bool {
        let allows = |pair: [&str; 2], second: bool| {
            scenario.has_tag(pair[usize::from(second)])
                || !scenario.has_tag(pair[usize::from(!second)])
        };
        allows(PROTOCOLS, self.is_delta) && allows(STREAMS, self.is_aggregated)
    }

    /// The gRPC method that carries a service.
    pub fn path(self, service: Service) -> String {
        let (package, name, noun) = match service {
            _ if self.is_aggregated => ("discovery", "Aggregated", "AggregatedResources"),
            Service::Cds => ("cluster", "Cluster", "Clusters"),
            Service::Eds => ("endpoint", "Endpoint", "Endpoints"),
            Service::Lds => ("listener", "Listener", "Listeners"),
            Service::Rds => ("route", "Route", "Routes"),
        };
        let verb = if self.is_delta { "Delta" } else { "Stream" };
        format!("/envoy.service.{package}.v3.{name}DiscoveryService/{verb}{noun}")
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            PROTOCOLS[usize::from(self.is_delta)],
            STREAMS[usize::from(self.is_aggregated)]
        )
    }
}

impl std::str::FromStr for Variant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found =
            Self::ALL.into_iter().find(|it| it.to_string().split(' ').eq(text.split_whitespace()));
        found.ok_or(format!("`{text}` is no variant: write sotw or incremental, a space, then aggregated or non-aggregated"))
    }
}
