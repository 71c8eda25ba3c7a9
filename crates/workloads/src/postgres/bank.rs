//! Transfers that read two balances and then write them, and reads of all accounts.

use rand::Rng;
use serde_json::{Value, json};
use tokio_postgres::{Error, Transaction};

use super::Plan;
use crate::common::dice;
use crate::common::history::Process;

const ACCOUNTS: i64 = 10;

pub enum Order {
    Read,
    Transfer { from: i64, to: i64, amount: i64 },
}

impl Plan for Order {
    const SETUP: &str = "
        CREATE TABLE IF NOT EXISTS elsewhen_accounts (id bigint PRIMARY KEY, balance bigint NOT NULL);
        INSERT INTO elsewhen_accounts SELECT generate_series(0, 9), 100 ON CONFLICT DO NOTHING";

    fn draw(_: &Process) -> Self {
        if dice().random_ratio(1, 3) {
            return Self::Read;
        }
        let from = dice().random_range(0..ACCOUNTS);
        let to = (from + dice().random_range(1..ACCOUNTS)) % ACCOUNTS;
        Self::Transfer { from, to, amount: dice().random_range(1..=20) }
    }

    fn invocation(&self) -> (&'static str, Value) {
        match self {
            Self::Read => ("read", Value::Null),
            Self::Transfer { from, to, amount } => {
                ("transfer", json!({"from": from, "to": to, "amount": amount}))
            }
        }
    }

    async fn run(&self, transaction: &Transaction<'_>) -> Result<Option<Value>, Error> {
        let &Self::Transfer { from, to, amount } = self else {
            let rows =
                transaction.query("SELECT id::text, balance FROM elsewhen_accounts", &[]).await?;
            return Ok(Some(
                rows.iter().map(|row| (row.get::<_, String>(0), row.get::<_, i64>(1))).collect(),
            ));
        };
        let mut balances = [(from, -amount), (to, amount)];
        // All transfers lock their rows in the same order, so they cannot deadlock.
        balances.sort();
        for (id, balance) in &mut balances {
            let select = "SELECT balance FROM elsewhen_accounts WHERE id = $1";
            *balance += transaction.query_one(select, &[id]).await?.get::<_, i64>(0);
        }
        if balances.iter().any(|&(_, balance)| balance < 0) {
            return Ok(None);
        }
        for (id, balance) in &balances {
            let update = "UPDATE elsewhen_accounts SET balance = $2 WHERE id = $1";
            transaction.execute(update, &[id, balance]).await?;
        }
        Ok(Some(self.invocation().1))
    }
}
