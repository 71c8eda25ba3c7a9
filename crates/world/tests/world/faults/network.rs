use super::{cluster, guest};
use crate::trial::Trial;

const SENT: usize = 300;
/// The datagrams that `a` sends while the fault holds.
const TOUCHED: std::ops::Range<usize> = 100..200;

/// The number and the milliseconds on the way of each datagram that arrives, unless it is garbled.
fn datagrams(fault: &str) -> Vec<Option<(usize, u64)>> {
    let services = [guest("network.py send"), guest("network.py receive")];
    let trial = cluster(&services, &format!("schedule: [{{fault: {fault}, at: 2s, for: 1s}}]"), 6);
    let parse = |line: &str| {
        let (number, delay_ms) = line.split_once(' ')?;
        Some((number.parse().ok()?, delay_ms.parse().ok()?))
    };
    trial.lines_of("b").into_iter().map(parse).collect()
}

fn numbers(fault: &str) -> Vec<usize> {
    datagrams(fault).into_iter().map(|datagram| datagram.unwrap().0).collect()
}

fn delays_ms(fault: &str) -> Vec<u64> {
    let (numbers, delays): (Vec<_>, _) = datagrams(fault).into_iter().flatten().unzip();
    assert_eq!(numbers, all());
    delays
}

fn all() -> Vec<usize> {
    (0..SENT).collect()
}

fn untouched() -> Vec<usize> {
    (0..SENT).filter(|number| !TOUCHED.contains(number)).collect()
}

fn conversation(fault: &str) -> Trial {
    let services = [guest("network.py ask"), guest("network.py echo")];
    cluster(&services, &format!("schedule: [{{fault: {fault}, at: 1s, for: 2s}}]"), 6)
}

#[test]
#[ignore = "needs Python"]
fn a_partition_drops_datagrams_in_the_directions_that_it_cuts() {
    assert_eq!(numbers("partition, groups: [[b], [a]]"), untouched());
    assert_eq!(numbers("partition, groups: [[a], [b]], one_way: true"), untouched());
    assert_eq!(numbers("partition, groups: [[b], [a]], one_way: true"), all());
}

#[test]
#[ignore = "needs Python"]
fn a_connection_outlasts_a_partition() {
    assert_eq!(conversation("partition, groups: [[a], [b]]").lines_of("a"), ["answered"]);
}

#[test]
#[ignore = "needs Python"]
fn a_delay_holds_datagrams_on_the_port_that_it_names() {
    let delays = delays_ms("delay, nodes: [a], delay: 50ms, port: 7000");
    assert!(delays[TOUCHED].iter().all(|delay| (50..=51).contains(delay)), "{delays:?}");
    assert!(delays[99] <= 1 && delays[SENT - 1] <= 1);
    assert!(delays_ms("delay, nodes: [a], delay: 50ms, port: 7001").iter().all(|&it| it <= 1));
}

#[test]
#[ignore = "needs Python"]
fn loss_takes_some_datagrams() {
    let arrived = numbers("loss, nodes: [a], probability: 50%, burst: 1");
    assert!((230..270).contains(&arrived.len()), "{}", arrived.len());
    assert!(untouched().iter().all(|number| arrived.contains(number)));
}

#[test]
#[ignore = "needs Python"]
fn what_a_fault_takes_does_not_depend_on_earlier_faults() {
    let loss = "loss, nodes: [a], probability: 50%, burst: 1";
    let earlier = "delay, nodes: [a], port: 1, at: 1ms, for: 1ms";
    assert_eq!(numbers(&format!("{earlier}}}, {{fault: {loss}")), numbers(loss));
}

#[test]
#[ignore = "needs Python"]
fn duplicates_arrive_twice() {
    let mut arrived = numbers("duplicate, nodes: [a], probability: 1");
    arrived.sort();
    let twice = arrived.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
    assert!(twice.eq(TOUCHED));
}

#[test]
#[ignore = "needs Python"]
fn reordering_loses_nothing() {
    let mut arrived = numbers("reorder, nodes: [a], probability: 50%, delay: 100ms");
    assert!(arrived[..TOUCHED.start].is_sorted() && !arrived.is_sorted());
    arrived.sort();
    assert_eq!(arrived, all());
}

#[test]
#[ignore = "needs Python"]
fn a_clog_releases_everything_at_its_end() {
    let delays = delays_ms("clog, nodes: [a]");
    assert_eq!([99, 100, 150, 200].map(|number| delays[number] / 10), [0, 99, 49, 0]);
}

#[test]
#[ignore = "needs Python"]
fn a_bandwidth_limit_builds_a_queue() {
    let delays = delays_ms("bandwidth, nodes: [a], rate: 16KiB/s");
    assert!(delays[100..150].is_sorted() && delays[150] > 200, "{delays:?}");
    assert!(delays[SENT - 1] <= 1);
}

#[test]
#[ignore = "needs Python"]
fn corruption_garbles_datagrams() {
    let arrived = datagrams("corrupt, nodes: [a], probability: 1");
    assert_eq!(arrived.len(), SENT);
    assert!(arrived[TOUCHED].iter().filter(|datagram| datagram.is_none()).count() > 80);
    assert!(untouched().into_iter().all(|number| arrived[number].is_some()));
}

#[test]
#[ignore = "needs Python"]
fn a_reset_breaks_a_connection() {
    let expected = ["answered", "ConnectionResetError", "ConnectionRefusedError", "answered"];
    assert_eq!(conversation("reset, nodes: [a]").lines_of("a"), expected);
}

#[test]
#[ignore = "needs Python"]
fn a_killed_peer_closes_at_once_and_an_unpowered_one_stays_silent() {
    let killed = conversation("kill, nodes: [b]");
    assert_eq!(killed.lines_of("a"), ["answered", "closed", "ConnectionRefusedError", "answered"]);
    let unpowered = conversation("power, nodes: [b]");
    assert_eq!(unpowered.lines_of("a"), ["answered", "ConnectionResetError", "answered"]);
    assert!(unpowered.times_of("ConnectionResetError")[0] >= 3.0);
}
