//! The operations of each model, and what the history keeps of their answers.

use std::collections::BTreeMap;

use rand::Rng;
use serde_json::{Value, json};

use super::program::Request;
use crate::common::dice;
use crate::common::history::Process;

const KEYS: u64 = 3;
const ACCOUNTS: u64 = 10;
const BALANCE: u64 = 100;
/// The keys of transactions slide on as values are drawn, so that lists stay short.
const KEYS_IN_USE: u64 = 5;
const VALUES_PER_KEY: u64 = 32;
const FORK_GROUP_KEYS: u64 = 3;
/// Reading a whole collection costs far more than adding to it.
const WHOLE_READ_FACTOR: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Model {
    CasRegister,
    Kv,
    #[value(alias = "set-full")]
    Set,
    Counter,
    Bank,
    ListAppend,
    RwRegister,
    LongFork,
    #[value(alias = "total-queue")]
    Queue,
    UniqueIds,
    Log,
}

#[derive(Clone, Copy)]
pub struct Mix {
    pub read_share: f64,
    /// The keys of transactions slide on this many times as fast, so more writes make a new key.
    pub key_turnover: u32,
}

impl Mix {
    pub const WRITES: Self = Self { read_share: 0.0, key_turnover: 1 };
}

/// One client's source of operations.
pub struct Operations {
    model: Model,
    /// For each key, the value last seen in its register, or the next offset to poll in its log.
    known: BTreeMap<u64, u64>,
}

fn request(f: &'static str, key: Option<u64>, value: Value) -> Request {
    Request { f, key, value }
}

impl Model {
    pub fn setup(self) -> Request {
        let accounts = json!({"accounts": ACCOUNTS, "balance": BALANCE});
        request("setup", None, if self == Self::Bank { accounts } else { Value::Null })
    }
}

impl Request {
    /// Such an operation has no effect, so it is known to have failed if no answer comes.
    pub fn only_reads(&self) -> bool {
        let steps = self.value.as_array().filter(|_| self.f == "txn");
        matches!(self.f, "read" | "get" | "poll")
            || steps.is_some_and(|it| it.iter().all(|step| step[0] == "r"))
    }
}

impl Operations {
    pub fn new(model: Model) -> Self {
        Self { model, known: BTreeMap::new() }
    }

    pub fn draw(&self, process: &Process, mix: Mix) -> Request {
        let read_share = mix.read_share;
        let (reads, reads_all) =
            (dice().random_bool(read_share), dice().random_bool(read_share * WHOLE_READ_FACTOR));
        let (key, either) = (dice().random_range(0..KEYS), dice().random::<bool>());
        let known = self.known.get(&key).copied().unwrap_or(0);
        match self.model {
            Model::CasRegister if reads => request("read", Some(key), Value::Null),
            Model::CasRegister if either => request("write", Some(key), json!(process.unique())),
            Model::CasRegister => request("cas", Some(key), json!([known, process.unique()])),
            Model::Kv if reads => request("get", Some(key), Value::Null),
            Model::Kv => request(
                if either { "put" } else { "append" },
                Some(key),
                json!(format!("{},", process.unique())),
            ),
            Model::Set if reads_all => request("read", None, Value::Null),
            Model::Set => request("add", None, json!(process.unique())),
            Model::Counter | Model::Bank if reads => request("read", None, Value::Null),
            Model::Counter => request("add", None, json!(dice().random_range(1..=5))),
            Model::Bank => request("transfer", None, transfer()),
            Model::ListAppend => request("txn", None, transaction("append", process, mix)),
            Model::RwRegister => request("txn", None, transaction("w", process, mix)),
            Model::LongFork => request("txn", None, fork_step(process, reads)),
            Model::Queue if reads_all => request("drain", None, Value::Null),
            Model::Queue if reads => request("dequeue", None, Value::Null),
            Model::Queue => request("enqueue", None, json!(process.unique())),
            Model::UniqueIds => request("generate", None, Value::Null),
            Model::Log if reads => {
                request("poll", Some(key), json!(if reads_all { 0 } else { known }))
            }
            Model::Log => request("send", Some(key), json!(process.unique())),
        }
    }

    /// Reads of all that has lately been written. They show a loss before a write can cover it.
    pub fn reads(&self, process: &Process) -> Vec<Request> {
        let each_key =
            |f, value: Value| (0..KEYS).map(|key| request(f, Some(key), value.clone())).collect();
        let newest = process.next_unique() / VALUES_PER_KEY + KEYS_IN_USE;
        let steps =
            (newest.saturating_sub(2 * KEYS_IN_USE)..newest).map(|key| json!(["r", key, null]));
        match self.model {
            Model::CasRegister => each_key("read", Value::Null),
            Model::Kv => each_key("get", Value::Null),
            Model::Log => each_key("poll", json!(0)),
            Model::Set | Model::Counter | Model::Bank => vec![request("read", None, Value::Null)],
            Model::ListAppend | Model::RwRegister => vec![request("txn", None, steps.collect())],
            Model::LongFork | Model::Queue | Model::UniqueIds => Vec::new(),
        }
    }

    /// The value of the `ok` entry. An adapter need not repeat what it was asked to write.
    pub fn result(&mut self, asked: Request, answer: Value) -> Value {
        let (result, known) = match asked.f {
            "read" if self.model == Model::CasRegister => (answer.clone(), answer.as_u64()),
            "write" => (asked.value.clone(), asked.value.as_u64()),
            "cas" => (asked.value.clone(), asked.value[1].as_u64()),
            "get" if answer.is_null() => (json!(""), None),
            "send" => (json!([answer, asked.value]), None),
            "poll" => {
                let last = answer.as_array().and_then(|records| records.last()?[0].as_u64());
                (answer, last.map(|offset| offset + 1))
            }
            "read" | "get" | "txn" | "dequeue" | "drain" | "generate" => (answer, None),
            _ => (asked.value, None),
        };
        self.known.extend(asked.key.zip(known));
        result
    }
}

fn transfer() -> Value {
    let from = dice().random_range(0..ACCOUNTS);
    let to = (from + dice().random_range(1..ACCOUNTS)) % ACCOUNTS;
    json!({"from": from, "to": to, "amount": dice().random_range(1..=20)})
}

fn transaction(write: &str, process: &Process, Mix { read_share, key_turnover }: Mix) -> Value {
    let step = |_| {
        let value = (1..key_turnover).fold(process.unique(), |_, _| process.unique());
        let key = value / VALUES_PER_KEY + dice().random_range(0..KEYS_IN_USE);
        if dice().random_bool(read_share) {
            json!(["r", key, null])
        } else {
            json!([write, key, value])
        }
    };
    (0..dice().random_range(1..=4)).map(step).collect()
}

/// Each key is written once, and a read looks at the group that is being written or the one before.
fn fork_step(process: &Process, reads: bool) -> Value {
    if !reads {
        return json!([["w", process.unique(), 1]]);
    }
    let group = (process.next_unique() / FORK_GROUP_KEYS).saturating_sub(dice().random_range(0..2));
    (0..FORK_GROUP_KEYS).map(|index| json!(["r", group * FORK_GROUP_KEYS + index, null])).collect()
}
