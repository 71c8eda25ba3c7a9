//! Moves bytes between a caller's memory and any open file, and turns "not now" into a wait.

use elsewhen_cpu::Protection;
use elsewhen_faults::DiskOperation;
use elsewhen_net::SocketId;

use super::Task;
use crate::base::readiness::{FAILED, HUNG_UP, READABLE, WRITABLE};
use crate::base::stop::*;
use crate::base::wait::OnSignal;
use crate::disk::flush::Scope;
use crate::disk::journal::Integrity;
use crate::fs::inode::Kind;
use crate::fs::open_file::OpenFile;
use crate::memory::buffers::Buffers;

/// Bounds our own copies. It is more than any datagram, which must move in one piece.
pub const CHUNK_BYTES: u64 = 1 << 20;

impl Task<'_, '_> {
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
        self.wait(vec![(self.key_of(file), events | FAILED | HUNG_UP)], deadline_ns, on_signal)
    }

    /// Holds up a read of `len` bytes from a stream while fewer than its low-water mark have come,
    /// or with `wants_all` fewer than `len`, and more still can.
    pub fn await_bytes(
        &mut self,
        file: &OpenFile,
        socket: SocketId,
        len: u64,
        wants_all: bool,
    ) -> Outcome<()> {
        let network = &self.cluster.network;
        let wanted = if wants_all { len } else { len.min(network.low_water(socket) as u64) };
        let is_short = |ready| (1..wanted).contains(&(ready as u64));
        if wanted <= 1
            || !network.is_stream(socket)
            || !network.readable_bytes(socket).is_ok_and(is_short)
            || network.readiness(socket) & (libc::EPOLLRDHUP as u32 | FAILED) != 0
            || self.handler_is_due()
        {
            return Ok(());
        }
        match self.wait_until_ready(file, READABLE) {
            EAGAIN => Ok(()),
            wait => Err(wait),
        }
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
        let buffers = buffers.usable(&self.space.borrow(), Protection::WRITE)?;
        self.reach_disk(DiskOperation::Read, file)?;
        let (start, total) = (offset.unwrap_or(file.position.get()), buffers.len());
        file.check_read_alignment(start, &buffers)?;
        if let Kind::Socket(socket) = file.inode.kind {
            self.await_bytes(file, socket, total, false)?;
        }
        let mut done = 0;
        loop {
            let bytes = match self.pull(file, start + done, (total - done).min(CHUNK_BYTES)) {
                Err(EAGAIN) => return Err(self.wait_until_ready(file, READABLE)),
                other => other?,
            };
            buffers.scatter(&mut self.memory(), done, &bytes)?;
            self.node.count_usage(self.pid, |usage| usage.reads.add(done, bytes.len()));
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
            let push = |task: &mut Task, done, bytes: &[u8]| {
                let pushed = task.push(file, start + done, bytes);
                pushed.inspect(|&len| task.count_write(file, done, len))
            };
            let done = self.write_all(file, buffers, 0, push)?;
            if offset.is_none() && file.is_seekable() {
                file.position.set(start + done);
            }
        }
        self.finish_write(file, integrity)
    }

    fn count_write(&mut self, file: &OpenFile, done: u64, len: usize) {
        let is_stored = file.inode.is_on_disk() && file.inode.contents().is_some();
        self.node.count_usage(self.pid, |usage| {
            usage.writes.add(done, len);
            if is_stored {
                usage.disk_writes.add(done, len);
            }
        });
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
        let buffers = buffers.usable(&self.space.borrow(), Protection::READ)?;
        loop {
            let done = self.call.progress;
            let bytes = buffers.gather(&mut self.memory(), done, CHUNK_BYTES)?;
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
