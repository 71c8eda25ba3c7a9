//! Breakpoints and watches change no timeline.

use elsewhen_inputs::Inputs;
use elsewhen_world::{Direction, Machine, Options, Point, Reason, Scan, Steps, Target, Timeline};

use crate::trial::{MACHINE, SECOND, read};

const STACK_TOP: u64 = 0x7fff_0000;
const LIBRARIES_END: u64 = STACK_TOP - (24 << 20);

#[test]
fn a_scanned_timeline_keeps_its_digest() {
    let project = read(
        "services: {a: {image: host, command: sh -c 'seq 600 | sort --parallel=2 -R | gzip | cksum & wait'}}",
    );
    let (timeline, _only) = (Timeline::new(1, SECOND, Vec::new()), MACHINE.lock());
    let mut machine = Machine::new(Inputs::live(), Options::default()).unwrap();
    let plain = machine.run(&project, &timeline, &mut drop).unwrap();
    assert!(plain.simulated_ns < SECOND);

    let breakpoints = (LIBRARIES_END - (4 << 20)..LIBRARIES_END).step_by(13).collect();
    let watches = (1..16).map(|page| STACK_TOP - page * 4096).map(|it| it..it + 256).collect();
    let scan = Scan {
        read_watches: Vec::new(),
        target: Target { node: 0, pid: None, space: None },
        range: Point::default().into()..Point::NEVER.into(),
        direction: Direction::Backward,
        steps: Steps::Nobody,
        breakpoints: Default::default(),
        watches: Vec::new(),
    };
    for scan in [Scan { breakpoints, ..scan.clone() }, Scan { watches, ..scan }] {
        let (mut log, is_watched) = (drop, scan.breakpoints.is_empty());
        let mut simulation = machine.start(&project, timeline.clone(), &mut log).unwrap();
        let hit = simulation.scan(scan).unwrap().unwrap();
        assert_eq!(matches!(hit.reason, Reason::Changed(_)), is_watched);
        assert_eq!(simulation.outcome().digest, plain.digest);
    }
}
