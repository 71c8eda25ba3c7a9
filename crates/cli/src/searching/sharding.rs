//! A search that is one shard of many.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use elsewhen_project::{Date, Project};
use elsewhen_search::{PeerStates, Search, Seeds};
use elsewhen_shards::{Address, News, Shard, Store, StoreSync};

use crate::date::Start;
use crate::error::Error;
use crate::flags;
use crate::terminal::{note, warn};

#[derive(clap::Args)]
pub struct Sharding {
    /// Be shard I of N, counting from 0 or from 1
    #[arg(long, value_name = "I/N", requires = "store")]
    shard: Option<Shard>,
    /// Share interesting states, coverage and findings through this folder or s3://BUCKET/PREFIX
    #[arg(long, value_name = "URL")]
    store: Option<Address>,
    /// At the end, wait this long for a store that is away
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = flags::duration)]
    store_wait: Duration,
}

impl Sharding {
    /// With several shards, another may reach what this one does not.
    pub fn is_one_of_many(&self) -> bool {
        self.shard.is_some_and(|shard| shard.count > 1)
    }

    pub fn divide(&self, seeds: Seeds) -> Seeds {
        match self.shard {
            Some(shard) => seeds.of_shard(shard.index),
            None => seeds,
        }
    }

    /// The date of the shards that have begun, if it suits. An older search or other images may
    /// have other certificates, which `start` does not know.
    pub fn date_of_peers(&self, project: &Project, start: &Start) -> Result<Option<Date>, Error> {
        let Some(store) = self.store.as_ref().filter(|_| start.admits(start.date)) else {
            return Ok(None);
        };
        let images =
            |it: &Project| it.services.iter().map(|it| it.image.clone()).collect::<Vec<_>>();
        let theirs = Store::open(store)?.newest_state()?.and_then(|state| state.project);
        let date = theirs.filter(|it| images(it) == images(project)).and_then(|it| it.date);
        let is_near =
            |date: Date| date.seconds().abs_diff(start.date.seconds()) <= Date::DAY_SECONDS;
        Ok(date.filter(|&date| is_near(date) && start.admits(date)))
    }

    pub fn join(&self, search: &mut Search) -> Result<Option<StoreSync>, Error> {
        let Some(store) = &self.store else { return Ok(None) };
        let peer_states = search.peer_states.insert(PeerStates::default()).clone();
        let shard = self.shard.unwrap_or(Shard::ONLY);
        let store_sync = StoreSync::start(store, shard, &search.folder, peer_states, print_news)?;
        note(format_args!("This is shard {shard} of the search in {store}."));
        Ok(Some(store_sync))
    }

    pub fn leave(&self, store_sync: StoreSync, interrupt: &AtomicBool) -> Result<(), Error> {
        store_sync.finish(self.store_wait, interrupt)
    }
}

fn print_news(news: News) {
    match news {
        News::Away(cause) => warn(format_args!("{cause}\nresults wait here until it is back")),
        News::Back => note("The store is back."),
        News::Ignored(name, cause) => warn(format_args!("the store's {name} is ignored: {cause}")),
        News::Found(name) => note(format_args!("The store has a failure of \"{name}\".")),
    }
}
