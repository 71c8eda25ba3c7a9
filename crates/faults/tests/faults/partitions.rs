use std::collections::BTreeSet;

use elsewhen_faults::{Effect, FaultKind, Settings, Shape, Target};

use crate::clusters::{cluster, data_centre, faults_of, percent};

fn partitions(shape: Shape, targets: Vec<Target>) -> Vec<Effect> {
    let settings = Settings { shapes: vec![shape], one_way: Some(false), ..Settings::default() };
    faults_of(FaultKind::Partition, settings, targets).into_iter().map(|f| f.effect).collect()
}

/// For each server, the servers that it reaches, itself included.
fn views(effect: &Effect, servers: usize) -> Vec<Vec<usize>> {
    let reaches = |a, b| !effect.touches_link(&format!("s{a}"), &format!("s{b}"));
    (0..servers).map(|a| (0..servers).filter(|&b| reaches(a, b)).collect()).collect()
}

fn view_sizes(effect: &Effect, servers: usize) -> Vec<usize> {
    let mut sizes = Vec::from_iter(views(effect, servers).iter().map(Vec::len));
    sizes.sort();
    sizes
}

#[test]
fn each_shape_gives_its_views() {
    for (shape, sizes) in [
        (Shape::One, [1, 4, 4, 4, 4]),
        (Shape::Halves, [2, 2, 3, 3, 3]),
        (Shape::Bridge, [3, 3, 3, 3, 5]),
        (Shape::MajoritiesRing, [3, 3, 3, 3, 3]),
    ] {
        for effect in partitions(shape, cluster(5, 0)) {
            assert_eq!(view_sizes(&effect, 5), sizes, "{effect}");
        }
    }
}

#[test]
fn in_a_ring_each_node_sees_its_own_majority() {
    for servers in 4..=9 {
        for effect in &partitions(Shape::MajoritiesRing, cluster(servers, 1))[..20] {
            let views = BTreeSet::from_iter(views(effect, servers));
            assert_eq!(views.len(), servers, "{effect}");
            assert!(views.iter().all(|view| 2 * view.len() > servers), "{effect}");
        }
    }
}

#[test]
fn cuts_run_along_racks_and_zones() {
    for effect in partitions(Shape::Zone, data_centre()) {
        assert_eq!(views(&effect, 8)[0], [0, 1, 2, 3], "{effect}");
        assert!(effect.touches_link("c0", "s4") && !effect.touches_link("c0", "s0"), "{effect}");
    }
    for effect in partitions(Shape::Rack, data_centre()) {
        assert_eq!(view_sizes(&effect, 8), [2, 2, 6, 6, 6, 6, 6, 6], "{effect}");
        assert!((0..8).all(|n| views(&effect, 8)[n].contains(&(n ^ 1))), "{effect}");
    }
}

#[test]
fn by_default_all_shapes_occur_and_clients_stand_anywhere() {
    let faults = faults_of(FaultKind::Partition, Settings::default(), cluster(5, 1));
    let sizes = BTreeSet::from_iter(faults.iter().map(|fault| view_sizes(&fault.effect, 5)));
    for expected in [[1, 4, 4, 4, 4], [2, 2, 3, 3, 3], [3, 3, 3, 3, 5], [3; 5], [1, 2, 2, 2, 2]] {
        assert!(sizes.contains(&expected[..]), "{expected:?}");
    }
    let one_way = percent(&faults, |f| matches!(f.effect, Effect::Partition { one_way: true, .. }));
    assert!((10..=20).contains(&one_way), "{one_way}");
    let cut_from =
        |effect: &Effect| (0..5).filter(|n| effect.touches_link("c0", &format!("s{n}"))).count();
    let counts = BTreeSet::from_iter(faults.iter().map(|fault| cut_from(&fault.effect)));
    assert_eq!(counts, (0..=5).collect());
}
