//! What the demo's programs say to each other: a line of JSON each way, on a new connection.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// All orders, as the leader of some term wrote them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct List {
    pub term: u64,
    pub orders: Vec<u64>,
}

impl List {
    /// A term has one leader, whose list only grows. So within a term, the longer list is newer.
    pub fn is_newer_than(&self, other: &List) -> bool {
        (self.term, self.orders.len()) > (other.term, other.orders.len())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    /// The client asks to add this order.
    Place { order: u64 },
    /// A node that wants to lead asks for a vote.
    Vote { term: u64 },
    /// The leader asks a peer to store this list.
    Keep(List),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The sender agrees, and gives its list.
    Yes(List),
    /// The sender refuses, and gives the highest term that it knows.
    No { term: u64 },
}

pub fn call(address: &str, request: &Request, timeout: Duration) -> io::Result<Reply> {
    let stream = connect(address, timeout)?;
    send(&stream, request)?;
    receive(&stream, timeout)
}

pub fn connect(address: &str, timeout: Duration) -> io::Result<TcpStream> {
    let address = address.to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
    TcpStream::connect_timeout(&address, timeout)
}

pub fn send(mut stream: &TcpStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive<T: DeserializeOwned>(stream: &TcpStream, timeout: Duration) -> io::Result<T> {
    stream.set_read_timeout(Some(timeout))?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
