//! Every key that Compose knows, and whether we read it or ignore it.

use std::{collections::BTreeMap, rc::Rc};

use super::Context;
use crate::{
    error::{Result, unknown},
    syntax::node::Node,
};

/// The keys of one kind of map. Each list has spaces between its names.
pub struct Schema {
    /// Goes before a key in a warning.
    prefix: &'static str,
    read: &'static str,
    ignored: &'static str,
}

pub const TOP: Schema = Schema {
    prefix: "top-level `",
    read: "name networks services volumes x-elsewhen",
    ignored: "configs include models secrets version",
};

pub const SERVICE: Schema = Schema {
    prefix: "`",
    read: "build command container_name cpu_count cpus cpuset depends_on deploy entrypoint \
        env_file environment extra_hosts group_add healthcheck hostname image init mem_limit \
        networks platform post_start profiles read_only restart stop_grace_period stop_signal \
        tmpfs user volumes working_dir x-elsewhen",
    ignored: "annotations attach blkio_config cap_add cap_drop cgroup cgroup_parent configs \
        cpu_percent cpu_period cpu_quota cpu_rt_period cpu_rt_runtime cpu_shares \
        credential_spec develop device_cgroup_rules devices dns dns_opt dns_search \
        domainname expose extends external_links gpus ipc isolation label_file labels links \
        logging mac_address mem_reservation mem_swappiness memswap_limit models network_mode \
        oom_kill_disable oom_score_adj pid pids_limit ports pre_stop privileged provider \
        pull_policy pull_refresh_after runtime scale secrets security_opt shm_size stdin_open \
        storage_opt sysctls tty ulimits use_api_socket userns_mode uts volumes_from",
};

pub const BUILD: Schema = Schema {
    prefix: "`build.",
    read: "args context dockerfile target",
    ignored: "additional_contexts cache_from cache_to dockerfile_inline entitlements extra_hosts \
        isolation labels network no_cache platforms privileged provenance pull sbom secrets \
        shm_size ssh tags ulimits",
};

pub const DEPLOY: Schema = Schema {
    prefix: "`deploy.",
    read: "resources",
    ignored: "endpoint_mode labels mode placement replicas restart_policy rollback_config \
        update_config",
};

pub const RESOURCES: Schema =
    Schema { prefix: "`deploy.resources.", read: "limits", ignored: "reservations" };

pub const LIMITS: Schema =
    Schema { prefix: "`deploy.resources.limits.", read: "cpus memory", ignored: "pids" };

pub const HOOK: Schema = Schema {
    prefix: "`post_start.",
    read: "command environment user working_dir",
    ignored: "privileged",
};

pub const MEMBERSHIP: Schema = Schema {
    prefix: "`networks.",
    read: "aliases ipv4_address ipv6_address",
    ignored: "driver_opts gw_priority interface_name link_local_ips mac_address priority",
};

/// Every network is a bridge with no way out, whatever its name.
pub const DECLARED_NETWORK: Schema = Schema {
    prefix: "top-level `networks.",
    read: "attachable driver enable_ipv6 external internal ipam name",
    ignored: "driver_opts enable_ipv4 labels",
};

pub const IPAM: Schema = Schema { prefix: "`ipam.", read: "config driver", ignored: "options" };

pub const SUBNET: Schema =
    Schema { prefix: "`ipam.config.", read: "gateway ip_range subnet", ignored: "aux_addresses" };

pub const HEALTHCHECK: Schema = Schema {
    prefix: "`healthcheck.",
    read: "disable interval retries start_interval start_period test timeout",
    ignored: "",
};

pub const DEPENDENCY: Schema =
    Schema { prefix: "`depends_on.", read: "condition required", ignored: "restart" };

pub const ENV_FILE: Schema =
    Schema { prefix: "`env_file.", read: "format path required", ignored: "" };

pub const MOUNT: Schema = Schema {
    prefix: "`volumes.",
    read: "bind read_only source target type volume",
    ignored: "consistency image tmpfs",
};

pub const MOUNT_BIND: Schema = Schema {
    prefix: "`volumes.bind.",
    read: "create_host_path",
    ignored: "propagation recursive selinux",
};

pub const MOUNT_VOLUME: Schema =
    Schema { prefix: "`volumes.volume.", read: "", ignored: "labels nocopy subpath" };

pub const DECLARED_VOLUME: Schema = Schema {
    prefix: "top-level `volumes.",
    read: "",
    ignored: "driver driver_opts external labels name",
};

pub const PROJECT_EXTENSION: Schema = Schema {
    prefix: "`x-elsewhen.",
    read: "check date durability faults known max_down quiet ready schedule",
    ignored: "",
};

pub const SERVICE_EXTENSION: Schema =
    Schema { prefix: "`x-elsewhen.", read: "cpu_speed faults rack role zone", ignored: "" };

impl Schema {
    /// Warns of ignored keys and refuses unknown ones.
    pub fn read(&self, node: &Node, context: &mut Context) -> Result<Fields> {
        let (read, ignored) = (self.read.split_whitespace(), self.ignored.split_whitespace());
        let mut values = BTreeMap::new();
        for entry in node.entries()? {
            let key = &*entry.key;
            if read.clone().any(|name| name == key) {
                values.insert(entry.key, entry.node);
            } else if ignored.clone().any(|name| name == key) {
                context.warn(format!("{}{key}` is ignored", self.prefix));
            } else if !key.starts_with("x-") || self.prefix.contains("x-elsewhen") {
                let at_key = Node { place: entry.key_place.clone(), ..node.clone() };
                return Err(at_key.error(unknown("key", key, read.chain(ignored))));
            } else if strsim::osa_distance(&key.to_lowercase(), "x-elsewhen") <= 2 {
                context.warn(format!("`{key}` is ignored; the nearest key is `x-elsewhen`"));
            }
        }
        Ok(Fields { map: node.clone(), values })
    }
}

/// A map of ours whose keys depend on its place, so a refusal lists them.
pub fn settings(node: &Node, known: &[&str]) -> Result<Fields> {
    let mut values = BTreeMap::new();
    for entry in node.entries()? {
        if !known.contains(&&*entry.key) {
            let cause = unknown("setting", &entry.key, known.iter().copied());
            let at_key = Node { place: entry.key_place, ..node.clone() };
            return Err(at_key.error(format_args!("{cause} (choose from {})", known.join(", "))));
        }
        // Left empty, a target would quietly mean every node.
        if entry.node.is_null() {
            return Err(entry.error("this has no value"));
        }
        values.insert(entry.key, entry.node);
    }
    Ok(Fields { map: node.clone(), values })
}

pub struct Fields {
    map: Node,
    values: BTreeMap<Rc<str>, Node>,
}

impl Fields {
    /// A key with no value counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.values.get(key).filter(|node| !node.is_null())
    }

    /// An empty string counts as absent too, which is what an unset `${NAME}` leaves.
    pub fn filled(&self, key: &str) -> Option<&Node> {
        self.get(key).filter(|node| !matches!(node.text(), Ok("")))
    }

    pub fn require(&self, key: &str) -> Result<&Node> {
        self.filled(key).ok_or_else(|| self.map.error(format_args!("`{key}` is missing")))
    }

    pub fn boolean(&self, key: &str, default: bool) -> Result<bool> {
        self.get(key).map_or(Ok(default), Node::boolean)
    }

    pub fn string(&self, key: &str) -> Result<Option<String>> {
        self.filled(key).map(|node| Ok(node.text()?.into())).transpose()
    }
}
