//! Reads the stacks that Go prints on SIGQUIT. Its threads only show the scheduler.

use elsewhen_world::Frame;

use super::wording::own_frames;

pub struct Goroutine {
    pub name: String,
    pub state: String,
    pub stack: Vec<Frame>,
}

/// Those that are in the program's own code.
pub fn read<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<Goroutine> {
    let lines = Vec::from_iter(lines);
    lines.split(|line| line.is_empty()).filter_map(goroutine).collect()
}

fn goroutine(lines: &[&str]) -> Option<Goroutine> {
    let (heading, calls) = lines.split_first()?;
    let (number, rest) = heading.strip_prefix("goroutine ")?.split_once(' ')?;
    let reason = rest.strip_suffix("]:")?.split_once('[')?.1.split(',').next()?;
    let frame = |[call, place]: &[&str; 2]| {
        Some(Frame {
            function: Some(call.strip_suffix(')')?.rsplit_once('(')?.0.into()),
            source: place.split_whitespace().next().map(String::from),
            ..Frame::default()
        })
    };
    let stack = own_frames(calls.as_chunks().0.iter().map_while(frame).collect(), false);
    let state = match reason {
        "running" | "runnable" => "can run".into(),
        _ => format!("waits in {reason}"),
    };
    (!stack.is_empty()).then(|| Goroutine { name: format!("goroutine {number}"), state, stack })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_programs_own_goroutines_and_frames_are_kept() {
        let dump = "SIGQUIT: quit\n\n\
            goroutine 2 [force gc (idle)]:\nruntime.gopark(0x0?)\n\truntime/proc.go:462 +0xce\n\n\
            goroutine 7 gp=0x1e0 m=nil [chan receive, 2 minutes]:\n\
            runtime.chanrecv1(0xe70?, {0x1, 0x2})\n\truntime/chan.go:509 +0x12 fp=0x58\n\
            main.(*Store).wait(...)\n\t/src/store.go:21\n\
            created by main.main in goroutine 1\n\t/src/main.go:9 +0x1a\n";
        let [Goroutine { name, state, stack }] = &read(dump.lines())[..] else { panic!() };
        assert_eq!([name, state], ["goroutine 7", "waits in chan receive"]);
        let frames = Vec::from_iter(stack.iter().map(Frame::to_string));
        assert_eq!(frames, ["main.(*Store).wait at /src/store.go:21"]);
    }
}
