//! One running copy of the user's adapter, which is asked one line and answers one line.

use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::WorkloadError;

const QUOTED_CHARS_MAX: usize = 200;

#[derive(Clone, Serialize)]
pub struct Request {
    pub f: &'static str,
    pub key: Option<u64>,
    pub value: Value,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Ok,
    Fail,
    Info,
}

#[derive(Deserialize)]
pub struct Answer {
    #[serde(rename = "type")]
    pub ending: Ending,
    #[serde(default)]
    pub value: Value,
    #[serde(default)]
    pub error: Value,
}

pub struct Program {
    /// It is killed when this is dropped.
    _child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Program {
    pub fn start(
        argv: &[String],
        client: usize,
        endpoint: Option<&String>,
    ) -> Result<Self, WorkloadError> {
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env("ELSEWHEN_CLIENT", client.to_string());
        command.envs(endpoint.map(|it| ("ELSEWHEN_ENDPOINT", it)));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child =
            child.map_err(|source| WorkloadError::Adapter { program: argv[0].clone(), source })?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        Ok(Self { _child: child, input, output: BufReader::new(output).lines() })
    }

    /// Gives no answer if the program ends or takes too long. It must then not be asked again.
    pub async fn ask(
        &mut self,
        request: &Request,
        patience: Duration,
    ) -> Result<Option<Answer>, WorkloadError> {
        let line = serde_json::to_string(request).expect("a request has text for keys") + "\n";
        let exchange = async {
            self.input.write_all(line.as_bytes()).await?;
            self.output.next_line().await
        };
        let Ok(Ok(Some(line))) = tokio::time::timeout(patience, exchange).await else {
            return Ok(None);
        };
        serde_json::from_str(&line).map(Some).map_err(|cause| WorkloadError::Answer {
            line: line.chars().take(QUOTED_CHARS_MAX).collect(),
            cause: cause.to_string(),
        })
    }
}
