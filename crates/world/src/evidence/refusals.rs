//! Finds out whether something that the simulator refused explains a guest's failure.

use elsewhen_linux::{NodeId, Refusal, RefusalKind};

use crate::transcript::Transcript;

/// Programs try many calls that they can do without. So a refusal explains a failure only if that
/// names its error within this time, or follows at once.
const NAMED_NS: u64 = 10_000_000_000;
/// An interpreter takes about this long to exit.
const EXIT_NS: u64 = 20_000_000;
/// A failure must follow this closely if a runtime's report gives some other reason.
const TRACE_NS: u64 = 1_000_000;

pub struct Failure<'a> {
    pub node: NodeId,
    pub time_ns: u64,
    pub description: &'a str,
    pub transcript: &'a Transcript,
    /// This is `None` unless the failure is the end of a process.
    pub has_trace: Option<bool>,
}

impl Failure<'_> {
    pub fn follows_from(&self, refusal: &Refusal) -> bool {
        let age_ns = self.time_ns.saturating_sub(refusal.time_ns);
        let is_named = |words: &[&str]| {
            let mut said = self.transcript.since(refusal.time_ns).chain([self.description]);
            said.any(|text| {
                words.iter().any(|word| text.to_lowercase().contains(&word.to_lowercase()))
            })
        };
        let is_at_once =
            self.has_trace.is_some_and(|it| age_ns <= if it { TRACE_NS } else { EXIT_NS });
        match &refusal.kind {
            RefusalKind::Resource => true,
            _ if refusal.node != self.node || age_ns > NAMED_NS => false,
            RefusalKind::File(path) => is_named(&[path]),
            RefusalKind::Instruction => is_at_once || is_named(&["SIGILL", "illegal instruction"]),
            RefusalKind::Call(errno) => is_at_once || is_named(words_for(*errno)),
        }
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
