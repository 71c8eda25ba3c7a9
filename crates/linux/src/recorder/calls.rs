//! Records the calls on files and connections, and how long each message took.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;

use elsewhen_faults::CallKind;
use elsewhen_net::HostId;
use syscalls::Sysno;

use super::{Stacks, actor};
use crate::api::record::{RecordedCall, Verb};
use crate::base::stop::Outcome;
use crate::sites::{SiteCall, Sites, path_at};
use crate::task::Task;

/// The latest are kept.
const CALLS_MAX: usize = 200_000;

pub struct Calls {
    hosts: Vec<HostId>,
    list: VecDeque<RecordedCall>,
    /// From one end to the other, the time and the size of each send that has yet to be read.
    unread: BTreeMap<[SocketAddr; 2], VecDeque<(u64, u64)>>,
}

impl Calls {
    pub fn new(hosts: Vec<HostId>) -> Self {
        Self { hosts, list: VecDeque::new(), unread: BTreeMap::new() }
    }

    pub fn take(&mut self) -> Vec<RecordedCall> {
        std::mem::take(&mut self.list).into()
    }

    /// Comes after an attempt at a call.
    #[cold]
    pub fn add(
        &mut self,
        task: &Task,
        site: Option<&SiteCall>,
        outcome: &Outcome,
        stacks: &mut Stacks,
        sites: &mut Sites,
    ) {
        match (site, outcome) {
            (Some(site), &Ok(bytes)) => {
                if let Some((verb, object)) = other_call(task).filter(|_| keeps_contents(task)) {
                    let call = self.describe(task, verb, None, stacks);
                    self.push(RecordedCall { object, ..call });
                }
                let sent_ns = site
                    .ends(task)
                    .and_then(|ends| self.transfer(site.kind, ends, bytes, task.now_ns()));
                let call = self.describe(task, Verb::Call(site.kind), Some(site), stacks);
                let site = Some(sites.site_of(task, site));
                self.push(RecordedCall { bytes, sent_ns, site, ..call });
            }
            (Some(_), _) => {}
            (None, _) => {
                if let Some((verb, object)) = other_call(task).filter(|_| !task.call.resumed) {
                    let call = self.describe(task, verb, None, stacks);
                    self.push(RecordedCall { object, ..call });
                }
            }
        }
    }

    pub fn describe(
        &self,
        task: &Task,
        verb: Verb,
        site: Option<&SiteCall>,
        stacks: &mut Stacks,
    ) -> RecordedCall {
        RecordedCall {
            time_ns: task.now_ns(),
            actor: actor(task.node, task.tid),
            verb,
            object: site.map(SiteCall::exact_name).unwrap_or_default(),
            peer: site
                .and_then(SiteCall::peer)
                .and_then(|peer| self.hosts.iter().position(|&it| it == peer)),
            bytes: 0,
            sent_ns: None,
            site: None,
            stack: stacks.of_thread(task.thread()),
        }
    }

    pub fn push(&mut self, call: RecordedCall) {
        if self.list.len() == CALLS_MAX {
            self.list.pop_front();
        }
        self.list.push_back(call);
    }

    /// For a receive, says when its first byte was sent.
    fn transfer(
        &mut self,
        kind: CallKind,
        [own, peer]: [SocketAddr; 2],
        mut bytes: u64,
        now_ns: u64,
    ) -> Option<u64> {
        if kind == CallKind::Send {
            self.unread.entry([own, peer]).or_default().push_back((now_ns, bytes));
        }
        let sends =
            self.unread.get_mut(&[peer, own]).filter(|_| kind == CallKind::Receive && bytes > 0)?;
        let &(sent_ns, _) = sends.front()?;
        while let Some((_, left)) = sends.front_mut().filter(|_| bytes > 0) {
            let taken = bytes.min(*left);
            (bytes, *left) = (bytes - taken, *left - taken);
            if *left == 0 {
                sends.pop_front();
            }
        }
        Some(sent_ns)
    }
}

fn other_call(task: &Task) -> Option<(Verb, String)> {
    use Sysno::*;
    let [first, second, ..] = task.call.args;
    let look_up =
        |address| Some((Verb::LookUp, String::from_utf8_lossy(&path_at(task, address)).into()));
    match Sysno::new(task.call.number as usize)? {
        open | stat | lstat | access => look_up(first),
        openat | newfstatat | statx | faccessat | faccessat2 => look_up(second),
        getrandom => Some((Verb::DrawRandom, String::new())),
        read if task.file(first).is_ok_and(|it| it.path.ends_with(b"random")) => {
            Some((Verb::DrawRandom, String::new()))
        }
        _ => None,
    }
}

/// Whether the call opens a file to read it, though it would create one that is missing.
fn keeps_contents(task: &Task) -> bool {
    let flags = match Sysno::new(task.call.number as usize) {
        Some(Sysno::open) => task.call.args[1] as i32,
        Some(Sysno::openat) => task.call.args[2] as i32,
        _ => return false,
    };
    flags & libc::O_TRUNC == 0 && flags & libc::O_ACCMODE != libc::O_WRONLY
}
