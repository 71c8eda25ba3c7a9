//! Ends a timeline that has met a limit of ours, and keeps the guests from being blamed for it.

use elsewhen_linux::{NodeId, Refusal, RefusalKind};

use super::Simulation;
use crate::DoubtKind;
use crate::properties::built_in;
use crate::properties::identity::Identity;

const HOUR_NS: u64 = 3_600_000_000_000;
const BYTES_PER_HOUR_MAX: u64 = 1_000_000_000;
const LINES_PER_HOUR_MAX: u64 = 5_000_000;
const PROPERTIES_MAX: usize = 100_000;

/// Programs try many calls that they can do without. So a refusal explains a failure only if that
/// names its error within this time, or follows at once.
const NAMED_NS: u64 = 10_000_000_000;
/// An interpreter takes about this long to exit.
const EXIT_NS: u64 = 20_000_000;
/// The same, if a runtime's report gives some other reason.
const TRACE_NS: u64 = 1_000_000;

/// Of logs, reports and histories together.
#[derive(Default)]
pub struct Output {
    bytes: u64,
    lines: u64,
    /// The properties that are no guest's.
    pub own_properties: usize,
}

impl Simulation<'_> {
    /// Says whether these bytes may still be taken in.
    pub(super) fn count_output(&mut self, bytes: &[u8]) -> bool {
        let hours = 1 + self.kernel.now_ns() / HOUR_NS;
        self.output.bytes += bytes.len() as u64;
        self.output.lines += bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        let properties = self.properties.observations.len() - self.output.own_properties;
        let counts = [
            (self.output.bytes, hours * BYTES_PER_HOUR_MAX, "bytes of output"),
            (self.output.lines, hours * LINES_PER_HOUR_MAX, "lines of output"),
            (properties as u64, PROPERTIES_MAX as u64, "properties"),
        ];
        if let Some((_, limit, what)) = counts.iter().find(|(count, limit, _)| count > limit) {
            self.meet_limit(&format!("the services have made over {limit} {what}"));
        }
        !self.is_cut_short
    }

    pub(super) fn meet_limit(&mut self, what: &str) {
        let text =
            format!("a limit of Elsewhen's was met, which says nothing of the program: {what}");
        if !std::mem::replace(&mut self.is_cut_short, true) {
            self.note(text.clone());
        }
        self.doubt(DoubtKind::Limit, text);
    }

    pub(super) fn stop_spinning(&mut self, node: NodeId, description: String, is_stuck: bool) {
        if is_stuck {
            self.fail(node, built_in::RUNAWAY, description, Identity::new("loop"));
            self.is_cut_short = true;
        } else {
            self.meet_limit(&format!("on {}, {description}", self.name_of(node)));
        }
    }

    /// Ends the timeline if a refusal explains this failure, and says whether one does. `has_trace`
    /// is given if the failure is the end of a process.
    pub(super) fn blames_refusal(
        &mut self,
        node: NodeId,
        description: &str,
        has_trace: Option<bool>,
    ) -> bool {
        let explains = |refusal: &&Refusal| {
            let age_ns = self.kernel.now_ns().saturating_sub(refusal.time_ns);
            let is_named = |words: &[&str]| {
                let mut said =
                    self.containers[node.0].transcript.since(refusal.time_ns).chain([description]);
                said.any(|text| {
                    words.iter().any(|word| text.to_lowercase().contains(&word.to_lowercase()))
                })
            };
            let is_at_once =
                has_trace.is_some_and(|it| age_ns <= if it { TRACE_NS } else { EXIT_NS });
            match &refusal.kind {
                RefusalKind::Resource => true,
                _ if refusal.node != node || age_ns > NAMED_NS => false,
                RefusalKind::Addresses => true,
                RefusalKind::File(path) => is_named(&[path]),
                RefusalKind::Instruction => {
                    is_at_once || is_named(&["SIGILL", "illegal instruction"])
                }
                RefusalKind::Call(errno) => is_at_once || is_named(words_for(*errno)),
            }
        };
        let Some(refusal) = self.kernel.refusals().iter().rev().find(explains) else {
            return false;
        };
        let what = format!(
            "{} failed after {} was refused {}",
            self.name_of(node),
            self.name_of(refusal.node),
            refusal.what
        );
        self.meet_limit(&what);
        true
    }
}

/// How glibc, musl, Go and Node word an error.
fn words_for(errno: i32) -> &'static [&'static str] {
    match errno {
        libc::ENOSYS => &["ENOSYS", "not implemented"],
        libc::EINVAL => &["EINVAL", "invalid argument"],
        libc::ENOTTY => &["ENOTTY", "inappropriate ioctl", "not a tty"],
        libc::EPERM => &["EPERM", "not permitted"],
        libc::ENOMEM => &["ENOMEM", "cannot allocate memory", "out of memory"],
        libc::ENOEXEC => &["ENOEXEC", "exec format error"],
        libc::ENOPROTOOPT => &["ENOPROTOOPT", "protocol not available"],
        _ => &["ENOTSUP", "EOPNOTSUPP", "NOSUPPORT", "not supported"],
    }
}
