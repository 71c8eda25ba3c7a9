//! Carries a shard's findings and state to the store, and the others' states back.
//!
//! It works from the shard's folder alone. So whatever a search left there is delivered in the end,
//! even if the store was away or the search was killed and resumed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io, thread};

use elsewhen_search::{
    Finding, INPUTS_FOLDER, PeerStates, SHARDS_FOLDER, STATE_FILE, Saved, SearchError,
    create_private_folder,
};
use object_store::ObjectMeta;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Address, Shard, Store};

const DELIVERY_PERIOD: Duration = Duration::from_millis(250);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const COLLECTION_PERIOD: Duration = Duration::from_secs(5);
/// A state includes what its shard has learnt, so news spreads although each shard reads only a
/// few.
const STATES_PER_COLLECTION_MAX: usize = 3;

pub enum News<'a> {
    Away(&'a SearchError),
    Back,
    /// A peer's state could not be used, and why.
    Ignored(&'a str, &'a str),
    /// Another shard broke this property.
    Found(&'a str),
}

/// Works on a thread of its own, so that a slow store never holds the search up.
pub struct StoreSync {
    last_call: Sender<()>,
    done: Receiver<()>,
    address: Address,
    folder: PathBuf,
}

struct Route {
    store: Store,
    shard: Shard,
    folder: PathBuf,
    peer_states: PeerStates,
    tell: fn(News),
    /// The findings in the folder that have been dealt with.
    delivered: BTreeSet<String>,
    /// When the state that was last delivered was written.
    state_written: Option<SystemTime>,
    own_states: BTreeSet<String>,
    /// The version of each state that was last read, and the value of `turn` at that time.
    collected: BTreeMap<String, (ObjectMeta, u64)>,
    turn: u64,
    announced: BTreeSet<String>,
}

impl StoreSync {
    /// Fails if the store does not answer now, since its name or the credentials are likely wrong.
    pub fn start(
        address: &Address,
        shard: Shard,
        folder: &Path,
        peer_states: PeerStates,
        tell: fn(News),
    ) -> Result<Self, SearchError> {
        let store = Store::open(address)?;
        if let Address::Folder(path) = address {
            create_private_folder(path)
                .map_err(|cause| SearchError::Input(format!("the store {address}: {cause}")))?;
        }
        if matches!(address, Address::Folder(path) if path.canonicalize().is_ok_and(|it| it == folder))
        {
            return Err(SearchError::Input("--out must be another folder than --store".into()));
        }
        let (delivered, state_written, own_states, collected, turn, announced) = Default::default();
        let mut route = Route {
            store,
            shard,
            folder: folder.into(),
            peer_states,
            tell,
            delivered,
            state_written,
            own_states,
            collected,
            turn,
            announced,
        };
        route.deliver()?;
        // This shard may replace a dead one with the same number, so those states are all read
        // first.
        route.collect(|name| name.starts_with(&format!("{}-", shard.index)), usize::MAX)?;
        route.collect(|_| true, STATES_PER_COLLECTION_MAX)?;
        let ((last_call, called), (finished, done)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            route.serve(&called);
            finished.send(())
        });
        Ok(Self { last_call, done, address: address.clone(), folder: folder.into() })
    }

    /// Waits until the store has all that the folder holds, unless `interrupt` is set first.
    pub fn finish(self, patience: Duration, interrupt: &AtomicBool) -> Result<(), SearchError> {
        let start = Instant::now();
        drop(self.last_call);
        while start.elapsed() < patience && !interrupt.load(Relaxed) {
            if self.done.recv_timeout(DELIVERY_PERIOD).is_ok() {
                return Ok(());
            }
        }
        Err(SearchError::Internal(format!(
            "the store {} lacks this shard's last results\n\
             they are in {}, and the same command with that folder as --out delivers them",
            self.address,
            self.folder.display()
        )))
    }
}

impl Route {
    fn serve(&mut self, last_call: &Receiver<()>) {
        let (mut is_away, mut collected_at) = (false, Instant::now());
        loop {
            let is_last =
                last_call.recv_timeout(DELIVERY_PERIOD) == Err(RecvTimeoutError::Disconnected);
            let mut round = self.deliver();
            if round.is_ok() && !is_last && (is_away || collected_at.elapsed() > COLLECTION_PERIOD)
            {
                round = self.collect(|_| true, STATES_PER_COLLECTION_MAX);
                collected_at = Instant::now();
            }
            match (&round, std::mem::replace(&mut is_away, round.is_err())) {
                (Ok(()), true) => (self.tell)(News::Back),
                (Err(cause), false) => (self.tell)(News::Away(cause)),
                _ => {}
            }
            match round {
                Ok(()) if is_last => return,
                Ok(()) => {}
                Err(_) => thread::sleep(RETRY_PERIOD),
            }
        }
    }

    /// The state is read first and written last, so that it never counts a finding that the store
    /// lacks.
    fn deliver(&mut self) -> Result<(), SearchError> {
        let path = self.folder.join(STATE_FILE);
        let written = fs::metadata(&path).and_then(|it| it.modified()).ok();
        let state = (written != self.state_written).then(|| fs::read(&path).ok()).flatten();
        for name in names_in(&self.folder)? {
            if Finding::may_be_named(&name) && !self.delivered.contains(&name) {
                self.deliver_finding(&name)?;
                self.delivered.insert(name);
            }
        }
        if let Some(bytes) = state {
            if let Ok(saved) = Saved::of_peer(&bytes) {
                let name = format!("{}-{:016x}.json", self.shard.index, saved.id);
                self.own_states.insert(name.clone());
                self.store.put(SHARDS_FOLDER, &name, bytes)?;
            }
            self.state_written = written;
        }
        Ok(())
    }

    fn deliver_finding(&self, name: &str) -> Result<(), SearchError> {
        let (path, inputs) = (self.folder.join(name), self.folder.join(INPUTS_FOLDER));
        if Finding::read(&path).is_err() {
            return Ok(());
        }
        let stored = self.store.list(INPUTS_FOLDER)?;
        // A name with a dot is that of a file that is still being written.
        let is_missing = |hash: &String| !hash.contains('.') && !stored.contains_key(hash);
        for hash in names_in(&inputs)?.into_iter().filter(is_missing) {
            self.store.put(INPUTS_FOLDER, &hash, read(&inputs.join(&hash))?)?;
        }
        let (bytes, stem) = (read(&path)?, name.trim_end_matches(".json"));
        self.store.put("", &format!("{stem}-{:012x}.json", xxh3_64(&bytes) >> 16), bytes)
    }

    /// Reads the states that have changed, starting with those that were read longest ago.
    fn collect(
        &mut self,
        is_wanted: impl Fn(&str) -> bool,
        count_max: usize,
    ) -> Result<(), SearchError> {
        let mut states: Vec<_> = self.store.list(SHARDS_FOLDER)?.into_iter().collect();
        states.retain(|(name, version)| {
            is_wanted(name)
                && !self.own_states.contains(name)
                && self.collected.get(name).is_none_or(|(known, _)| known != version)
        });
        // Each shard has an order of its own, so that all states are read by someone.
        let place = |name: &str| xxh3_64(format!("{} {name}", self.shard).as_bytes());
        states.sort_by_key(|(name, _)| (self.collected.get(name).map(|it| it.1), place(name)));
        for (name, version) in states.into_iter().take(count_max) {
            match Saved::of_peer(&self.store.get(SHARDS_FOLDER, &name)?) {
                Ok(saved) => self.pass_on(saved),
                Err(cause) => (self.tell)(News::Ignored(&name, &cause)),
            }
            self.turn += 1;
            self.collected.insert(name, (version, self.turn));
        }
        Ok(())
    }

    fn pass_on(&mut self, saved: Saved) {
        for failure in &saved.report.failures {
            if self.announced.insert(failure.property.clone()) {
                (self.tell)(News::Found(&failure.property));
            }
        }
        self.peer_states.tell(saved);
    }
}

fn names_in(folder: &Path) -> Result<Vec<String>, SearchError> {
    let name =
        |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    fs::read_dir(folder)
        .and_then(|all| all.map(name).collect())
        .map_err(|cause| unread(folder, &cause))
}

fn read(path: &Path) -> Result<Vec<u8>, SearchError> {
    fs::read(path).map_err(|cause| unread(path, &cause))
}

fn unread(path: &Path, cause: &io::Error) -> SearchError {
    SearchError::Internal(format!("cannot read {}: {cause}", path.display()))
}
