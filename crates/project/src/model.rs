//! The resolved project. Findings store it for ever, so a new field needs a serde default.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use elsewhen_faults::{
    Durability, FaultKind, GRACE_NS_DEFAULT, Mix, Planner, Quiet, Scheduled, Target,
};
use ipnet::{Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};

use crate::container::is_default;
use crate::{
    Date, Harness, InjectedFile, KnownFailure, Lifetime, NameSettings, Namespaces, NetworkMode,
    Observed, Outages, ProcessSettings, Role, Suite, Volume,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    pub project: Project,
    pub warnings: Vec<String>,
    /// The file itself says when the cluster is ready.
    pub sets_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    /// Services are in the order of the file.
    pub services: Vec<Service>,
    pub ready: Ready,
    /// The kinds that each seed draws from.
    pub faults: Mix,
    /// Faults for every timeline, on top of those.
    #[serde(default)]
    pub schedule: Vec<Scheduled>,
    #[serde(default)]
    pub quiet: Quiet,
    #[serde(default)]
    pub durability: Durability,
    /// How many nodes planned faults may have down at once.
    #[serde(default)]
    pub down_max: Option<u32>,
    /// The models for the history that guests record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<elsewhen_check::Spec>,
    /// What its nodes have under /opt/antithesis, if any has that folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<Harness>,
    /// The steps of a scenario. A timeline ends when they do.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub script: Vec<crate::ScriptStep>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<KnownFailure>,
    /// A timeline's duration counts from when the cluster is ready, and it goes on until its tests
    /// have finished. Otherwise the duration counts from the start, and cuts them off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fits_timelines: bool,
    /// How long its tests take with no faults, if the system is idle after them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_ns: Option<u64>,
    /// When its clocks start, if not at [`Date::FIXED`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub date: Option<Date>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vary: Vec<crate::Varied>,
    /// It is one command that may be flaky. A search holds its threads, each for at most this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold_ns_max: Option<u64>,
}

impl Project {
    /// A project of these services, with every other key at its default.
    pub fn new(name: String, services: Vec<Service>) -> Self {
        Self {
            name,
            services,
            ready: Ready::default(),
            faults: Mix::default(),
            schedule: Vec::new(),
            quiet: Quiet::default(),
            durability: Durability::default(),
            down_max: None,
            checks: Vec::new(),
            harness: None,
            script: Vec::new(),
            known: Vec::new(),
            fits_timelines: false,
            work_ns: None,
            date: None,
            vary: Vec::new(),
            hold_ns_max: None,
        }
    }

    /// A job that is over before faults begin is none of them.
    pub fn targets(&self) -> Vec<Target> {
        let mut stacks = BTreeSet::new();
        let target = |service: &Service| Target {
            name: service.name.clone(),
            replica_of: service.replica_of.clone(),
            has_links: service.network_mode != NetworkMode::None
                && stacks.insert(service.network_owner().to_owned()),
            node_faults: service.faults,
            is_spared: self.spares(service),
            rack: service.rack.clone(),
            zone: service.zone.clone(),
            grace_ns: service.stop_grace_ns,
        };
        self.services.iter().filter(|it| it.lifetime() != Lifetime::Boot).map(target).collect()
    }

    pub fn planner(&self) -> Planner<'_> {
        let Self { faults, schedule, down_max, quiet, .. } = self;
        Planner {
            mix: faults,
            schedule,
            targets: self.targets(),
            down_max: *down_max,
            quiet: *quiet,
            work_ns: self.work_ns,
        }
    }

    /// When the closing quiet period starts, counted from where the duration counts.
    pub fn quiet_from_ns(&self, duration_ns: u64) -> u64 {
        self.quiet.start_ns(duration_ns)
    }

    pub fn is_one_command(&self) -> bool {
        self.hold_ns_max.is_some()
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty() || !self.schedule.is_empty()
    }

    pub fn has_partitions(&self) -> bool {
        self.faults.weight(FaultKind::Partition) > 0
            || self.schedule.iter().any(|entry| entry.kind == FaultKind::Partition)
    }

    /// Draws from the kinds in `listed`, with their settings here, and lets no other kind happen.
    pub fn choose_faults(&mut self, listed: &Mix) {
        self.faults = self.faults.narrowed_to(listed);
        self.schedule.retain(|entry| listed.weight(entry.kind) > 0);
    }
}

/// When faults may start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ready {
    /// Once every service has started and every healthcheck has passed.
    #[default]
    Healthy,
    /// Once any guest sends the SDK's setup message.
    Message,
}

/// One node, which is one container in Docker. No other has its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub hostname: String,
    /// Its `container_name`, if it has one.
    pub aliases: Vec<String>,
    /// The entrypoint, then the command. Never empty.
    pub argv: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// An absolute path on the node.
    pub working_dir: Option<String>,
    /// As written: a name or uid, then perhaps `:` and a group or gid.
    pub user: Option<String>,
    pub volumes: Vec<Volume>,
    pub depends_on: Vec<Dependency>,
    pub healthcheck: Option<Healthcheck>,
    pub restart: Restart,
    /// How long the `stop` fault waits before it kills.
    #[serde(default = "grace_ns_default")]
    pub stop_grace_ns: u64,
    /// If false, the node gets no node, disk or clock fault.
    pub faults: bool,
    /// The file says `faults: true`, which holds whatever its role.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wants_faults: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared_role: Option<Role>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared_outages: Option<Outages>,
    /// A first timeline shows this too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<Suite>,
    pub zone: Option<String>,
    pub rack: Option<String>,
    /// `None` is `image: host`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// If a bridged node has none, it is on the default network, at an address that follows from its
    /// place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub networks: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_hosts: Vec<(String, IpAddr)>,
    /// Further groups of its processes, by name or number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// 100 is one processor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor_percent: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor_count: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processor_megahertz: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// What the `stop` fault sends, if not SIGTERM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_signal: Option<u8>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub post_start: Vec<Hook>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_stop: Vec<Hook>,
    /// The service of the file, if that has several replicas.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replica_of: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub process: ProcessSettings,
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespaces: Namespaces,
    #[serde(default, skip_serializing_if = "is_default")]
    pub network_mode: NetworkMode,
    #[serde(default, skip_serializing_if = "is_default")]
    pub naming: NameSettings,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<InjectedFile>,
    /// Each name has dots in it, as in `net.core.somaxconn`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sysctls: BTreeMap<String, String>,
    /// The size of /dev/shm, if not Docker's default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shm_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub threads_max: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// The image's name or path, as the project or `--image` gave it.
    pub source: String,
    /// The hash of its configuration, which fixes every layer too. Docker calls it the image's id.
    pub digest: String,
}

/// A service's place on one network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    pub network: String,
    /// The network's name in Docker, unless that is made from the project's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    pub ipv4: Ipv4Net,
    pub ipv6: Option<Ipv6Net>,
    /// Several services may have the same.
    pub aliases: Vec<String>,
}

/// A command that runs beside a service. What it leaves out is as for the service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub argv: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub working_dir: Option<String>,
    pub user: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_privileged: bool,
}

fn grace_ns_default() -> u64 {
    GRACE_NS_DEFAULT
}

impl Service {
    /// A service that runs `argv`, with every other key at its default.
    pub fn new(name: &str, argv: Vec<String>) -> Self {
        Self {
            name: name.into(),
            hostname: name.into(),
            aliases: Vec::new(),
            argv,
            environment: BTreeMap::new(),
            working_dir: None,
            user: None,
            volumes: Vec::new(),
            depends_on: Vec::new(),
            healthcheck: None,
            restart: Restart::No,
            stop_grace_ns: GRACE_NS_DEFAULT,
            faults: true,
            wants_faults: false,
            declared_role: None,
            observed: None,
            declared_outages: None,
            suite: None,
            zone: None,
            rack: None,
            image: None,
            networks: Vec::new(),
            extra_hosts: Vec::new(),
            groups: Vec::new(),
            read_only: false,
            processor_percent: None,
            processor_count: None,
            processor_megahertz: None,
            memory_bytes: None,
            stop_signal: None,
            post_start: Vec::new(),
            pre_stop: Vec::new(),
            replica_of: None,
            process: ProcessSettings::default(),
            namespaces: Namespaces::default(),
            network_mode: NetworkMode::Bridge,
            naming: NameSettings::default(),
            files: Vec::new(),
            sysctls: BTreeMap::new(),
            shm_bytes: None,
            threads_max: None,
        }
    }

    /// The name that the file gives it, which its replicas share.
    pub fn written_name(&self) -> &str {
        self.replica_of.as_ref().unwrap_or(&self.name)
    }

    /// The node whose network stack it uses, which is mostly itself.
    pub fn network_owner(&self) -> &str {
        self.namespaces.network.as_ref().unwrap_or(&self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    pub service: String,
    pub condition: Condition,
    /// The wait ends too when the condition can no longer be met.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_optional: bool,
}

impl Dependency {
    pub fn new(service: &str, condition: Condition) -> Self {
        Self { service: service.into(), condition, is_optional: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Started,
    Healthy,
    CompletedSuccessfully,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Healthcheck {
    pub argv: Vec<String>,
    pub interval_ns: u64,
    pub timeout_ns: u64,
    pub start_period_ns: u64,
    pub start_interval_ns: u64,
    pub retries: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "policy", rename_all = "snake_case")]
pub enum Restart {
    #[default]
    No,
    Always,
    OnFailure {
        retries_max: Option<u32>,
    },
}
