//! The table of keys. `scripts/record` writes it into docs/compose-keys.md.

use super::Section;
use super::Support::{Implemented, NoEffect, Refused};

pub const TOP: Section = Section {
    path: "",
    rows: &[
        ("name", Implemented, "The [project's name](project-file.md#files)"),
        ("services networks volumes secrets configs", Implemented, "See below"),
        ("include", Implemented, "[Other projects](project-file.md#files) to run with this one"),
        ("x-elsewhen", Implemented, "[Elsewhen's own settings](project-file.md#x-elsewhen)"),
        ("version", NoEffect, "Compose ignores it too"),
        ("models", NoEffect, "A service that uses one is refused"),
    ],
};

pub const INCLUDE: Section = Section {
    path: "include",
    rows: &[(
        "path project_directory env_file",
        Implemented,
        "The local files of a project, its folder, and the files that replace its `.env`",
    )],
};

pub const SERVICE: Section = Section {
    path: "services.*",
    rows: &[
        (
            "image build platform",
            Implemented,
            "A container [image](images.md), or `image: host` for this machine's programs. The \
             platform must be `linux/amd64`",
        ),
        ("extends", Implemented, "Another service to [merge this one over](project-file.md#files)"),
        (
            "profiles",
            Implemented,
            "The service runs only if `--profile` or `COMPOSE_PROFILES` names one of these",
        ),
        (
            "scale deploy",
            Implemented,
            "See [replicas](project-file.md#replicas), and `deploy` below",
        ),
        (
            "entrypoint command",
            Implemented,
            "Joined in that order, with the image's as defaults. A string is [split into \
             words](project-file.md#values), and no shell runs it",
        ),
        (
            "environment env_file",
            Implemented,
            "Later files win, and `environment` wins over all. A name alone takes its value \
             from your [variables](project-file.md#variables), or is unset",
        ),
        (
            "working_dir user group_add",
            Implemented,
            "An absolute path, `USER` or `USER:GROUP`, and more groups. Users and groups are \
             names or numbers",
        ),
        ("init", Implemented, "Without it, the service is [process 1](project-file.md#process-1)"),
        (
            "tty stdin_open",
            Implemented,
            "A terminal for all three streams, and an input that stays open. Nothing is ever \
             typed",
        ),
        (
            "depends_on healthcheck pre_start post_start pre_stop",
            Implemented,
            "See [starting and stopping](project-file.md#starting-and-stopping)",
        ),
        (
            "restart",
            Implemented,
            "`no`, `always`, `unless-stopped`, `on-failure` or `on-failure:N`",
        ),
        (
            "stop_signal stop_grace_period",
            Implemented,
            "What the `stop` [fault](faults.md#node) sends (SIGTERM), and how long it waits \
             before a kill (10s)",
        ),
        (
            "volumes volumes_from tmpfs shm_size read_only",
            Implemented,
            "See [volumes](project-file.md#volumes). A mount of the host's sockets or devices \
             is refused",
        ),
        (
            "secrets configs",
            Implemented,
            "See [secrets and configs](project-file.md#secrets-and-configs)",
        ),
        (
            "networks network_mode links extra_hosts",
            Implemented,
            "See [networks](project-file.md#networks)",
        ),
        (
            "hostname domainname container_name dns dns_search dns_opt",
            Implemented,
            "See [names](project-file.md#names)",
        ),
        ("pid ipc", Implemented, "See [shared namespaces](project-file.md#shared-namespaces)"),
        (
            "cpus cpu_quota cpu_period cpu_count cpuset",
            Implemented,
            "The node's [processors](machine.md#processors)",
        ),
        (
            "mem_limit oom_score_adj",
            Implemented,
            "The node's [memory limit](machine.md#memory-limits), and the adjustment that its \
             processes start with",
        ),
        (
            "pids_limit ulimits",
            Implemented,
            "Limits on threads and on resources. A finite `as`, `cpu` or `data` is refused",
        ),
        ("sysctls", Implemented, "See [kernel settings](project-file.md#kernel-settings)"),
        (
            "cap_add cap_drop privileged",
            Implemented,
            "They change Docker's default capabilities. `privileged` gives all of them, but no \
             devices",
        ),
        (
            "security_opt",
            Implemented,
            "`no-new-privileges`. Labels, AppArmor and `unconfined` have no effect, and a \
             seccomp profile is refused",
        ),
        ("blkio_config", Implemented, "See below"),
        ("x-elsewhen", Implemented, "[Elsewhen's own settings](project-file.md#x-elsewhen)"),
        (
            "ports expose",
            NoEffect,
            "Nothing outside can connect. Only a service that uses [the host's network or \
             address](project-file.md#networks) sees published ports",
        ),
        (
            "annotations attach develop label_file labels logging",
            NoEffect,
            "They are for the tools around a container",
        ),
        (
            "pull_policy pull_refresh_after",
            NoEffect,
            "Each run [looks for its images](images.md#sources) in the same way",
        ),
        (
            "cpu_percent cpu_shares cpu_rt_period cpu_rt_runtime mem_reservation",
            NoEffect,
            "No node competes with another for processors or memory",
        ),
        (
            "memswap_limit mem_swappiness oom_kill_disable",
            NoEffect,
            "There is no swap, and Docker drops the last two under control groups of version 2",
        ),
        (
            "cgroup cgroup_parent userns_mode uts isolation",
            NoEffect,
            "Each node is a machine of its own",
        ),
        ("devices device_cgroup_rules", Refused, "A node has none of the host's devices"),
        ("gpus", Refused, "A node has no graphics processor"),
        ("use_api_socket", Refused, "No Docker engine runs in a simulation"),
        (
            "provider models external_links",
            Refused,
            "It needs something that runs outside the project",
        ),
        ("runtime", Refused, "Every node runs on the simulated kernel"),
        ("mac_address", Refused, "An interface's MAC address follows from its IP address"),
        ("storage_opt", Refused, "A node's disk has one size. The fault `disk-full` fills it"),
        ("credential_spec", Refused, "It is for Windows containers"),
    ],
};

pub const EXTENDS: Section = Section {
    path: "services.*.extends",
    rows: &[("service file", Implemented, "The service, and its file if that is another")],
};

pub const BUILD: Section = Section {
    path: "services.*.build",
    rows: &[
        (
            "context dockerfile dockerfile_inline target args additional_contexts secrets ssh",
            Implemented,
            "They go to [Docker or Podman](images.md#sources), which builds the image",
        ),
        (
            "network extra_hosts shm_size ulimits entitlements privileged pull no_cache \
             no_cache_filter cache_from",
            Implemented,
            "The same",
        ),
        ("platforms", Implemented, "It must list `linux/amd64`, which alone is built"),
        ("labels tags cache_to provenance sbom isolation", NoEffect, "The image is not published"),
    ],
};

pub const DEPLOY: Section = Section {
    path: "services.*.deploy",
    rows: &[
        ("replicas", Implemented, "The same as `scale`"),
        ("resources restart_policy", Implemented, "See below"),
        (
            "mode endpoint_mode labels placement rollback_config update_config",
            NoEffect,
            "Only Docker Swarm reads this",
        ),
    ],
};

pub const RESTART_POLICY: Section = Section {
    path: "services.*.deploy.restart_policy",
    rows: &[
        (
            "condition max_attempts",
            Implemented,
            "`none`, `on-failure` or `any`. They replace `restart`",
        ),
        ("delay window", NoEffect, "Only Docker Swarm reads this"),
    ],
};

pub const RESOURCES: Section = Section {
    path: "services.*.deploy.resources",
    rows: &[("limits reservations", Implemented, "See below")],
};

pub const LIMITS: Section = Section {
    path: "services.*.deploy.resources.limits",
    rows: &[("cpus memory pids", Implemented, "The same as `cpus`, `mem_limit` and `pids_limit`")],
};

pub const RESERVATIONS: Section = Section {
    path: "services.*.deploy.resources.reservations",
    rows: &[
        ("cpus memory generic_resources", NoEffect, "No node competes with another"),
        ("devices", Refused, "A node has none of the host's devices"),
    ],
};

pub const BLOCK_IO: Section = Section {
    path: "services.*.blkio_config",
    rows: &[
        ("weight weight_device", NoEffect, "Each node has a disk of its own"),
        (
            "device_read_bps device_read_iops device_write_bps device_write_iops",
            Refused,
            "They name the host's devices. The fault `disk-slow` slows a node's disk",
        ),
    ],
};

pub const DEPENDENCY: Section = Section {
    path: "services.*.depends_on.*",
    rows: &[
        (
            "condition",
            Implemented,
            "`service_started`, `service_healthy` or `service_completed_successfully`",
        ),
        (
            "required",
            Implemented,
            "With `false`, the service starts even if the other one fails or is left out",
        ),
        ("restart", NoEffect, "It is for restarts by Compose, and a fault is none"),
    ],
};

pub const HEALTHCHECK: Section = Section {
    path: "services.*.healthcheck",
    rows: &[
        (
            "test disable",
            Implemented,
            "A string, or a list that starts with `CMD`, `CMD-SHELL` or `NONE`",
        ),
        (
            "interval timeout retries start_period start_interval",
            Implemented,
            "By default 30s, 30s, 3, 0s and 5s",
        ),
    ],
};

pub const PRE_START: Section = Section {
    path: "services.*.pre_start",
    rows: &[
        (
            "command image user working_dir environment privileged",
            Implemented,
            "A job that runs before the service, with its volumes",
        ),
        ("per_replica", Refused, "Compose refuses it too"),
    ],
};

pub const POST_START: Section = Section {
    path: "services.*.post_start",
    rows: &[(
        "command user working_dir environment privileged",
        Implemented,
        "A command on the service's node",
    )],
};

pub const PRE_STOP: Section = Section {
    path: "services.*.pre_stop",
    rows: &[("command user working_dir environment privileged", Implemented, "The same")],
};

pub const ENV_FILE: Section = Section {
    path: "services.*.env_file",
    rows: &[(
        "path required format",
        Implemented,
        "With `format: raw`, all that follows `=` is the value",
    )],
};

pub const ULIMIT: Section = Section {
    path: "services.*.ulimits.*",
    rows: &[("soft hard", Implemented, "A number, or -1 for no limit")],
};

pub const MOUNT: Section = Section {
    path: "services.*.volumes",
    rows: &[
        (
            "type source target read_only",
            Implemented,
            "The type is `bind`, `volume`, `tmpfs` or `image`",
        ),
        ("bind volume tmpfs image", Implemented, "See below"),
        ("consistency", NoEffect, "It is for Docker Desktop"),
    ],
};

pub const MOUNT_BIND: Section = Section {
    path: "services.*.volumes.bind",
    rows: &[
        ("create_host_path", Implemented, "A missing path becomes an empty folder"),
        (
            "propagation recursive selinux",
            NoEffect,
            "No program can mount anything, and no file has a label",
        ),
    ],
};

pub const MOUNT_VOLUME: Section = Section {
    path: "services.*.volumes.volume",
    rows: &[
        (
            "subpath",
            Implemented,
            "Only this part is mounted. It must exist when the service starts",
        ),
        ("nocopy", Implemented, "The volume is not filled from this service's image"),
        ("labels", NoEffect, "They are for tools"),
    ],
};

pub const MOUNT_TMPFS: Section = Section {
    path: "services.*.volumes.tmpfs",
    rows: &[("size mode", Implemented, "Its size, and the mode of its root")],
};

pub const MOUNT_IMAGE: Section = Section {
    path: "services.*.volumes.image",
    rows: &[("subpath", Implemented, "Only this part of the image is mounted")],
};

pub const SECRET_USE: Section = Section {
    path: "services.*.secrets",
    rows: &[(
        "source target uid gid mode",
        Implemented,
        "As in Compose, a secret from a file keeps its own owner and mode",
    )],
};

pub const CONFIG_USE: Section = Section {
    path: "services.*.configs",
    rows: &[("source target uid gid mode", Implemented, "The same")],
};

pub const BUILD_SECRET: Section = Section {
    path: "services.*.build.secrets",
    rows: &[
        ("source target", Implemented, "The secret, and its id in the Dockerfile"),
        ("uid gid mode", NoEffect, "Compose ignores them"),
    ],
};

pub const BUILD_ULIMIT: Section = Section {
    path: "services.*.build.ulimits.*",
    rows: &[("soft hard", Implemented, "As for a service")],
};

pub const MEMBERSHIP: Section = Section {
    path: "services.*.networks.*",
    rows: &[
        (
            "aliases ipv4_address ipv6_address",
            Implemented,
            "A fixed address must lie in an `ipam` subnet",
        ),
        ("priority", Implemented, "The highest is `eth0`"),
        (
            "gw_priority driver_opts",
            NoEffect,
            "No network has a way out, and each is a plain bridge",
        ),
        (
            "interface_name link_local_ips mac_address",
            Refused,
            "An interface gets its name from its place, and one address of each version",
        ),
    ],
};

pub const DECLARED_NETWORK: Section = Section {
    path: "networks.*",
    rows: &[
        (
            "name external",
            Implemented,
            "Networks of the same name are one. An external one starts with no other members",
        ),
        ("enable_ipv4 enable_ipv6 ipam", Implemented, "`enable_ipv4: false` is refused"),
        (
            "driver driver_opts internal attachable labels",
            NoEffect,
            "Every network is a plain bridge with no way out",
        ),
    ],
};

pub const IPAM: Section = Section {
    path: "networks.*.ipam",
    rows: &[
        ("config", Implemented, "See below"),
        ("driver options", NoEffect, "Addresses are given out in order"),
    ],
};

pub const SUBNET: Section = Section {
    path: "networks.*.ipam.config",
    rows: &[(
        "subnet ip_range gateway aux_addresses",
        Implemented,
        "Without a subnet, a network gets the first free one of 10.0.0.0/16, 10.1.0.0/16 \
             and so on",
    )],
};

pub const DECLARED_VOLUME: Section = Section {
    path: "volumes.*",
    rows: &[
        (
            "name external",
            Implemented,
            "Volumes of the same name are one. An external one starts as a new one does",
        ),
        (
            "driver driver_opts",
            Implemented,
            "The `local` driver, with `o: bind` or `type: tmpfs`. Others are refused",
        ),
        ("labels", NoEffect, "They are for tools"),
    ],
};

pub const DECLARED_SECRET: Section = Section {
    path: "secrets.*",
    rows: &[
        ("file environment", Implemented, "Where its text comes from"),
        ("name labels", NoEffect, "They are for tools"),
        (
            "external driver driver_opts template_driver",
            Refused,
            "Compose refuses it too, outside Docker Swarm",
        ),
    ],
};

pub const DECLARED_CONFIG: Section = Section {
    path: "configs.*",
    rows: &[
        ("file environment content", Implemented, "Where its text comes from"),
        ("name labels", NoEffect, "They are for tools"),
        ("external template_driver", Refused, "Compose refuses it too, outside Docker Swarm"),
    ],
};

/// All that Compose itself knows.
pub const SECTIONS: &[Section] = &[
    TOP,
    INCLUDE,
    SERVICE,
    EXTENDS,
    BUILD,
    DEPLOY,
    RESTART_POLICY,
    RESOURCES,
    LIMITS,
    RESERVATIONS,
    BLOCK_IO,
    DEPENDENCY,
    HEALTHCHECK,
    PRE_START,
    POST_START,
    PRE_STOP,
    ENV_FILE,
    ULIMIT,
    MOUNT,
    MOUNT_BIND,
    MOUNT_VOLUME,
    MOUNT_TMPFS,
    MOUNT_IMAGE,
    SECRET_USE,
    CONFIG_USE,
    BUILD_SECRET,
    BUILD_ULIMIT,
    MEMBERSHIP,
    DECLARED_NETWORK,
    IPAM,
    SUBNET,
    DECLARED_VOLUME,
    DECLARED_SECRET,
    DECLARED_CONFIG,
];

pub const PROJECT_EXTENSION: Section = Section {
    path: "x-elsewhen",
    rows: &[(
        "check date durability faults known max_down quiet ready schedule vary waive",
        Implemented,
        "",
    )],
};

pub const SERVICE_EXTENSION: Section = Section {
    path: "services.*.x-elsewhen",
    rows: &[("cpu_speed faults outages rack role zone", Implemented, "")],
};
