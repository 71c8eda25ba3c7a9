//! The phrases of an explanation.

use elsewhen_faults::{CallKind, Unit};
use elsewhen_world::{Actor, Frame, RecordedCall, Verb, is_plumbing};

use crate::Finding;

const CALLERS_NAMED: usize = 2;
const FRAMES_KEPT: usize = 16;

pub fn length(ns: u64) -> String {
    let unit = 10_u64.pow(ns.max(1).ilog10().saturating_sub(2));
    Unit::Nanoseconds.show(ns / unit * unit)
}

pub fn node(finding: &Finding, index: usize) -> &str {
    &finding.project.services[index].name
}

pub fn who(Actor { pid, tid, name, .. }: &Actor) -> String {
    if pid == tid { format!("process {pid} ({name})") } else { format!("thread {tid} ({name})") }
}

pub fn is_own(frame: &Frame) -> bool {
    frame.function.as_deref().is_some_and(|it| !is_plumbing(it))
}

/// The program's own calls, from the innermost. In a system call, the first frame is only its wrapper.
pub fn own_frames(mut frames: Vec<Frame>, is_in_call: bool) -> Vec<Frame> {
    let first = frames.iter().skip(is_in_call.into()).position(is_own);
    frames.drain(..first.map_or(frames.len(), |index| index + usize::from(is_in_call)));
    frames.truncate(FRAMES_KEPT);
    frames
}

/// Without its package's path, and with its line if that is known.
pub fn function(frame: &Frame) -> Option<String> {
    let name = frame.function.as_deref()?;
    let name = name.rsplit_once('/').filter(|_| !name.contains('[')).map_or(name, |it| it.1);
    Some(match frame.source.as_deref().and_then(|it| it.rsplit('/').next()) {
        Some(line) => format!("`{name}` ({line})"),
        None => format!("`{name}`"),
    })
}

/// Such as " in `f` (a.c:3), called from `g`". It is empty if there are no symbols.
pub fn place(frames: &[Frame]) -> String {
    let names = frames.iter().filter(|it| is_own(it)).filter_map(function).take(1 + CALLERS_NAMED);
    let links = [" in ", ", called from "].into_iter().chain(std::iter::repeat(", from "));
    links.zip(names).flat_map(|(link, name)| [link.into(), name]).collect()
}

/// Such as "a rename to /data/state".
pub fn call(finding: &Finding, call: &RecordedCall) -> String {
    let kind = match call.verb {
        Verb::Call(kind) => Some(kind),
        Verb::Trigger(event) => event.call(),
        Verb::LookUp | Verb::DrawRandom => None,
    };
    let peer = call
        .peer
        .map_or(call.object.clone(), |peer| format!("{} ({})", node(finding, peer), call.object));
    let of = |link: &str, object: &str| {
        if object.is_empty() { String::new() } else { format!(" {link} {object}") }
    };
    match kind {
        Some(CallKind::Write) => format!("a write{}", of("to", &call.object)),
        Some(CallKind::Fsync) => format!("an fsync{}", of("of", &call.object)),
        Some(CallKind::Truncate) => format!("a change of size{}", of("of", &call.object)),
        Some(CallKind::Create) => format!("the creation{}", of("of", &call.object)),
        Some(CallKind::Rename) => format!("a rename{}", of("to", &call.object)),
        Some(CallKind::Unlink) => format!("the removal{}", of("of", &call.object)),
        Some(CallKind::Lock) => format!("a change of lock{}", of("on", &call.object)),
        Some(CallKind::Send) => format!("a send to {peer}"),
        Some(CallKind::Receive) => format!("a receive from {peer}"),
        Some(CallKind::Connect) => "a connect".into(),
        Some(CallKind::Accept) => format!("an accept on {}", call.object),
        None => format!("a look at {}", call.object),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_names_the_programs_own_functions() {
        let frame = |name: &str| Frame { function: Some(name.into()), ..Frame::default() };
        let inner = Frame {
            source: Some("/src/wal/wal.go:7".into()),
            ..frame("example.org/wal.(*WAL).Save")
        };
        let frames =
            vec![frame("write"), frame("os.(*File).Write"), inner, Frame::default(), frame("main")];
        assert_eq!(
            place(&own_frames(frames, true)),
            " in `wal.(*WAL).Save` (wal.go:7), called from `main`"
        );
        assert_eq!(place(&own_frames(vec![frame("write"), Frame::default()], true)), "");
    }
}
