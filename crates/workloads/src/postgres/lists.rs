//! Transactions of up to four reads and appends.

use rand::Rng;
use serde_json::{Value, json};
use tokio_postgres::{Error, Transaction};

use super::Plan;
use crate::common::dice;
use crate::common::history::Process;

/// The keys in use slide on as elements are drawn, so that lists stay short.
const KEYS_IN_USE: u64 = 5;
const ELEMENTS_PER_KEY: u64 = 16;

const SELECT: &str = "SELECT elements FROM elsewhen_lists WHERE id = $1";
const APPEND: &str = "INSERT INTO elsewhen_lists AS old VALUES ($1, ARRAY[$2::bigint])
                      ON CONFLICT (id) DO UPDATE SET elements = old.elements || $2::bigint";

/// Each step has a key, and the element to append. A step with no element is a read.
pub struct Steps(Vec<(i64, Option<i64>)>);

fn entry(key: i64, element: Option<i64>, list: Option<Vec<i64>>) -> Value {
    element.map_or(json!(["r", key, list]), |element| json!(["append", key, element]))
}

impl Plan for Steps {
    const SETUP: &str = "CREATE TABLE IF NOT EXISTS elsewhen_lists
                         (id bigint PRIMARY KEY, elements bigint[] NOT NULL)";

    fn draw(process: &Process) -> Self {
        let step = |_| {
            let element = process.unique();
            let key = element / (2 * ELEMENTS_PER_KEY) + dice().random_range(0..KEYS_IN_USE);
            (key as i64, dice().random::<bool>().then_some(element as i64))
        };
        Self((0..dice().random_range(1..=4)).map(step).collect())
    }

    fn invocation(&self) -> (&'static str, Value) {
        ("txn", self.0.iter().map(|&(key, element)| entry(key, element, None)).collect())
    }

    async fn run(&self, transaction: &Transaction<'_>) -> Result<Option<Value>, Error> {
        let mut entries = Vec::new();
        for &(key, element) in &self.0 {
            let list = match element {
                Some(element) => {
                    transaction.execute(APPEND, &[&key, &element]).await.map(|_| None)?
                }
                None => transaction.query_opt(SELECT, &[&key]).await?.map(|row| row.get(0)),
            };
            entries.push(entry(key, element, list));
        }
        Ok(Some(entries.into()))
    }
}
