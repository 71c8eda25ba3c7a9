//! Clients that use Redis as registers or as a set. They talk to any server that claims to be the
//! primary.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use rand::Rng;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, RedisResult, cmd};
use serde_json::{Value, json};

use crate::WorkloadError;
use crate::common::address::Address;
use crate::common::history::{End, History, Process};
use crate::common::pace::{Load, Pace};
use crate::common::sdk::Sdk;
use crate::common::{Endless, dice, run_tasks};

const PATIENCE: Duration = Duration::from_secs(1);
const REGISTERS: u64 = 3;
const SWAP: &str = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end \
                    redis.call('SET', KEYS[1], ARGV[2]) return 1";

#[derive(Debug, clap::Args)]
#[group(id = "redis-options")]
pub struct Options {
    #[command(flatten)]
    load: Load,
    /// What to use it as
    #[arg(long, value_enum, default_value_t = Model::CasRegister)]
    model: Model,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Model {
    #[value(alias = "register")]
    CasRegister,
    Set,
}

struct Client {
    servers: Vec<Address>,
    process: Process,
    /// The value that this client last saw in each register.
    known: [u64; REGISTERS as usize],
    /// The first client to reach a primary takes this, and sends the setup message.
    setup: Rc<RefCell<Option<Sdk>>>,
}

pub fn run(
    Options { load, model }: Options,
    sdk: Sdk,
    history: &History,
) -> Result<(), WorkloadError> {
    let setup = Rc::new(RefCell::new(Some(sdk)));
    run_tasks(async |tasks| {
        let pace = load.pace();
        for index in 0..load.clients as usize {
            let (mut servers, process, setup) =
                (load.endpoints.clone(), history.process(), setup.clone());
            servers.rotate_left(index % load.endpoints.len());
            let client = Client { servers, process, known: Default::default(), setup };
            tasks.spawn_local(client.run(model, pace.clone()));
        }
        Ok(())
    })
}

async fn connect_if_primary(Address { host, port }: Address) -> Option<MultiplexedConnection> {
    let limits = AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE));
    let limits = limits.set_response_timeout(Some(PATIENCE));
    let client = redis::Client::open((host, port)).ok()?;
    let mut connection = client.get_multiplexed_async_connection_with_config(&limits).await.ok()?;
    let role: Vec<redis::Value> = cmd("ROLE").query_async(&mut connection).await.ok()?;
    (String::from_redis_value_ref(role.first()?).ok()? == "master").then_some(connection)
}

impl Client {
    async fn run(mut self, model: Model, mut pace: Pace) -> Endless {
        loop {
            pace.wait().await;
            self.servers.rotate_left(1);
            let Some(mut connection) = connect_if_primary(self.servers[0].clone()).await else {
                continue;
            };
            self.setup.take().map_or(Ok(()), |mut sdk| sdk.setup_complete())?;
            while match model {
                Model::CasRegister => self.use_register(&mut connection).await?,
                Model::Set => self.use_set(&mut connection).await?,
            } {
                pace.wait().await;
            }
        }
    }

    async fn use_register(
        &mut self,
        connection: &mut MultiplexedConnection,
    ) -> Result<bool, WorkloadError> {
        let (number, new) = (dice().random_range(0..REGISTERS), self.process.unique());
        let (key, old) = (format!("register:{number}"), self.known[number as usize]);
        self.process.key = Some(number);
        let held = match dice().random_range(0..4) {
            0 => {
                let write = cmd("SET").arg(key).arg(new).take();
                self.send(connection, ("write", json!(new)), write, |()| Some(json!(new))).await?
            }
            1 => {
                let swap = cmd("EVAL").arg(SWAP).arg(1).arg(key).arg(old).arg(new).take();
                let result = |has_swapped: bool| has_swapped.then(|| json!([old, new]));
                self.send(connection, ("cas", json!([old, new])), swap, result).await?
            }
            _ => {
                let (read, result) =
                    (cmd("GET").arg(key).take(), |it: Option<u64>| Some(json!(it)));
                self.send(connection, ("read", Value::Null), read, result).await?
            }
        };
        self.known[number as usize] = held.as_ref().and_then(Value::as_u64).unwrap_or(new);
        Ok(held.is_some())
    }

    async fn use_set(
        &mut self,
        connection: &mut MultiplexedConnection,
    ) -> Result<bool, WorkloadError> {
        let answer = if dice().random_ratio(1, 20) {
            let (read, result) =
                (cmd("SMEMBERS").arg("set").take(), |all: Vec<u64>| Some(json!(all)));
            self.send(connection, ("read", Value::Null), read, result).await?
        } else {
            let element = self.process.unique();
            let add = cmd("SADD").arg("set").arg(element).take();
            self.send(connection, ("add", json!(element)), add, |()| Some(json!(element))).await?
        };
        Ok(answer.is_some())
    }

    /// Sends and records one operation, and returns `None` after an error. `result` turns the
    /// answer into the value of the `ok`, or into `None` if the operation changed nothing.
    async fn send<T: FromRedisValue>(
        &mut self,
        connection: &mut MultiplexedConnection,
        (f, input): (&str, Value),
        command: Cmd,
        result: impl FnOnce(T) -> Option<Value>,
    ) -> Result<Option<Value>, WorkloadError> {
        self.process.invoke(f, input)?;
        let outcome: RedisResult<_> = command.query_async(connection).await.map(result);
        let end = match &outcome {
            Ok(Some(value)) => End::Done(value),
            Err(error) if f != "read" && error.code().is_none() => End::Unknown,
            // An error with a code is the server's refusal, so the command had no effect.
            _ => End::Failed,
        };
        self.process.end(f, end)?;
        Ok(outcome.ok().map(Option::unwrap_or_default))
    }
}
