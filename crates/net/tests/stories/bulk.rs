//! Large transfers: how long they take under faults, and how much work they make.

use elsewhen_net::Impairment::{self, *};
use elsewhen_net::Odds;

use crate::world::*;

struct Transfer {
    received: Vec<u8>,
    took_ms: u64,
    /// Moments at which something happened.
    steps: u64,
}

fn transfer(length: usize, there: &[Impairment], back: &[Impairment]) -> Transfer {
    let mut w = World::new(1);
    let (client, server) = w.connection();
    w.impair(there);
    w.impair_back(back);
    let (stream, start) = (pattern(length), w.now);
    let (mut sent, mut received, mut steps) = (0, Vec::new(), 0);
    while received.len() < length {
        sent += w.send(client, &stream[sent..]).unwrap_or(0);
        w.step();
        received.extend(w.read(server).unwrap_or_default());
        steps += 1;
    }
    Transfer { received, took_ms: (w.now - start) / MS, steps }
}

fn intact(length: usize, there: &[Impairment], back: &[Impairment]) -> Transfer {
    let transfer = transfer(length, there, back);
    assert!(transfer.received == pattern(length));
    transfer
}

#[test]
fn a_bandwidth_limit_is_filled_and_nothing_is_sent_twice() {
    for rate in [500, 10_000, 1_000_000, 20_000_000] {
        let limit = [Bandwidth { bytes_per_second: rate }];
        let seconds = (200_000 / rate).max(1);
        let took_ms = intact((rate * seconds) as usize, &limit, &limit).took_ms;
        // Headers take 4.6%.
        assert!((1040..1070).contains(&(took_ms / seconds)), "{took_ms} ms at {rate}");
    }
}

#[test]
fn a_large_transfer_leaves_bandwidth_for_another_connection() {
    let mut w = World::new(1);
    let (bulk, _) = w.connection();
    let listener = w.listener("10.0.0.2:80", 1);
    w.impair(&[Bandwidth { bytes_per_second: 100_000 }]);
    w.send(bulk, &pattern(1 << 20)).unwrap();
    w.wait(SECOND);
    w.dial(w.app, "10.0.0.2:80");
    assert!(w.wait_for(listener, elsewhen_net::poll::IN) < 40);
}

#[test]
fn throughput_under_loss_follows_the_square_root_law() {
    // Mathis and others give 1448 * 1.22 / (10.6 ms * sqrt(odds)) bytes a second.
    for (odds, predicted_ms) in [(Odds(1000), 7600), (percent(1), 24_000)] {
        let took_ms = intact(40_000_000, &[loss(odds), delay(10 * MS, 10 * MS)], &[]).took_ms;
        assert!((predicted_ms / 2..predicted_ms * 3 / 2).contains(&took_ms), "{took_ms} ms");
    }
}

#[test]
fn heavy_loss_makes_a_transfer_crawl() {
    assert!(intact(2_000_000, &[loss(percent(30))], &[loss(percent(30))]).took_ms > 5000);
}

#[test]
fn a_sudden_long_delay_is_not_taken_for_loss() {
    // Nearly a whole receive window goes in each round trip.
    assert!(intact(8_000_000, &[delay(5 * SECOND, 5 * SECOND)], &[]).took_ms < 46_000);
}

#[test]
fn corruption_flips_bits_by_the_frame_and_keeps_the_length() {
    let length = 1448 * 2000;
    let received = transfer(length, &[Corrupt { odds: percent(5) }], &[]).received;
    let flips: u32 = received.iter().zip(pattern(length)).map(|(a, b)| (a ^ b).count_ones()).sum();
    assert_eq!(received.len(), length);
    assert!((70..130).contains(&flips));
}

#[test]
fn stacked_faults_cost_a_few_events_for_each_frame_at_most() {
    for odds in [1, 10, 25].map(percent) {
        let stack = [
            loss(Odds(odds.0 / 3)),
            Duplicate { odds },
            Reorder { odds, delay_ns_max: 20 * MS },
            delay(0, 10 * MS),
            Bandwidth { bytes_per_second: 5_000_000 },
        ];
        let stack = stack.repeat(3);
        let steps = intact(1448 * 2000, &stack, &stack).steps;
        assert!(steps < 6 * 2000, "{steps} steps");
    }
}
