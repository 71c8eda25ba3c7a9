//! The client against a real etcd on loopback.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::report::{KEPT_OVER_ELECTION, NO_LOSS, REQUEST_FAILED, TERM_ROSE};
use super::*;
use crate::sdk::reported;

/// Killed when dropped.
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

async fn get_answers(client: &mut Client, report: &mut Report, mut wanted: u32) {
    for _ in 0..1000 {
        let outcome = client.request().await;
        match outcome.answer {
            Ok(_) => wanted -= 1,
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        report.record(outcome).unwrap();
        if wanted == 0 {
            return;
        }
    }
    panic!("etcd does not answer");
}

#[test]
fn a_restart_loses_nothing_and_an_emptied_data_folder_is_caught() {
    let folder = tempfile::tempdir().unwrap();
    let (output, data) = (folder.path(), folder.path().join("data"));
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = listeners.map(|listener| listener.local_addr().unwrap());
    let member = Member::new(addresses[0].to_string().parse().unwrap());
    let mut client = Client::new("test".to_owned(), Arc::new([member]), 0);
    let mut report = Report::new(Sdk::in_folder(output).unwrap(), 1, true).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let signs_of_faults = [REQUEST_FAILED, TERM_ROSE, KEPT_OVER_ELECTION];

    let etcd = Etcd::start(&data, addresses);
    runtime.block_on(get_answers(&mut client, &mut report, 40));
    assert_eq!(reported(output, TERM_ROSE), [false; 0]);

    drop(etcd);
    report.record(runtime.block_on(client.request())).unwrap();
    let etcd = Etcd::start(&data, addresses);
    runtime.block_on(get_answers(&mut client, &mut report, 40));
    assert_eq!(reported(output, NO_LOSS), [true]);
    assert_eq!(signs_of_faults.map(|sign| reported(output, sign)), [[true]; 3]);

    drop(etcd);
    std::fs::remove_dir_all(&data).unwrap();
    let _etcd = Etcd::start(&data, addresses);
    runtime.block_on(get_answers(&mut client, &mut report, 4));
    assert_eq!(reported(output, NO_LOSS), [true, false]);
}
