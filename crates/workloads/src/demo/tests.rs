//! The store on loopback, with its nodes as threads.

use std::net::TcpListener;
use std::thread;

use super::client::{Client, NO_LOSS};
use super::protocol::{List, Reply};
use super::replica::Replica;
use super::store;
use crate::common::sdk::{Sdk, reported};

/// Node 0 leads with node 2 as its only peer, so that node 1 misses every order.
/// Then the client turns to `successor`. Returns what the client reported.
fn fail_over_to(successor: usize, mended: bool) -> Vec<bool> {
    let folder = tempfile::tempdir().unwrap();
    let listeners = [(); 4].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = listeners.each_ref().map(|port| port.local_addr().unwrap().to_string());
    // Nobody answers on the fourth port: it stands for a cut link.
    let [a, b, c, _cut] = listeners;
    for (node, (listener, peers)) in [(a, [3, 2]), (b, [3, 2]), (c, [0, 1])].into_iter().enumerate()
    {
        let options = store::Options {
            peers: peers.map(|peer| addresses[peer].clone()),
            listen: addresses[node].clone(),
            data: folder.path().join(node.to_string()),
            mended,
        };
        thread::spawn(move || store::serve(&listener, options));
    }

    let mut client = Client::new(Sdk::open(Some(folder.path())).unwrap());
    for node in [0, 0, 0, successor, successor] {
        assert!((0..100).any(|_| client.place_order(&addresses[node]).unwrap()));
    }
    reported(folder.path(), NO_LOSS)
}

#[test]
fn a_node_that_missed_orders_loses_them_when_it_takes_over() {
    assert_eq!(fail_over_to(1, false), [true, false]);
}

#[test]
fn an_ordinary_failover_hides_the_bug() {
    assert_eq!(fail_over_to(2, false), [true]);
}

#[test]
fn the_mended_store_recovers_the_orders_from_its_voter() {
    assert_eq!(fail_over_to(1, true), [true]);
}

#[test]
fn votes_and_orders_survive_restarts_and_late_messages() {
    let folder = tempfile::tempdir().unwrap();
    let restarted = || Replica::load(folder.path()).unwrap();
    let list = |term, orders: &[u64]| List { term, orders: orders.to_vec() };

    restarted().keep(list(1, &[1, 2])).unwrap();
    restarted().keep(list(1, &[1])).unwrap();
    assert!(matches!(restarted().vote(2).unwrap(), Reply::Yes(kept) if kept.orders == [1, 2]));
    assert!(matches!(restarted().vote(2).unwrap(), Reply::No { term: 2 }));
    assert!(matches!(restarted().keep(list(1, &[1, 2, 3])).unwrap(), Reply::No { term: 2 }));
}
