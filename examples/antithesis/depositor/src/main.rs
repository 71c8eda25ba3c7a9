//! Fills an account of its own, and checks each balance that the ledger gives.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use antithesis_sdk::prelude::*;
use serde_json::json;

fn ask(request: &str) -> io::Result<u64> {
    let (mut stream, mut answer) = (TcpStream::connect("server:7000")?, String::new());
    stream.set_read_timeout(Some(Duration::from_secs(2)))?;
    stream.write_all(request.as_bytes())?;
    stream.read_to_string(&mut answer)?;
    answer.trim().parse().map_err(io::Error::other)
}

fn main() {
    antithesis_init();
    let (account, mut expected) = (random::get_random(), 0);
    for number in 0..20 {
        let amount = 1 + random::get_random() % 100;
        expected += amount;
        let balance = loop {
            match ask(&format!("deposit {account}-{number} {account} {amount}\n")) {
                Ok(balance) => break balance,
                Err(_) => assert_reachable!("a deposit is sent again"),
            }
            std::thread::sleep(Duration::from_millis(200));
        };
        let details = json!({"balance": balance, "expected": expected});
        assert_always!(balance == expected, "each deposit counts once", &details);
    }
}
