//! `elsewhen launch`: has Kubernetes run the shards of a search.

use std::io::{Seek, Write};
use std::process::Command;

use clap::{ArgMatches, Args, FromArgMatches};
use elsewhen_shards::{Address, Job, SHARDS_MAX, STORE_MOUNT};
use saphyr::{LoadableYamlNode, Yaml, YamlEmitter};

use super::{Finished, explore};
use crate::error::{Error, HELD};
use crate::flags::{self, JOBS_MAX};
use crate::summary::Summary;
use crate::terminal::say;

#[derive(Args)]
#[command(after_help = "\
Example:
  elsewhen launch /project --shards 20 --image IMAGE --store s3://BUCKET/run-1 --secret s3 -- --for 1h")]
pub struct Flags {
    /// A compose file or its folder, inside the image
    #[arg(default_value = ".")]
    project: String,
    /// How many pods search at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(SHARDS_MAX)))]
    shards: u32,
    /// The pods' image, which holds `elsewhen` and the project
    #[arg(long)]
    image: String,
    /// s3://BUCKET/PREFIX, or with --claim a folder under /store [default with --claim: /store/NAME]
    #[arg(long, value_name = "URL", required_unless_present = "claim")]
    store: Option<Address>,
    /// Mount this PersistentVolumeClaim at /store in every pod
    #[arg(long, value_name = "NAME")]
    claim: Option<String>,
    /// Give the pods this Secret's keys as variables, such as AWS_ACCESS_KEY_ID
    #[arg(long, value_name = "NAME")]
    secret: Option<String>,
    /// Run the pods as this ServiceAccount
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// The Job's name
    #[arg(long, default_value = "elsewhen")]
    name: String,
    /// The Job's namespace [default: kubectl's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The workers, and so the cores, of each pod
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=JOBS_MAX))]
    jobs: u16,
    /// The memory of each pod
    #[arg(long, value_name = "SIZE", default_value = "4GB", value_parser = flags::memory_bytes)]
    memory: u64,
    /// Create the Job with kubectl, and do not print it
    #[arg(long)]
    apply: bool,
    /// Further flags for `explore`
    #[arg(last = true, value_name = "FLAG")]
    more: Vec<String>,
}

pub fn run(flags: Flags) -> Finished {
    let in_claim = || Address::Folder(format!("{STORE_MOUNT}/{}", flags.name).into());
    let store = flags.store.clone().unwrap_or_else(in_claim);
    if matches!(&store, Address::Folder(path) if flags.claim.is_none() || !path.starts_with(STORE_MOUNT))
    {
        return Err(Error::Input(format!(
            "--store {store}: pods share a folder only with --claim, and only under {STORE_MOUNT}"
        )));
    }
    let Flags {
        name, namespace, image, shards, secret, claim, service_account, jobs, memory, ..
    } = flags;
    let mut arguments =
        vec![format!("--store={store}"), format!("--jobs={jobs}"), format!("--memory={memory}")];
    arguments.extend(flags.more.into_iter().chain(["--".into(), flags.project]));
    // A pod that chose its own seed could not go on from the progress of the one that it replaces.
    if !require_valid(&arguments)?.contains_id("seed") {
        arguments.insert(0, format!("--seed={}", crate::searching::seed_from_clock()));
    }
    let (cores, memory_bytes) = (jobs.into(), memory);
    let job = Job {
        name,
        namespace,
        image,
        shards,
        arguments,
        cores,
        memory_bytes,
        secret,
        claim,
        service_account,
    };
    let json = job.manifest().to_string();
    match flags.apply {
        // JSON means the same to every version of YAML.
        true => create(&json)?,
        false => to_yaml(&json).lines().for_each(say),
    }
    Ok((HELD, Summary::default()))
}

fn to_yaml(json: &str) -> String {
    let (documents, mut text) = (Yaml::load_from_str(json).expect("JSON is YAML"), String::new());
    YamlEmitter::new(&mut text).dump(&documents[0]).expect("a string has room");
    text
}

/// A mistake is cheaper here than in every pod.
fn require_valid(arguments: &[String]) -> Result<ArgMatches, Error> {
    let ours = ["explore", "--shard=0/1", "--out=run"].into_iter();
    let command = explore::Flags::augment_args(clap::Command::new("explore"));
    let matches = command.try_get_matches_from(ours.chain(arguments.iter().map(String::as_str)));
    matches.and_then(|it| explore::Flags::from_arg_matches(&it).map(|_| it)).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Error::Input(format!("the flags for `explore`: {cause}"))
    })
}

fn create(manifest: &str) -> Result<(), Error> {
    let status = tempfile::tempfile().and_then(|mut file| {
        file.write_all(manifest.as_bytes())?;
        file.rewind()?;
        Command::new("kubectl").args(["create", "--filename=-"]).stdin(file).status()
    });
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err(Error::Input("kubectl did not create the Job".into())),
        Err(cause) => Err(Error::Input(format!("--apply: cannot run kubectl: {cause}"))),
    }
}
