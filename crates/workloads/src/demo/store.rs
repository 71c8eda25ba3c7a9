//! One of the store's three nodes.
//!
//! Whichever node the client turns to asks for votes and leads a new term. It
//! confirms an order once two of the three nodes have it on disk. Any two pairs
//! of nodes overlap, so some voter always has every confirmed order.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::Duration;

use super::protocol::{self, List, Reply, Request};
use super::replica::Replica;
use crate::WorkloadError;

const PEER_TIMEOUT: Duration = Duration::from_millis(300);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
#[group(id = "demo-store-options")]
pub struct Options {
    /// The other two nodes
    #[arg(long, value_name = "HOST:PORT,HOST:PORT", value_parser = parse_peers)]
    pub(super) peers: [String; 2],
    #[arg(long, value_name = "HOST:PORT", default_value = "0.0.0.0:7000")]
    pub(super) listen: String,
    #[arg(long, value_name = "FOLDER", default_value = "/data")]
    pub(super) data: PathBuf,
    /// Run without the bug
    #[arg(long)]
    pub(super) mended: bool,
}

fn parse_peers(text: &str) -> Result<[String; 2], &'static str> {
    let peers: Vec<String> = text.split(',').map(str::to_owned).collect();
    peers.try_into().map_err(|_| "expected two addresses")
}

struct Store {
    options: Options,
    replica: Mutex<Replica>,
    /// The list, while this node believes that it leads.
    leading: Mutex<Option<List>>,
}

pub fn run(options: Options) -> Result<(), WorkloadError> {
    let listener = TcpListener::bind(&options.listen)
        .map_err(|source| WorkloadError::Listen { address: options.listen.clone(), source })?;
    serve(&listener, options)
}

pub(super) fn serve(listener: &TcpListener, options: Options) -> Result<(), WorkloadError> {
    let replica = Replica::load(&options.data)
        .map_err(|source| WorkloadError::Load { folder: options.data.clone(), source })?;
    println!("started with {} orders on disk", replica.orders());
    let store =
        Arc::new(Store { options, replica: Mutex::new(replica), leading: Mutex::new(None) });
    for stream in listener.incoming().flatten() {
        let store = store.clone();
        // On an error the connection closes with no answer, which callers expect.
        thread::spawn(move || store.answer(&stream));
    }
    Ok(())
}

impl Store {
    fn answer(&self, stream: &TcpStream) -> io::Result<()> {
        let reply = match protocol::receive(stream, REQUEST_TIMEOUT)? {
            Request::Vote { term } => self.replica().vote(term)?,
            Request::Keep(list) => self.replica().keep(list)?,
            Request::Place { order } => match self.place(order)? {
                Some(list) => Reply::Yes(list),
                None => Reply::No { term: self.replica().term() },
            },
        };
        protocol::send(stream, &reply)
    }

    /// Returns the whole list, if the order is confirmed.
    fn place(&self, order: u64) -> io::Result<Option<List>> {
        let mut leading = self.leading.lock().expect("no thread panics");
        // A first try with an old term fails, but learns the current term for the second.
        for _ in 0..2 {
            if leading.is_none() {
                *leading = self.take_over()?;
            }
        }
        let Some(mut list) = leading.take() else { return Ok(None) };
        list.orders.push(order);
        let kept_here = matches!(self.replica().keep(list.clone())?, Reply::Yes(_));
        if kept_here && self.ask_peers(&Request::Keep(list.clone()))?.is_some() {
            *leading = Some(list);
        } else {
            println!("no majority for order {order}: giving up term {}", list.term);
        }
        Ok(leading.clone())
    }

    /// Returns the list to carry on from, if this node wins the vote.
    fn take_over(&self) -> io::Result<Option<List>> {
        let term = self.replica().term() + 1;
        let Reply::Yes(mine) = self.replica().vote(term)? else { return Ok(None) };
        let Some(voters) = self.ask_peers(&Request::Vote { term })? else { return Ok(None) };

        // The bug: "every order is sent to every node, so my list is complete".
        // It is not, if this node was down or cut off a moment ago.
        let list = if self.options.mended && voters.is_newer_than(&mine) { voters } else { mine };

        println!("leading term {term}, starting from {} orders", list.orders.len());
        Ok(Some(List { term, orders: list.orders }))
    }

    /// Asks both peers, and returns the list of the first to agree. That peer and this node make a
    /// majority.
    fn ask_peers(&self, request: &Request) -> io::Result<Option<List>> {
        let (sender, replies) = mpsc::channel();
        for peer in self.options.peers.clone() {
            let (sender, request) = (sender.clone(), request.clone());
            thread::spawn(move || sender.send(protocol::call(&peer, &request, PEER_TIMEOUT)));
        }
        drop(sender);
        for reply in replies.into_iter().flatten() {
            match reply {
                Reply::Yes(list) => return Ok(Some(list)),
                Reply::No { term } => self.replica().learn_term(term)?,
            }
        }
        Ok(None)
    }

    fn replica(&self) -> MutexGuard<'_, Replica> {
        self.replica.lock().expect("no thread panics")
    }
}
