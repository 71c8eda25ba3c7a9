//! Clients of etcd, with the traffic of its own robustness tests.

mod client;
mod ledger;
mod loss;
mod mix;
mod pressure;
mod proto;
mod report;
mod rpc;
#[cfg(test)]
mod tests;
mod traffic;
mod upkeep;
mod watcher;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::WorkloadError;
use crate::common::address::Address;
use crate::common::final_reads::FinalReads;
use crate::common::history::History;
use crate::common::pace::Load;
use crate::common::sdk::Sdk;
use crate::common::{Endless, run_tasks};
use client::Client;
use mix::{Extra, Mix, Phase};
use pressure::Pressure;
use report::Report;
use rpc::Request;
use traffic::Traffic;
use watcher::Watcher;

const PROGRESS_PERIOD: Duration = Duration::from_secs(5);
/// After this long, traffic starts although a member has yet to answer.
const SETUP_PATIENCE: Duration = Duration::from_secs(10);
/// One client in this many moves from member to member. The others are pinned.
const ROAMER_SHARE: usize = 4;

#[derive(Debug, clap::Args)]
#[group(id = "etcd-options")]
pub struct Options {
    #[command(flatten)]
    load: Load,
    /// The traffic. Every few seconds one of these is drawn
    #[arg(long, value_name = "MIX,...", value_delimiter = ',', default_value = Mix::VARIED)]
    mix: Vec<Mix>,
    /// Further traffic, which trips well-known bugs in older releases
    #[arg(long, value_name = "EXTRA,...", value_delimiter = ',')]
    extra: Vec<Extra>,
    /// Open watches. The first follows all keys, and without it nothing is compacted
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(0..=1000))]
    watchers: u32,
    /// Fail unless some timeline has a failed request and an election
    #[arg(long)]
    expect_faults: bool,
}

/// What the clients tell each other.
struct Shared {
    members: Vec<Address>,
    extras: Vec<Extra>,
    report: RefCell<Report>,
    phase: Cell<Phase>,
    load: Load,
    pressure: RefCell<Option<Pressure>>,
    /// The ledger alone is the mix for measuring, so its load does not vary.
    is_steady: bool,
    /// The newest revision that any client has been told of.
    revision: Cell<i64>,
    /// The history shows what all revisions up to this one did, so compacting them hides nothing.
    compactable: Cell<i64>,
    compacted: Cell<i64>,
    /// The members whose last request failed.
    troubled: RefCell<BTreeSet<usize>>,
    member_is_back: Notify,
    final_reads: FinalReads,
}

impl Shared {
    fn new(options: &Options, sdk: Sdk) -> Result<Rc<Self>, WorkloadError> {
        let (members, extras) = (options.load.endpoints.clone(), options.extra.clone());
        let report = Report::new(sdk, members.len(), options.expect_faults)?.into();
        let (phase, (revision, compactable, compacted)) =
            (Phase::draw(&options.mix).into(), Default::default());
        Ok(Rc::new(Self {
            members,
            extras,
            report,
            phase,
            load: Load { endpoints: Vec::new(), ..options.load },
            pressure: RefCell::default(),
            is_steady: options.mix == [Mix::Ledger],
            revision,
            compactable,
            compacted,
            troubled: RefCell::default(),
            member_is_back: Notify::new(),
            final_reads: FinalReads::new(1),
        }))
    }

    fn pressure(&self) -> Pressure {
        let mut pressure = self.pressure.borrow_mut();
        pressure.take_if(|it| it.end <= Instant::now());
        let next = if self.is_steady { Pressure::steady } else { Pressure::draw };
        pressure.get_or_insert_with(|| next(&self.load)).clone()
    }

    fn has(&self, extra: Extra) -> bool {
        self.extras.contains(&extra)
    }
}

pub fn run(options: Options, sdk: Sdk, history: &History) -> Result<(), WorkloadError> {
    let shared = Shared::new(&options, sdk)?;
    let client = |member, roams| Client::new(&shared, history, member, roams);
    run_tasks(async |tasks| {
        tasks.spawn_local(log_progress(shared.clone()));
        wait_for_members(client(0, false)).await?;
        tasks.spawn_local(change_phases(shared.clone(), options.mix));
        for index in 0..options.load.clients as usize {
            let client = client(index - index / ROAMER_SHARE, (index + 1) % ROAMER_SHARE == 0);
            tasks.spawn_local(Traffic::new(client).run(index));
        }
        for index in 0..options.watchers as usize {
            let member = index % shared.members.len();
            let watcher = Watcher { shared: shared.clone(), process: history.process(), member };
            match index {
                0 => tasks.spawn_local(watcher.follow_all()),
                _ => tasks.spawn_local(watcher.sample()),
            };
        }
        tasks.spawn_local(upkeep::compact(client(0, true)));
        tasks.spawn_local(upkeep::keep_comparing(client(0, false)));
        tasks.spawn_local(upkeep::read_at_end(client(0, false)));
        Ok(())
    })
}

async fn wait_for_members(mut client: Client) -> Result<(), WorkloadError> {
    let (start, list) = (Instant::now(), Request::Range(traffic::list(0)));
    for member in 0..client.shared.members.len() {
        client.member = member;
        while client.send(&list).await?.is_none() && start.elapsed() < SETUP_PATIENCE {
            sleep(Duration::from_millis(100)).await;
        }
    }
    Ok(())
}

async fn change_phases(shared: Rc<Shared>, mixes: Vec<Mix>) -> Endless {
    // The first phase is drawn after a pause, so that timelines which share a boot draw their own.
    sleep(Duration::from_millis(10)).await;
    loop {
        shared.phase.set(Phase::draw(&mixes));
        sleep(shared.phase.get().length).await;
    }
}

async fn log_progress(shared: Rc<Shared>) -> Endless {
    let start = Instant::now();
    loop {
        sleep(PROGRESS_PERIOD).await;
        shared.report.borrow().log_progress(start.elapsed());
    }
}
