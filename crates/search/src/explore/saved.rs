//! The state of a search, kept in its folder so that it can be resumed. Every later release must
//! open these files, so a new field needs a default.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use elsewhen_inputs::{Fingerprint, HostPath};
use elsewhen_project::{Date, Project};
use elsewhen_world::{MACHINE_REVISION, Timeline};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_128;

use super::Search;
use super::opened::Opened;
use crate::guide::{Archive, Group, Key, Name, Site, Spending, State, Way};
use crate::{Report, SearchError, files};

/// No finding has this name, since a finding's has no dot before `.json`.
pub const STATE_FILE: &str = "run.state.json";
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub project: Option<Project>,
    pub duration_ns: u64,
    /// Tells a search from others in one store. It stays the same when the search is resumed.
    #[serde(default)]
    pub id: u64,
    #[serde(default)]
    pub(super) seed: u64,
    /// The hash of the Elsewhen that ran it, which is the judge and may be the workload too.
    #[serde(default)]
    pub(super) program: Option<String>,
    #[serde(flatten)]
    pub(super) opened: Opened,
    /// It is one shard of several, so another may reach what it did not.
    #[serde(default)]
    pub is_sample: bool,
    pub elapsed: Duration,
    pub(super) broad_index: u64,
    pub(super) spending: Spending,
    pub report: Report,
    #[serde(with = "flat")]
    pub(super) archive: Archive,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    machine_revision: u32,
    /// The search trusts what it wrote itself, and nothing else.
    checksum: String,
    #[serde(borrow)]
    search: &'a RawValue,
}

pub enum Resumption {
    /// The folder holds no search.
    New,
    Resumed(Box<Saved>),
    /// Why the search there cannot go on. Its state has been set aside.
    Refused(String),
}

impl Search {
    pub fn resume(&self) -> Result<Resumption, SearchError> {
        let path = self.folder.join(STATE_FILE);
        let refuse = |cause: io::Error| SearchError::Input(format!("{}: {cause}", path.display()));
        let text = match files::read_text(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Resumption::New),
            text => text.map_err(refuse)?,
        };
        match self.accept(&text) {
            Ok(saved) => Ok(Resumption::Resumed(saved.into())),
            Err(cause) => {
                files::write_new(&self.folder, "run.earlier", text.as_bytes()).map_err(refuse)?;
                fs::remove_file(&path).map_err(refuse)?;
                Ok(Resumption::Refused(cause))
            }
        }
    }

    fn accept(&self, text: &str) -> Result<Saved, String> {
        let (mut saved, machine_revision) = Saved::parse(text)?;
        if machine_revision != MACHINE_REVISION {
            return Err(format!("it is from machine revision {machine_revision}"));
        } else if saved.project.as_ref() != Some(&self.setup.project) {
            return Err("the project or its faults have changed".into());
        } else if saved.duration_ns != self.strategy.duration_ns() {
            return Err("it had another --duration".into());
        }
        saved.require_same_inputs()?;
        saved.report.error = None;
        for failure in &mut saved.report.failures {
            failure.finding = self.folder.join(&failure.finding);
            if !failure.finding.is_file() {
                return Err(format!("{} is gone", failure.finding.display()));
            }
        }
        Ok(saved)
    }
}

impl Saved {
    /// To look at, whether or not it can be resumed.
    pub(crate) fn read(path: &Path) -> Result<Self, SearchError> {
        let parsed = files::read_text(path)
            .map_err(|cause| cause.to_string())
            .and_then(|text| Self::parse(&text));
        parsed
            .map(|(saved, _)| saved)
            .map_err(|cause| SearchError::Input(format!("{}: {cause}", path.display())))
    }

    /// Its timelines can be run again only from the very files that they read.
    pub(crate) fn require_same_inputs(&self) -> Result<(), String> {
        if self.program != own_program_hash() {
            return Err("Elsewhen's own binary has changed".into());
        }
        let changed = self.opened.first_changed();
        changed.map_or(Ok(()), |path| Err(format!("{} has changed", path.as_path().display())))
    }

    /// The date of the search in `folder`, if that holds one.
    pub fn date_in(folder: &Path) -> Option<Date> {
        Self::read(&folder.join(STATE_FILE)).ok()?.project?.date
    }

    /// One that a search of this machine revision can learn from.
    pub fn of_peer(bytes: &[u8]) -> Result<Self, String> {
        match Self::parse(str::from_utf8(bytes).map_err(|cause| cause.to_string())?)? {
            (saved, MACHINE_REVISION) => Ok(saved),
            (_, other) => Err(format!("it is from machine revision {other}")),
        }
    }

    /// Gives the state and its machine revision.
    fn parse(text: &str) -> Result<(Self, u32), String> {
        let damaged = |cause: serde_json::Error| format!("its {STATE_FILE} is damaged: {cause}");
        let envelope: Envelope = serde_json::from_str(text).map_err(damaged)?;
        if envelope.format != FORMAT {
            return Err(format!(
                "its format is {}, and this version reads {FORMAT}",
                envelope.format
            ));
        } else if envelope.checksum != checksum(envelope.search) {
            return Err(format!("its {STATE_FILE} was edited or damaged"));
        }
        let mut saved: Self = serde_json::from_str(envelope.search.get()).map_err(damaged)?;
        saved.report.tally_in_hindsight();
        Ok((saved, envelope.machine_revision))
    }

    pub(super) fn write_in(mut self, folder: &Path) -> io::Result<()> {
        // The folder may be copied or moved.
        for failure in &mut self.report.failures {
            failure.finding = failure.finding.file_name().unwrap_or_default().into();
        }
        let search = &*serde_json::value::to_raw_value(&self)?;
        let (format, machine_revision) = (FORMAT, MACHINE_REVISION);
        let envelope = Envelope { format, machine_revision, checksum: checksum(search), search };
        files::replace(&folder.join(STATE_FILE), &serde_json::to_vec(&envelope)?)
    }
}

pub(super) fn own_program_hash() -> Option<String> {
    static HASH: LazyLock<Option<String>> =
        LazyLock::new(|| Fingerprint::take(&HostPath::own_program()).hash);
    HASH.clone()
}

fn checksum(search: &RawValue) -> String {
    format!("{:032x}", xxh3_128(search.get().as_bytes()))
}

/// Many states and sites lie on one timeline, which is written once.
mod flat {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Flat {
        edges: BTreeSet<u64>,
        timelines: Vec<Arc<Timeline>>,
        states: Vec<(Key, State<usize>)>,
        #[serde(default)]
        sites: Vec<(Group, Name, Site<usize>)>,
    }

    /// The same site, with its timelines in another form.
    fn convert<A, B, E>(
        site: &Site<A>,
        mut form: impl FnMut(&A) -> Result<B, E>,
    ) -> Result<Site<B>, E> {
        let way = |&Way { ref timeline, ready_ns, depth, occurrence }| {
            Ok(Way { timeline: form(timeline)?, ready_ns, depth, occurrence })
        };
        Ok(Site {
            ways: site.ways.iter().map(way).collect::<Result<_, E>>()?,
            sightings: site.sightings,
            tries: site.tries.clone(),
        })
    }

    pub fn serialize<S: Serializer>(archive: &Archive, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut timelines, mut states, mut sites, mut places) =
            (Vec::new(), Vec::new(), Vec::new(), BTreeMap::new());
        let mut place = |timeline: &Arc<Timeline>| {
            Ok(*places.entry(Arc::as_ptr(timeline)).or_insert_with(|| {
                timelines.push(timeline.clone());
                timelines.len() - 1
            }))
        };
        for (&family, members) in &archive.families {
            for (&name, State { timeline, facts }) in members {
                states.push(((family, name), State { timeline: place(timeline)?, facts: *facts }));
            }
        }
        for (&group, members) in &archive.sites.0 {
            for (&name, site) in members {
                sites.push((group, name, convert(site, &mut place)?));
            }
        }
        Flat { edges: archive.edges.clone(), timelines, states, sites }.serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Archive, D::Error> {
        let Flat { edges, timelines, states, sites } = Flat::deserialize(deserializer)?;
        let mut archive = Archive { edges, ..Archive::default() };
        let find = |&place: &usize| {
            timelines.get(place).cloned().ok_or_else(|| D::Error::custom("no such timeline"))
        };
        for ((family, name), State { timeline, facts }) in states {
            archive
                .families
                .entry(family)
                .or_default()
                .insert(name, State { timeline: find(&timeline)?, facts });
        }
        for (group, name, site) in sites {
            archive.sites.0.entry(group).or_default().insert(name, convert(&site, find)?);
        }
        Ok(archive)
    }
}
