//! A Kubernetes Indexed Job with one pod for each shard. It meets the `restricted` standard.

use serde_json::{Value, json};

/// Pods mount the claim that serves as a store at this path.
pub const STORE_MOUNT: &str = "/store";
/// The pod's one writable folder. Guests have a /tmp of their own, and so never see it.
const SCRATCH: &str = "/tmp";
const USER: u32 = 65_532;
const RETRIES_PER_SHARD: u32 = 6;
/// A pod that is told to stop has this long to confirm a last failure and deliver it.
const GRACE_SECONDS: u32 = 120;

pub struct Job {
    pub name: String,
    pub namespace: Option<String>,
    /// The image must have `elsewhen` on its `PATH`.
    pub image: String,
    pub shards: u32,
    /// The arguments of `explore`, except `--shard` and `--out`.
    pub arguments: Vec<String>,
    pub cores: usize,
    pub memory_bytes: u64,
    /// A Secret whose keys become environment variables.
    pub secret: Option<String>,
    pub claim: Option<String>,
    pub service_account: Option<String>,
}

impl Job {
    pub fn manifest(&self) -> Value {
        let mut manifest = json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": {
                "completionMode": "Indexed",
                "completions": self.shards,
                "parallelism": self.shards,
                "backoffLimitPerIndex": RETRIES_PER_SHARD,
                "podFailurePolicy": {"rules": [
                    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
                    // Exit 1 (a failed property) and 2 (bad input) would only repeat on a retry.
                    {"action": "FailIndex", "onExitCodes": {"operator": "In", "values": [1, 2]}},
                ]},
                "template": {
                    "metadata": {"labels": {"app.kubernetes.io/name": "elsewhen"}},
                    "spec": self.pod(),
                },
            },
        });
        drop_nulls(&mut manifest);
        manifest
    }

    fn pod(&self) -> Value {
        let mut volumes = vec![json!({"name": "scratch", "emptyDir": {}})];
        let mut mounts = vec![json!({"name": "scratch", "mountPath": SCRATCH})];
        if let Some(claim) = &self.claim {
            volumes.push(json!({"name": "store", "persistentVolumeClaim": {"claimName": claim}}));
            mounts.push(json!({"name": "store", "mountPath": STORE_MOUNT}));
        }
        let shard = format!("--shard=$(JOB_COMPLETION_INDEX)/{}", self.shards);
        // Kubernetes expands `$(NAME)` in arguments.
        let given = self.arguments.iter().map(|word| word.replace('$', "$$"));
        let arguments: Vec<_> =
            [shard, format!("--out={SCRATCH}/run")].into_iter().chain(given).collect();
        json!({
            "restartPolicy": "Never",
            "nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"},
            "serviceAccountName": self.service_account,
            "automountServiceAccountToken": false,
            // Service links add variables, which could reach a `${NAME}` in the project.
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": volumes,
            "containers": [{
                "name": "elsewhen",
                "image": self.image,
                "command": ["elsewhen", "explore"],
                "args": arguments,
                "env": [{"name": "HOME", "value": SCRATCH}],
                "envFrom": self.secret.as_ref().map(|name| json!([{"secretRef": {"name": name}}])),
                "resources": {"requests": {
                    "cpu": self.cores.to_string(),
                    "memory": self.memory_bytes.to_string(),
                }},
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": mounts,
            }],
        })
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
