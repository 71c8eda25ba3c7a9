//! One sequential client, with its own copy of the adapter.

use std::rc::Rc;
use std::time::Duration;

use rand::Rng;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Shared;
use super::operations::{Mix, Operations};
use super::program::{Answer, Ending, Program, Request};
use crate::WorkloadError;
use crate::common::history::{End, Process};
use crate::common::{Endless, dice, final_reads};

/// A program's start and its setup may take far longer than an operation.
const SETUP_PATIENCE: Duration = Duration::from_secs(30);
const SETUP_PAUSE: Duration = Duration::from_millis(250);
/// One error may be a mere conflict. After more, a client waits ever longer, so that an outage makes
/// few operations.
const BACKOFF_MIN: Duration = Duration::from_millis(20);
const BACKOFF_MAX: Duration = Duration::from_secs(1);
const ERRORS_PER_WRITE: u32 = 4;
const FINAL_WRITES_MAX: usize = 4;

pub struct Client {
    shared: Rc<Shared>,
    number: usize,
    process: Process,
    operations: Operations,
    program: Option<Program>,
    /// It starts with the endpoint of its own number, and later with any.
    endpoint: usize,
    /// It has yet to make the final reads from its own endpoint.
    owes_reads: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Service {
    Done,
    /// The system said no with no error, as to a `cas` that finds another value.
    Declined,
    Error,
}

impl Client {
    pub fn new(shared: &Rc<Shared>, number: usize, process: Process) -> Self {
        Self {
            shared: Rc::clone(shared),
            number,
            process,
            operations: Operations::new(shared.options.model),
            program: None,
            endpoint: number % shared.options.endpoint_count(),
            owes_reads: number < shared.options.endpoint_count(),
        }
    }

    pub async fn set_up(&mut self) -> Result<(), WorkloadError> {
        let setup = self.shared.options.model.setup();
        while self.ask(&setup, SETUP_PATIENCE).await?.is_none_or(|it| it.ending != Ending::Ok) {
            self.end_program();
            sleep(SETUP_PAUSE).await;
        }
        Ok(())
    }

    fn end_program(&mut self) {
        (self.program, self.endpoint) =
            (None, dice().random_range(0..self.shared.options.endpoint_count()));
    }

    async fn ask(
        &mut self,
        request: &Request,
        mut patience: Duration,
    ) -> Result<Option<Answer>, WorkloadError> {
        let options = &self.shared.options;
        let program = match &mut self.program {
            Some(program) => program,
            absent => {
                // The program's own start must not use up the operation's time.
                patience *= 2;
                absent.insert(Program::start(
                    &options.argv,
                    self.number,
                    options.endpoints.get(self.endpoint),
                )?)
            }
        };
        let answer = program.ask(request, patience).await?;
        self.shared.log(request, answer.as_ref());
        if answer.is_none() {
            self.end_program();
        }
        Ok(answer)
    }

    pub async fn run(mut self) -> Endless {
        let (mut last_end, mut errors_in_a_row) = (None, 0_u32);
        loop {
            let load = self.shared.load();
            let beat = load.next_beat(last_end.replace(load.end) != Some(load.end));
            if self.number >= load.clients || beat >= load.end {
                self.rest_until(load.end).await?;
                continue;
            }
            self.rest_until(beat).await?;
            // Only a write that is tried and fails shows that the system has not recovered.
            let (mut reads, mix) = match errors_in_a_row {
                0 | 1 => (Vec::new(), load.mix),
                count if count % ERRORS_PER_WRITE == 0 => (Vec::new(), Mix::WRITES),
                _ => (self.operations.reads(&self.process), load.mix),
            };
            for _ in 0..reads.len() + load.burst as usize {
                self.give_way().await?;
                let request =
                    reads.pop().unwrap_or_else(|| self.operations.draw(&self.process, mix));
                let has_failed = self.perform(request).await? == Service::Error;
                errors_in_a_row = if has_failed { errors_in_a_row + 1 } else { 0 };
                if errors_in_a_row > 1 {
                    let longest = BACKOFF_MIN
                        .saturating_mul(errors_in_a_row.saturating_pow(2))
                        .min(BACKOFF_MAX);
                    self.rest_until(Instant::now() + longest.mul_f64(dice().random())).await?;
                    break;
                }
            }
        }
    }

    async fn rest_until(&mut self, end: Instant) -> Result<(), WorkloadError> {
        if self.owes_reads
            && timeout_at(end, self.shared.final_reads.wait_until_due()).await.is_ok()
        {
            self.read_at_end().await?;
        }
        sleep_until(end).await;
        Ok(())
    }

    async fn give_way(&mut self) -> Result<(), WorkloadError> {
        if !self.owes_reads {
            self.shared.final_reads.give_way().await;
        } else if self.shared.final_reads.are_due() {
            self.read_at_end().await?;
        }
        Ok(())
    }

    /// Reads from its own endpoint, and writes once all endpoints have been read.
    async fn read_at_end(&mut self) -> Result<(), WorkloadError> {
        let end = Instant::now() + final_reads::PATIENCE;
        let mut reads = self.operations.reads(&self.process);
        while let Some(read) = reads.last() {
            if std::mem::replace(&mut self.endpoint, self.number) != self.number {
                self.program = None;
            }
            // An endpoint that has never served, such as a standby, is not waited for.
            if self.perform(read.clone()).await? != Service::Error {
                reads.pop();
            } else if Instant::now() < end && self.shared.served.borrow().contains(&self.number) {
                sleep(final_reads::RETRY_AFTER).await;
            } else {
                break;
            }
        }
        self.owes_reads = false;
        self.shared.final_reads.finish().await;
        for _ in 0..FINAL_WRITES_MAX {
            if self.perform(self.operations.draw(&self.process, Mix::WRITES)).await?
                != Service::Declined
            {
                break;
            }
        }
        Ok(())
    }

    async fn perform(&mut self, request: Request) -> Result<Service, WorkloadError> {
        let f = request.f;
        self.process.key = request.key;
        self.process.server = self.shared.options.endpoints.get(self.endpoint).cloned();
        self.process.invoke(f, &request.value)?;
        let (end, service) = match self.ask(&request, self.shared.options.timeout).await? {
            Some(Answer { ending: Ending::Ok, value, .. }) => {
                self.shared.served.borrow_mut().insert(self.endpoint);
                (End::Done(self.operations.result(request, value)), Service::Done)
            }
            Some(Answer { ending: Ending::Fail, error, .. }) => {
                (End::Failed, if error.is_null() { Service::Declined } else { Service::Error })
            }
            _ if request.only_reads() => (End::Failed, Service::Error),
            _ => (End::Unknown, Service::Error),
        };
        self.process.end(f, end).map(|()| service)
    }
}
