//! The kinds of traffic, and the phases in which they take turns.

use std::time::Duration;

use rand::Rng;
use rand::seq::IndexedRandom;

use crate::common::dice;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Mix {
    /// Reads, puts and transactions
    Put,
    /// Those, and deletes, leases and conditions
    Lease,
    /// Puts and deletes
    Delete,
    /// Lists, and writes that are guarded by revision
    Kubernetes,
    /// The same, but each write creates or deletes
    CreateDelete,
    /// Lists, and few writes
    Read,
    /// Each client writes its own keys and reads them back
    Ledger,
}

/// Traffic that trips well-known bugs so soon that they would hide others.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Extra {
    /// Compact at the revision of a delete too
    CompactDeletes,
    /// Ask watches for their progress
    ProgressRequests,
    /// Read an old revision in a transaction that writes
    OldReadsInWrites,
    /// Stop reading a watch for a while
    SlowWatches,
    /// Defragment members
    Defragment,
}

#[derive(Clone, Copy)]
pub enum Action {
    Get,
    List,
    OldGet,
    OldList,
    Batch,
    Put,
    Delete,
    LeasedPut,
    Revoke,
    Update,
    Create,
    Remove,
    Ledger,
}

impl Mix {
    pub const VARIED: &str = "put,lease,delete,kubernetes,create-delete,read";

    pub fn draw(self) -> Action {
        use Action::*;
        const READS: &[(Action, u32)] = &[(Get, 15), (List, 15), (OldGet, 10), (OldList, 10)];
        const LISTS: &[(Action, u32)] = &[(List, 80), (Get, 15), (OldList, 5)];
        let (reads, writes): (_, &[_]) = match self {
            Self::Put => (READS, &[(Batch, 10), (Put, 40)]),
            Self::Lease => (
                READS,
                &[(Batch, 10), (Put, 20), (Delete, 5), (LeasedPut, 5), (Revoke, 5), (Update, 5)],
            ),
            Self::Delete => (&[][..], &[(Put, 50), (Delete, 50)]),
            Self::Kubernetes => (LISTS, &[(Update, 90), (Create, 5), (Remove, 5)]),
            Self::CreateDelete => (LISTS, &[(Create, 60), (Remove, 40)]),
            Self::Read => (LISTS, &[(Put, 25)]),
            Self::Ledger => return Ledger,
        };
        [reads, writes].concat().choose_weighted(&mut dice(), |it| it.1).expect("there are odds").0
    }
}

/// How all clients behave for some seconds.
#[derive(Clone, Copy)]
pub struct Phase {
    pub mix: Mix,
    /// How long a client waits for an answer.
    pub patience: Duration,
    pub compacts_every: Option<Duration>,
    pub length: Duration,
}

impl Phase {
    pub fn draw(mixes: &[Mix]) -> Self {
        let pick =
            |choices: &[u64]| Duration::from_millis(*choices.choose(&mut dice()).expect("some"));
        let mix = *mixes.choose(&mut dice()).expect("clap requires one");
        let compacts_every = Some(pick(&[0, 200, 1_000, 3_000]));
        Self {
            mix,
            patience: pick(&[200, 1_000, 1_000, 3_000]),
            compacts_every: compacts_every.filter(|it| !it.is_zero() && mix != Mix::Ledger),
            length: Duration::from_secs(dice().random_range(5..=15)),
        }
    }
}
