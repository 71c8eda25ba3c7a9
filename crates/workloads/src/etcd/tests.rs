//! The client against a real etcd on loopback.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::ledger::Ledger;
use super::report::{AGREEMENT, KEPT_OVER_ELECTION, NO_LOSS, REQUEST_FAILED, TERM_ROSE};
use super::*;
use crate::common::sdk::reported;

/// A server that is killed when this is dropped.
struct Etcd(Child);

impl Etcd {
    fn start(data: &Path, [client, peer]: [SocketAddr; 2]) -> Self {
        let child = Command::new("etcd")
            .arg("--data-dir")
            .arg(data)
            .arg(format!("--listen-client-urls=http://{client}"))
            .arg(format!("--advertise-client-urls=http://{client}"))
            .arg(format!("--listen-peer-urls=http://{peer}"))
            .stderr(Stdio::null())
            .spawn();
        Self(child.expect("this test needs etcd, from the package etcd-server"))
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn free_addresses() -> [SocketAddr; 2] {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap())
}

fn client_of(members: &[SocketAddr], output: &Path) -> Client {
    let endpoints = members.iter().map(|address| address.to_string().parse().unwrap()).collect();
    let (load, mix) = (Load { endpoints, rate: 1, clients: 1 }, vec![Mix::Ledger]);
    let options = Options { load, mix, extra: Vec::new(), watchers: 0, expect_faults: true };
    let shared = Shared::new(&options, Sdk::open(Some(output)).unwrap()).unwrap();
    shared.phase.set(Phase { patience: Duration::from_secs(5), ..shared.phase.get() });
    Client::new(&shared, &History::open(None).unwrap(), 0, false)
}

async fn get_answers(ledger: &mut Ledger, client: &mut Client, mut wanted: u32) {
    for _ in 0..1000 {
        match ledger.step(client).await.unwrap() {
            true => wanted -= 1,
            false => sleep(Duration::from_millis(100)).await,
        }
        if wanted == 0 {
            return;
        }
    }
    panic!("etcd does not answer");
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
#[ignore = "needs etcd"]
fn a_restart_loses_nothing_and_an_emptied_data_folder_is_caught() {
    let (folder, addresses, runtime) = (tempfile::tempdir().unwrap(), free_addresses(), runtime());
    let (output, data) = (folder.path(), folder.path().join("data"));
    let client = &mut client_of(&addresses[..1], output);
    let ledger = &mut Ledger::new(client);
    let signs_of_faults = [REQUEST_FAILED, TERM_ROSE, KEPT_OVER_ELECTION];

    let etcd = Etcd::start(&data, addresses);
    runtime.block_on(get_answers(ledger, client, 40));
    assert_eq!(reported(output, TERM_ROSE), [false; 0]);

    drop(etcd);
    assert!(!runtime.block_on(ledger.step(client)).unwrap());
    let etcd = Etcd::start(&data, addresses);
    runtime.block_on(get_answers(ledger, client, 40));
    assert_eq!(reported(output, NO_LOSS), [true]);
    assert_eq!(signs_of_faults.map(|sign| reported(output, sign)), [[true]; 3]);

    drop(etcd);
    std::fs::remove_dir_all(&data).unwrap();
    let _etcd = Etcd::start(&data, addresses);
    runtime.block_on(get_answers(ledger, client, 4));
    assert_eq!(reported(output, NO_LOSS), [true, false]);
}

#[test]
#[ignore = "needs etcd"]
fn members_with_different_data_are_caught() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), runtime());
    let addresses = [(); 2].map(|()| free_addresses());
    let _strangers = [0, 1].map(|n| Etcd::start(&folder.path().join(n.to_string()), addresses[n]));
    let client = &mut client_of(&addresses.map(|[client, _]| client), folder.path());
    for member in 0..2 {
        client.member = member;
        runtime.block_on(get_answers(&mut Ledger::new(client), client, 3));
    }
    client.shared.revision.set(2);
    runtime.block_on(upkeep::compare(client)).unwrap();
    assert_eq!(reported(folder.path(), AGREEMENT), [false]);
}
