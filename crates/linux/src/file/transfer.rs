//! Moves bytes in and out of any open file, and turns "not now" into a wait.

use elsewhen_cpu::Protection;
use elsewhen_faults::DiskOperation;

use super::{FAILED, HUNG_UP, OpenFile, READABLE, WRITABLE};
use crate::disk::{Integrity, Scope};
use crate::fs::inode::Kind;
use crate::fs::procfs;
use crate::memory::access::Buffers;
use crate::node::faults::is_under;
use crate::stop::*;
use crate::task::Task;
use crate::wait::OnSignal;
use crate::{Event, HISTORY_PATH, OUTPUT_FOLDER, Stream};

/// Bounds our own copies. It is more than any datagram, which must move in one piece.
pub const CHUNK_BYTES: u64 = 1 << 20;

impl OpenFile {
    pub fn is_seekable(&self) -> bool {
        use Kind::{Device, Directory, File, Generated};
        matches!(self.inode.kind, File(_) | Directory(_) | Device(_) | Generated(_))
    }

    /// Takes up to `len` bytes, or fails with `EAGAIN`. Streams ignore `offset`.
    pub fn pull(&self, task: &mut Task, offset: u64, len: u64) -> Outcome<Vec<u8>> {
        match &self.inode.kind {
            Kind::File(contents) => Ok(contents.borrow().read(offset, len)),
            Kind::Directory(_) => Err(EISDIR),
            Kind::EventCounter(counter) => counter.read(&mut task.cluster.waits, len),
            Kind::Signals(signals) => signals.read(task, len),
            Kind::Timer(timer) => timer.read(task.node, &mut task.cluster.waits, len),
            Kind::Inotify(inotify) => inotify.read(len),
            Kind::Epoll(_) | Kind::Process(_) => Err(EINVAL),
            _ if len == 0 => Ok(Vec::new()),
            Kind::Terminal(terminal, side) => terminal.read(task, self, *side, len),
            Kind::Device(device) => Ok(device.read(task, len)),
            Kind::Pipe(pipe) => pipe.read(&mut task.cluster.waits, len),
            Kind::Socket(socket) => {
                let now_ns = task.now_ns();
                Ok(task.cluster.network.receive(now_ns, *socket, len as usize, false)?.bytes)
            }
            Kind::Input => {
                let mut bytes = vec![0; len as usize];
                let input = task.cluster.standard_input.as_mut();
                let len = input.map_or(Ok(0), |input| input.read(&mut bytes))?;
                bytes.truncate(len);
                Ok(bytes)
            }
            Kind::Generated(file) => {
                let mut snapshot = self.snapshot.borrow_mut();
                if offset == 0 || snapshot.is_none() {
                    *snapshot = Some(procfs::text(task, *file)?);
                }
                let text = snapshot.iter().flatten().skip(offset as usize);
                Ok(text.take(len as usize).copied().collect())
            }
            _ => Err(EINVAL),
        }
    }

    /// Gives as many of `bytes` as fit, or fails with `EAGAIN`. Streams ignore `offset`.
    pub fn push(&self, task: &mut Task, offset: u64, bytes: &[u8]) -> Outcome<usize> {
        match &self.inode.kind {
            Kind::Socket(socket) => {
                let now_ns = task.now_ns();
                Ok(task.cluster.network.send(now_ns, *socket, bytes, None)?)
            }
            Kind::EventCounter(counter) => counter.write(&mut task.cluster.waits, bytes),
            Kind::Epoll(_) => Err(EINVAL),
            _ if bytes.is_empty() => Ok(0),
            Kind::File(_) => {
                let bytes = &bytes[..task.room_in_file(offset)?.min(bytes.len() as u64) as usize];
                let bytes = &bytes[..task.write_bytes_to(self, offset, bytes)?];
                if self.path == HISTORY_PATH.as_bytes() {
                    task.emit(Stream::History, bytes);
                } else if is_under(&self.path, OUTPUT_FOLDER) && self.path.ends_with(b".jsonl") {
                    let writer = crate::Writer { pid: task.pid, tid: task.tid, file: self.id };
                    let (node, bytes) = (task.node.id, bytes.to_vec());
                    task.cluster.events.push_back(Event::Appended { node, writer, bytes });
                }
                Ok(bytes.len())
            }
            Kind::Device(device) => device.write(bytes),
            Kind::Pipe(pipe) => pipe.write(&mut task.cluster.waits, bytes),
            Kind::Terminal(terminal, side) => terminal.write(task, *side, bytes),
            Kind::Output(stream) => {
                task.emit(*stream, bytes);
                Ok(bytes.len())
            }
            Kind::Generated(file) => procfs::write(task, *file, bytes),
            _ => Err(EINVAL),
        }
    }
}

impl Task<'_, '_> {
    fn emit(&mut self, stream: Stream, bytes: &[u8]) {
        let event = Event::Wrote { node: self.node.id, stream, bytes: bytes.to_vec() };
        self.cluster.events.push_back(event);
    }

    /// How much `RLIMIT_FSIZE` lets the caller write at `offset`.
    pub fn room_in_file(&mut self, offset: u64) -> Outcome {
        let room = self.process().limits.soft(libc::RLIMIT_FSIZE).saturating_sub(offset);
        if room == 0 {
            self.signal_self(libc::SIGXFSZ);
        }
        require(room > 0, EFBIG).map(|()| room)
    }

    /// What follows `EAGAIN`: the same for a non-blocking file or past its timeout, else a wait.
    pub fn wait_until_ready(&mut self, file: &OpenFile, events: u32) -> Stop {
        let timeout_ns = match file.inode.kind {
            Kind::Socket(socket) if events == READABLE => {
                self.cluster.network.receive_timeout_ns(socket)
            }
            Kind::Socket(socket) => self.cluster.network.send_timeout_ns(socket),
            _ => None,
        };
        let deadline_ns = timeout_ns.map(|timeout_ns| self.deadline_after(timeout_ns));
        if file.has_flag(libc::O_NONBLOCK) || self.is_past(deadline_ns) {
            return EAGAIN;
        }
        let on_signal = if timeout_ns.is_some() { OnSignal::Interrupt } else { OnSignal::Restart };
        self.wait(vec![(file.key(self), events | FAILED | HUNG_UP)], deadline_ns, on_signal)
    }

    /// Ends a call that was cut short. Bytes already moved win over an error or a signal.
    pub fn cut_short(&mut self, stop: Stop) -> Outcome {
        match stop {
            Stop::Wait(_) if !self.handler_is_due() => Err(stop),
            Stop::Fail(_) | Stop::Wait(_) if self.call.progress > 0 => Ok(self.call.progress),
            _ => Err(stop),
        }
    }

    /// `read` and its relatives. Without an `offset`, the file's position is used and moved.
    pub fn read_file(&mut self, file: &OpenFile, buffers: Buffers, offset: Option<u64>) -> Outcome {
        require(offset.is_none() || file.is_seekable(), ESPIPE)?;
        require(file.can_read(), EBADF)?;
        let buffers = buffers.usable(self, Protection::WRITE)?;
        self.reach_disk(DiskOperation::Read, file)?;
        let (start, total) = (offset.unwrap_or(file.position.get()), buffers.len());
        file.check_read_alignment(start, &buffers)?;
        let mut done = 0;
        loop {
            let bytes = match file.pull(self, start + done, (total - done).min(CHUNK_BYTES)) {
                Err(EAGAIN) => return Err(self.wait_until_ready(file, READABLE)),
                other => other?,
            };
            buffers.scatter(self, done, &bytes)?;
            done += bytes.len() as u64;
            if !file.is_seekable() {
                return Ok(done);
            }
            if done == total || (bytes.len() as u64) < CHUNK_BYTES {
                break;
            }
        }
        if offset.is_none() {
            file.position.set(start + done);
        }
        if done > 0 {
            self.cluster.notify(&file.inode, libc::IN_ACCESS);
        }
        Ok(done)
    }

    /// `write` and its relatives. As in Linux, `O_APPEND` wins over an `offset`.
    pub fn write_file(
        &mut self,
        file: &OpenFile,
        buffers: Buffers,
        offset: Option<u64>,
        integrity: Option<Integrity>,
    ) -> Outcome {
        require(offset.is_none() || file.is_seekable(), ESPIPE)?;
        require(file.can_write(), EBADF)?;
        if self.call.flush.is_none() {
            self.reach_disk(DiskOperation::Write, file)?;
            let start = match file.has_flag(libc::O_APPEND) {
                true => file.inode.size(),
                false => offset.unwrap_or(file.position.get()),
            };
            file.check_alignment(start, &buffers)?;
            let push = |task: &mut Task, done, bytes: &[u8]| file.push(task, start + done, bytes);
            let done = self.write_all(file, buffers, 0, push)?;
            if offset.is_none() && file.is_seekable() {
                file.position.set(start + done);
            }
        }
        self.finish_write(file, integrity)
    }

    /// Returns the call's progress, once that is durable if it has to be.
    pub fn finish_write(&mut self, file: &OpenFile, asked: Option<Integrity>) -> Outcome {
        let of_file = match file.flags.get() & libc::O_SYNC {
            0 => None,
            libc::O_DSYNC => Some(Integrity::Data),
            _ => Some(Integrity::File),
        };
        if let Some(integrity) = asked.max(of_file).filter(|_| file.inode.contents().is_some()) {
            self.flush(Scope::File(file, 0..0, integrity))?;
        }
        Ok(self.call.progress)
    }

    /// Feeds `buffers` to `push`, waiting for room. `flags` are those of `send`.
    pub fn write_all(
        &mut self,
        file: &OpenFile,
        buffers: Buffers,
        flags: i32,
        push: impl Fn(&mut Task, u64, &[u8]) -> Outcome<usize>,
    ) -> Outcome {
        let buffers = buffers.usable(self, Protection::READ)?;
        loop {
            let done = self.call.progress;
            let bytes = buffers.gather(self, done, CHUNK_BYTES)?;
            let stop = match push(self, done, &bytes) {
                Ok(len) => {
                    self.call.progress += len as u64;
                    let is_full = len < bytes.len();
                    let can_wait = matches!(
                        file.inode.kind,
                        Kind::Pipe(_) | Kind::Socket(_) | Kind::Terminal(..)
                    );
                    if self.call.progress == buffers.len() || is_full && !can_wait {
                        return Ok(self.call.progress);
                    }
                    if is_full { EAGAIN } else { continue }
                }
                Err(stop) => stop,
            };
            let stop = self.after_failed_write(file, stop, flags);
            return self.cut_short(stop);
        }
    }

    pub fn after_failed_write(&mut self, file: &OpenFile, stop: Stop, flags: i32) -> Stop {
        match stop {
            EAGAIN if flags & libc::MSG_DONTWAIT == 0 => self.wait_until_ready(file, WRITABLE),
            EPIPE if flags & libc::MSG_NOSIGNAL == 0 => {
                let network = &self.cluster.network;
                if !matches!(file.inode.kind, Kind::Socket(socket) if !network.is_stream(socket)) {
                    self.signal_self(libc::SIGPIPE);
                }
                EPIPE
            }
            other => other,
        }
    }
}
