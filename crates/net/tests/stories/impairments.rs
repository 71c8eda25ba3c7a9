//! Each fault bare, as UDP shows it.

use elsewhen_net::Distribution::{self, *};
use elsewhen_net::Impairment::{self, *};
use elsewhen_net::{Connections, LinkFault, Odds, SocketId};

use crate::world::*;

/// Numbered datagrams from `app` to `db`.
struct Probe {
    w: World,
    client: SocketId,
    server: SocketId,
    sent: u32,
    /// When each arrived, and its number.
    arrivals: Vec<(u64, u32)>,
}

impl Probe {
    fn new(impairments: &[Impairment]) -> Self {
        let mut w = World::new(1);
        let (client, server) = (w.udp(w.app), w.udp(w.db));
        w.net.bind(server, &inet(DB)).unwrap();
        w.net.connect(0, client, &inet(DB), true).unwrap();
        w.impair(impairments);
        Self { w, client, server, sent: 0, arrivals: Vec::new() }
    }

    fn send(&mut self, count: u32, length: usize, gap_ns: u64) -> &mut Self {
        for _ in 0..count {
            let mut bytes = self.sent.to_le_bytes().to_vec();
            bytes.resize(length, 0);
            self.w.send(self.client, &bytes).unwrap();
            self.sent += 1;
            self.listen(gap_ns);
        }
        self
    }

    fn listen(&mut self, duration_ns: u64) {
        let end = self.w.now + duration_ns;
        while self.w.net.next_due_ns().is_some_and(|due| due <= end) {
            self.w.step();
            while let Ok(bytes) = self.w.read(self.server) {
                self.arrivals.push((self.w.now, u32::from_le_bytes(*bytes.first_chunk().unwrap())));
            }
        }
        self.w.wait(end - self.w.now);
    }

    fn numbers(&mut self) -> Vec<u32> {
        self.listen(100 * SECOND);
        self.arrivals.iter().map(|&(_, number)| number).collect()
    }
}

fn upto(count: u32) -> Vec<u32> {
    (0..count).collect()
}

/// Checks the 10th, 50th, 90th and 99th percentile, in thousandths of the range.
fn assert_shape(distribution: Distribution, expected: [u64; 4], tolerance_percent: u64) {
    let fault = Delay { distribution, delay_ns_min: 2 * SECOND, delay_ns_max: 12 * SECOND };
    let mut probe = Probe::new(&[fault]);
    probe.send(50_000, 4, 20 * SECOND);
    let delay = |&(at, number)| at - u64::from(number) * 20 * SECOND;
    let mut delays: Vec<u64> = probe.arrivals.iter().map(delay).collect();
    delays.sort_unstable();
    assert!(delays[0] > 2 * SECOND && delays[49_999] < 12 * SECOND + MS);
    for (percentile, expected) in [10, 50, 90, 99].into_iter().zip(expected) {
        let found = (delays[percentile * 500] - 2 * SECOND) / (10 * MS);
        let tolerance = 1 + expected * tolerance_percent / 100;
        assert!(found.abs_diff(expected) <= tolerance, "percentile {percentile} is {found}");
    }
}

#[test]
fn uniform_delays_fill_their_range() {
    assert_shape(Uniform, [100, 500, 900, 990], 3);
}

#[test]
fn normal_delays_fit_three_deviations_each_way() {
    assert_shape(Normal, [287, 500, 713, 880], 2);
}

#[test]
fn exponential_delays_have_a_mean_of_an_eighth_of_the_range() {
    assert_shape(Exponential, [13, 87, 287, 572], 3);
}

#[test]
fn pareto_delays_are_mostly_short_with_a_heavy_tail() {
    assert_shape(Pareto, [1, 10, 82, 495], 8);
}

#[test]
fn delays_add_up_and_can_be_microseconds() {
    let arrival_ns = |stack: &[Impairment]| Probe::new(stack).send(1, 4, SECOND).arrivals[0].0;
    assert_eq!(arrival_ns(&[delay(3000, 3000), delay(4000, 4000)]), arrival_ns(&[]) + 7000);
}

#[test]
fn delayed_packets_keep_their_order_even_as_the_delay_ends() {
    let mut probe = Probe::new(&[delay(0, SECOND)]);
    probe.send(100, 4, MS).w.impair(&[]);
    assert_eq!(probe.send(100, 4, MS).numbers(), upto(200));
}

#[test]
fn loss_has_its_odds_for_each_frame() {
    let survivors =
        |length| Probe::new(&[loss(percent(10))]).send(5000, length, MS).numbers().len();
    assert!((4400..4600).contains(&survivors(1472)));
    // Ten fragments all arrive with odds of 0.9^10.
    assert!((1640..1840).contains(&survivors(14_720)));
}

#[test]
fn a_burst_runs_its_length_while_other_faults_come_and_go() {
    let burst = Loss { odds: percent(2), burst_packets: 7 };
    let mut probe = Probe::new(&[]);
    for round in 0..3000 {
        probe.w.impair(&[burst, delay(0, MS)][..1 + round % 2]);
        probe.send(1, 4, MS);
    }
    let gaps: Vec<_> = probe.numbers().windows(2).map(|pair| pair[1] - pair[0] - 1).collect();
    assert!(gaps.iter().all(|gap| gap % 7 == 0));
    assert!((35..70).contains(&(gaps.iter().sum::<u32>() / 7)));
}

#[test]
fn duplicates_have_their_odds_and_do_not_multiply() {
    let some = Probe::new(&[Duplicate { odds: percent(20) }]).send(1000, 4, MS).numbers();
    assert!((1160..1240).contains(&some.len()));
    let all = Probe::new(&[Duplicate { odds: Odds::CERTAIN }; 10]).send(3, 4, MS).numbers();
    assert_eq!(all, [0, 0, 1, 1, 2, 2]);
}

#[test]
fn a_reordered_packet_is_passed_for_a_bounded_time() {
    let mut probe = Probe::new(&[Reorder { odds: percent(10), delay_ns_max: 50 * MS }]);
    let mut numbers = probe.send(1000, 4, MS).numbers();
    assert!(!numbers.is_sorted());
    numbers.sort_unstable();
    assert_eq!(numbers, upto(1000));
    let waits = probe.arrivals.iter().map(|&(at, number)| at / MS - u64::from(number));
    assert!((70..130).contains(&waits.clone().filter(|&ms| ms > 0).count()));
    assert!(waits.max() <= Some(50));
}

#[test]
fn corruption_flips_one_bit_of_a_datagram() {
    let Probe { mut w, client, server, .. } = Probe::new(&[Corrupt { odds: Odds::CERTAIN }]);
    for (bytes, flips) in [(&[0; 100][..], 1), (&[], 0)] {
        w.send(client, bytes).unwrap();
        w.wait(MS);
        let received = w.read(server).unwrap();
        let ones: u32 = received.iter().map(|byte| byte.count_ones()).sum();
        assert_eq!((received.len(), ones), (bytes.len(), flips));
    }
}

#[test]
fn a_clog_releases_in_order_when_the_last_one_ends() {
    let mut probe = Probe::new(&[Clog, Clog]);
    probe.send(50, 4, MS).w.impair(&[Clog]);
    assert_eq!(probe.send(50, 4, MS).numbers(), []);
    probe.w.impair(&[]);
    assert_eq!(probe.send(1, 4, MS).numbers(), upto(101));
}

#[test]
fn a_clog_holds_a_bounded_amount() {
    for (length, held) in [(4, 4096), (32 << 10, 256)] {
        let mut probe = Probe::new(&[Clog]);
        // The limit only spreads the release, so that the receive buffer drops nothing.
        probe.send(5000, length, 0).w.impair(&[Bandwidth { bytes_per_second: 10_000_000 }]);
        probe.w.set(probe.server, libc::SOL_SOCKET, libc::SO_RCVBUF, 1 << 20);
        assert_eq!(probe.numbers(), upto(held));
    }
}

#[test]
fn a_cut_empties_a_clog() {
    let mut probe = Probe::new(&[Clog]);
    probe.send(5, 4, MS).w.impair(&[Clog, Cut]);
    probe.w.impair(&[]);
    assert_eq!(probe.send(1, 4, MS).numbers(), [5]);
}

#[test]
fn a_bandwidth_limit_spaces_packets_and_queues_a_second_of_them() {
    let limits = [100_000, 900_000].map(|bytes_per_second| Bandwidth { bytes_per_second });
    let mut probe = Probe::new(&limits);
    // With their headers they have 1000 bytes.
    probe.send(50, 958, 0).w.impair(&limits[..1]);
    assert_eq!(probe.send(450, 958, 0).numbers(), upto(101));
    assert!(probe.arrivals.iter().all(|&(at, number)| at / MS == 10 * u64::from(number + 1)));
}

#[test]
fn the_queue_of_a_bandwidth_limit_ends_with_it() {
    let mut probe = Probe::new(&[Bandwidth { bytes_per_second: 100 }]);
    probe.send(10, 958, MS).w.impair(&[]);
    probe.send(1, 4, MS);
    assert_eq!(probe.arrivals.len(), 11);
    assert_eq!(probe.numbers(), upto(11));
}

#[test]
fn a_reset_leaves_datagrams_alone() {
    assert_eq!(Probe::new(&[Reset]).send(3, 4, MS).numbers(), upto(3));
}

#[test]
fn loopback_is_never_touched() {
    let Probe { mut w, server, .. } = Probe::new(&[Cut]);
    w.net.set_link_faults(0, w.db, w.db, everywhere(&[Cut]));
    w.net.send(0, server, b"me", Some(&inet(DB))).unwrap();
    assert_eq!(w.read(server).unwrap(), b"me");
}

/// Which of 200 pairs of ports hear nothing within 2 ms, at each end.
fn silenced(id: u64, connections: Connections, impairment: Impairment) -> [Vec<u16>; 2] {
    let mut w = World::new(1);
    for (from, to) in [(w.app, w.db), (w.db, w.app)] {
        w.net.set_link_faults(0, from, to, vec![LinkFault { id, connections, impairment }]);
    }
    let mut silenced = [Vec::new(), Vec::new()];
    for port in 1..=200 {
        let sockets = [w.udp(w.db), w.udp(w.app)];
        let addresses = [format!("10.0.0.2:{port}"), format!("10.0.0.3:{}", port + 1000)];
        for end in 0..2 {
            w.net.bind(sockets[end], &inet(&addresses[end])).unwrap();
            w.net.send(w.now, sockets[end], b"x", Some(&inet(&addresses[1 - end]))).unwrap();
        }
        w.wait(2 * MS);
        for end in 0..2 {
            silenced[end].extend(w.read(sockets[end]).is_err().then_some(port));
        }
    }
    silenced
}

#[test]
fn a_fault_on_a_port_holds_up_no_other() {
    let connections = Connections { port: Some(7), ..Connections::ALL };
    for impairment in [Cut, Clog, delay(SECOND, SECOND), Bandwidth { bytes_per_second: 10 }] {
        assert_eq!(silenced(1, connections, impairment), [[7], [7]]);
    }
}

#[test]
fn both_directions_choose_the_same_share_of_connections() {
    let connections = Connections { port: None, share: percent(30) };
    let [there, back] = silenced(1, connections, Cut);
    assert!((40..80).contains(&there.len()));
    assert_eq!(there, back);
    assert_ne!(there, silenced(2, connections, Cut)[0]);
}
