//! The ways in which a search can spend its effort, and the share that each starts with.

use std::fmt;

use elsewhen_faults::{Action, CallKind, FaultKind};
use elsewhen_project::Project;
use elsewhen_world::{SiteKind, Situation};
use serde::{Deserialize, Serialize};

/// A fault in the aftermath of another gets this much of a first fault's weight.
const NESTED_SHARE: f64 = 0.15;
/// It gets more where the site matters, since recovery runs code that nothing else does.
const RECOVERY_SHARE: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Arm {
    /// An independent timeline, as `--strategy random` runs.
    Whole,
    /// A new boot and a while with no faults, which shows the sites of steady running.
    Survey,
    /// From an interesting state, with no more faults.
    Calm,
    /// From an interesting state, with a few faults.
    Sequence,
    /// A stretch in which accesses to memory are watched, to find where threads conflict.
    Observe,
    Site(Aim),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Aim {
    pub action: Action,
    pub class: SiteClass,
    /// It strikes while the system is still dealing with an earlier fault.
    pub is_nested: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SiteClass {
    Disk,
    Network,
    Atomic,
    Conflict,
    /// A call on the disk, before the cluster is ready.
    Boot,
}

impl Aim {
    /// A crash on the disk leaves another state at each site, and a reset fails another call. What
    /// other faults do depends more on the node's role and on the settings than on the exact call.
    pub fn depends_on_site(self) -> bool {
        use FaultKind::{DiskError, DiskFull, Kill, Power, Reset};
        matches!(
            (self.action, self.class),
            (Action::Single(Kill | Power | DiskError | DiskFull), SiteClass::Disk)
                | (Action::Single(Reset), _)
        )
    }
}

impl SiteClass {
    pub fn of(kind: SiteKind, situation: Situation) -> Option<Self> {
        let class = match kind {
            SiteKind::Call(call) if call.is_network() => Self::Network,
            SiteKind::Call(_) => Self::Disk,
            SiteKind::Atomic => Self::Atomic,
            SiteKind::Conflict => Self::Conflict,
        };
        match situation {
            Situation::Booting => (class == Self::Disk).then_some(Self::Boot),
            _ => Some(class),
        }
    }

    pub fn is_of_calls(self) -> bool {
        matches!(self, Self::Disk | Self::Network)
    }
}

/// How likely a bug is to need this action at each class of site, where `servers` nodes can be struck.
///
/// The odds that one try meets such a bug can be of any order. Effort is then best shared in these
/// ratios, whatever a try costs.
fn priors(action: Action, servers: usize) -> Vec<(SiteClass, f64)> {
    use FaultKind::{
        ClockJump, DiskError, DiskFull, Kill, Partition, Pause, Power, Reset, Stop, ThreadPause,
    };
    use SiteClass::{Atomic, Boot, Conflict, Disk, Network};
    // An absence matters where peers can move on without the node.
    let absence = if servers < 2 { 0.1 } else { 1.0 };
    match action {
        Action::Single(Kill) => vec![(Disk, 10.0), (Network, 1.0), (Boot, 0.5)],
        Action::Single(Power) => vec![(Disk, 10.0), (Network, 0.5), (Boot, 1.0)],
        Action::Single(Stop) => vec![(Disk, 1.0)],
        Action::StopAndCutPower => vec![(Disk, 5.0)],
        Action::Single(DiskError | DiskFull) => vec![(Disk, 4.0)],
        Action::Single(Reset) => vec![(Network, 3.0)],
        // A lease or a timeout starts with a message.
        Action::Single(ClockJump) => vec![(Network, 3.0)],
        Action::Single(ThreadPause) => {
            vec![(Disk, 1.0), (Network, 0.5), (Atomic, 1.5), (Conflict, 1.5)]
        }
        Action::Jitter => vec![(Disk, 1.5), (Network, 3.0), (Atomic, 2.0), (Conflict, 5.0)],
        Action::HoldAndKill => vec![(Disk, 3.0), (Atomic, 7.0), (Conflict, 1.5)],
        Action::Single(Partition) => vec![(Network, 18.0 * absence)],
        Action::Single(Pause) => vec![(Network, 2.0 * absence)],
        Action::DelayAndPause => vec![(Network, 12.0 * absence)],
        Action::HoldAndPause => vec![(Atomic, 3.0 * absence), (Conflict, absence)],
        Action::Single(_) => Vec::new(),
    }
}

/// A suite is frozen while a fault holds, so only the request that is under way meets the fault.
fn suite_priors(action: Action) -> Vec<(SiteClass, f64)> {
    use FaultKind::{DiskError, DiskFull, Kill, Partition, Pause, Power, Reset, Stop};
    use SiteClass::{Disk, Network};
    match action {
        Action::Single(Kill) => vec![(Network, 10.0), (Disk, 3.0)],
        Action::Single(Power) => vec![(Network, 3.0), (Disk, 3.0)],
        Action::Single(Reset) => vec![(Network, 6.0)],
        Action::Single(Pause | Partition) => vec![(Network, 3.0)],
        Action::Single(Stop) => vec![(Network, 1.5)],
        Action::Single(DiskError | DiskFull) => vec![(Disk, 3.0)],
        _ => Vec::new(),
    }
}

/// Whether the action here would leave just what it leaves at a neighbouring site.
pub fn is_redundant(action: Action, kind: SiteKind) -> bool {
    use CallKind::{Accept, Connect, Fsync, Lock, Receive, Write};
    let SiteKind::Call(call) = kind else { return false };
    match action {
        Action::Single(FaultKind::Kill) => {
            matches!(call, Fsync | Lock | Receive | Connect | Accept)
        }
        Action::Single(FaultKind::Power) => {
            matches!(call, Write | Lock | Receive | Connect | Accept)
        }
        Action::Single(FaultKind::Partition) | Action::HoldAndKill => {
            matches!(call, Receive | Connect | Accept)
        }
        _ => false,
    }
}

impl Arm {
    /// Those that the project's faults allow, each with its weight. The weights of those that aim at
    /// sites only count among themselves.
    pub fn all(project: &Project, has_focus: bool) -> Vec<(Self, f64)> {
        let kinds = project.planner().kinds();
        let others = [
            Action::Jitter,
            Action::HoldAndKill,
            Action::HoldAndPause,
            Action::StopAndCutPower,
            Action::DelayAndPause,
        ];
        let servers = project.targets().iter().filter(|it| it.node_faults && !it.is_spared).count();
        let mut aims = Vec::new();
        for action in kinds.iter().map(|&kind| Action::Single(kind)).chain(others) {
            let weights = action.kinds().into_iter().map(|it| {
                kinds.contains(&it).then(|| {
                    f64::from(project.faults.weight(it)) / f64::from(it.default_weight().max(1))
                })
            });
            let Some(product) = weights.product::<Option<f64>>() else { continue };
            let weight = product.powf(1.0 / action.kinds().len() as f64);
            if project.hides_outages() {
                let aim = |(class, prior)| {
                    (Self::Site(Aim { action, class, is_nested: false }), weight * prior)
                };
                aims.extend(suite_priors(action).into_iter().map(aim));
                continue;
            }
            for (class, prior) in priors(action, servers) {
                let weight = weight * prior;
                let aim = Aim { action, class, is_nested: false };
                let nested_share =
                    if aim.depends_on_site() { RECOVERY_SHARE } else { NESTED_SHARE };
                aims.push((Self::Site(aim), weight));
                aims.push((Self::Site(Aim { is_nested: true, ..aim }), weight * nested_share));
            }
        }
        if project.hides_outages() {
            return [(Self::Calm, 1.0), (Self::Survey, 0.5), (Self::Sequence, 1.0)]
                .into_iter()
                .chain(aims)
                .collect();
        }
        let whole = |usual| (Self::Whole, if has_focus { 36.0 } else { usual });
        if kinds.is_empty() {
            return vec![whole(4.0), (Self::Calm, 6.0)];
        }
        // Some bugs need a long history or a rare setting, which only whole timelines give.
        let mut arms =
            vec![whole(13.0), (Self::Calm, 2.0), (Self::Survey, 1.0), (Self::Sequence, 4.5)];
        arms.extend(kinds.contains(&FaultKind::ThreadPause).then_some((Self::Observe, 1.2)));
        arms.extend(aims);
        arms
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Aim { action, class, is_nested } = match self {
            Self::Whole => return f.write_str("whole timelines"),
            Self::Survey => return f.write_str("new boots with no faults"),
            Self::Calm => return f.write_str("branches with no faults"),
            Self::Sequence => return f.write_str("sequences of faults"),
            Self::Observe => return f.write_str("watching memory"),
            Self::Site(aim) => aim,
        };
        let kinds = match action {
            Action::Jitter => "many short thread-pauses".into(),
            _ => Vec::from_iter(action.kinds().into_iter().map(FaultKind::name)).join(" then "),
        };
        let place = match class {
            SiteClass::Disk => "disk calls",
            SiteClass::Network => "network calls",
            SiteClass::Atomic => "atomic instructions",
            SiteClass::Conflict => "conflicting accesses",
            SiteClass::Boot => "disk calls of the first boot",
        };
        write!(f, "{kinds} at {place}{}", if *is_nested { ", after a fault" } else { "" })
    }
}
