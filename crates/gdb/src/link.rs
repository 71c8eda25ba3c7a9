//! The socket to gdb, with buffers, since gdbstub moves one byte at a time.

use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use gdbstub::conn::{Connection, ConnectionExt};

const PATIENCE: Duration = Duration::from_millis(50);

pub struct Link<'a> {
    input: BufReader<&'a TcpStream>,
    output: BufWriter<&'a TcpStream>,
}

impl<'a> Link<'a> {
    pub fn new(socket: &'a TcpStream) -> Self {
        Self { input: BufReader::new(socket), output: BufWriter::new(socket) }
    }

    /// Sets `interrupt` if gdb sends its Ctrl-C, or hangs up, while `work` runs.
    pub fn listen_during<T>(
        &mut self,
        interrupt: &AtomicBool,
        work: impl FnOnce() -> T,
    ) -> io::Result<T> {
        Connection::flush(self)?;
        let (socket, (working, ended)) = (*self.input.get_ref(), mpsc::channel::<()>());
        socket.set_nonblocking(true)?;
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    if !socket.peek(&mut [0]).is_err_and(|it| it.kind() == ErrorKind::WouldBlock) {
                        return interrupt.store(true, Relaxed);
                    }
                }
            });
            let _working = working;
            work()
        });
        interrupt.store(false, Relaxed);
        socket.set_nonblocking(false).map(|()| result)
    }
}

impl Connection for Link<'_> {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.output.write_all(&[byte])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    fn on_session_start(&mut self) -> io::Result<()> {
        self.output.get_ref().set_nodelay(true)
    }
}

impl ConnectionExt for Link<'_> {
    fn read(&mut self) -> io::Result<u8> {
        let mut byte = [0];
        self.output.flush()?;
        self.input.read_exact(&mut byte).map(|()| byte[0])
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.buffer().first().copied())
    }
}
