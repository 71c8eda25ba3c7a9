//! Clients of PostgreSQL, which run transactions at a chosen level of isolation.

mod bank;
mod lists;

use std::time::Duration;

use serde_json::Value;
use tokio::time::{sleep, timeout};
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, Error, IsolationLevel, NoTls, Transaction};

use crate::WorkloadError;
use crate::common::history::{End, History, Process};
use crate::common::pace::{Load, Pace};
use crate::common::sdk::Sdk;
use crate::common::{Endless, run_tasks};

/// This is longer than the server takes to notice a deadlock, so a deadlock ends in a clear error.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, clap::Args)]
#[group(id = "postgres-options")]
pub struct Options {
    #[command(flatten)]
    load: Load,
    /// The transactions to run
    #[arg(long, value_enum, default_value_t = Model::ListAppend)]
    model: Model,
    /// Of each transaction
    #[arg(long, value_enum, default_value_t = Isolation::Serializable)]
    isolation: Isolation,
    #[arg(long, value_name = "NAME", default_value = "postgres")]
    user: String,
    #[arg(long, default_value = "")]
    password: String,
    /// The workload makes its tables here
    #[arg(long, value_name = "NAME", default_value = "postgres")]
    database: String,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Model {
    Bank,
    ListAppend,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Isolation {
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

/// One transaction.
trait Plan: Sized + 'static {
    /// The SQL that makes the tables. It is retried, so running it again must change nothing.
    const SETUP: &str;

    fn draw(process: &Process) -> Self;

    /// The `f` and the value of the transaction's `invoke` entry.
    fn invocation(&self) -> (&'static str, Value);

    /// Gives the value of its `ok`, or `None` to roll back.
    async fn run(&self, transaction: &Transaction<'_>) -> Result<Option<Value>, Error>;
}

pub fn run(options: Options, sdk: Sdk, history: &History) -> Result<(), WorkloadError> {
    match options.model {
        Model::Bank => drive::<bank::Order>(&options, sdk, history),
        Model::ListAppend => drive::<lists::Steps>(&options, sdk, history),
    }
}

fn drive<P: Plan>(options: &Options, mut sdk: Sdk, history: &History) -> Result<(), WorkloadError> {
    let mut config = Config::new();
    config.user(&options.user).password(&options.password).dbname(&options.database);
    config.connect_timeout(PATIENCE / 3).target_session_attrs(TargetSessionAttrs::ReadWrite);
    for address in &options.load.endpoints {
        config.host(&address.host).port(address.port);
    }
    let level = match options.isolation {
        Isolation::ReadCommitted => IsolationLevel::ReadCommitted,
        Isolation::RepeatableRead => IsolationLevel::RepeatableRead,
        Isolation::Serializable => IsolationLevel::Serializable,
    };
    run_tasks(async |tasks| {
        set_up(&config, P::SETUP).await;
        sdk.setup_complete()?;
        let pace = options.load.pace();
        for _ in 0..options.load.clients {
            tasks.spawn_local(work::<P>(config.clone(), level, history.process(), pace.clone()));
        }
        Ok(())
    })
}

async fn connect(config: &Config) -> Result<Client, Error> {
    let (client, connection) = config.connect(NoTls).await?;
    tokio::task::spawn_local(connection);
    Ok(client)
}

/// A server that is still starting gives all sorts of errors, so each is only logged.
async fn set_up(config: &Config, statements: &str) {
    let mut last = String::new();
    loop {
        let attempt = async { connect(config).await?.batch_execute(statements).await };
        let cause = match timeout(PATIENCE, attempt).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.as_db_error().map_or(error.to_string(), ToString::to_string),
            Err(_) => "no answer in time".into(),
        };
        if cause != last {
            println!("cannot make the tables yet: {cause}");
        }
        last = cause;
        sleep(Duration::from_millis(200)).await;
    }
}

async fn work<P: Plan>(
    config: Config,
    level: IsolationLevel,
    mut process: Process,
    mut pace: Pace,
) -> Endless {
    loop {
        pace.wait().await;
        let Ok(Ok(mut client)) = timeout(PATIENCE, connect(&config)).await else { continue };
        while !client.is_closed() {
            let plan = P::draw(&process);
            let (f, input) = plan.invocation();
            process.invoke(f, input)?;
            let end = timeout(PATIENCE, transact(&mut client, level, &plan)).await;
            let is_stuck = end.is_err();
            process.end(f, end.unwrap_or(End::Unknown))?;
            if is_stuck {
                break;
            }
            pace.wait().await;
        }
    }
}

async fn transact(client: &mut Client, level: IsolationLevel, plan: &impl Plan) -> End<Value> {
    let Ok(transaction) = client.build_transaction().isolation_level(level).start().await else {
        return End::Failed;
    };
    let Ok(Some(value)) = plan.run(&transaction).await else { return End::Failed };
    match transaction.commit().await {
        Ok(()) => End::Done(value),
        Err(error) if error.code() == Some(&SqlState::T_R_SERIALIZATION_FAILURE) => End::Failed,
        Err(_) => End::Unknown,
    }
}
