//! Describes system calls much as strace does. An argument shows the bytes that crossed at its address.

use syscalls::Errno;

use crate::base::id::{NodeId, Pid};
use crate::base::ledger::COPY_BYTES_MAX;
use crate::base::stop::*;
use crate::process::arguments;
use crate::process::call::{Call, name_of};

/// One byte more tells whether there are others.
const BYTES_SHOWN_MAX: usize = COPY_BYTES_MAX - 1;

/// It is given the time, the node and a line of text.
pub type Tracer = Box<dyn FnMut(u64, NodeId, String)>;

type Copies = [(u64, Vec<u8>)];

fn argument(copies: &Copies, value: u64) -> String {
    let copy = copies.iter().rfind(|copy| copy.0 == value);
    copy.and_then(|copy| text(&copy.1)).unwrap_or_else(|| number(value))
}

/// Structures, which are mostly zeros, are left as their addresses.
fn text(bytes: &[u8]) -> Option<String> {
    let more = if bytes.len() > BYTES_SHOWN_MAX { "..." } else { "" };
    let is_data = 2 * bytes.iter().filter(|&&byte| byte == 0).count() < bytes.len().max(1);
    is_data
        .then(|| format!("\"{}\"{more}", bytes[..bytes.len().min(BYTES_SHOWN_MAX)].escape_ascii()))
}

fn number(value: u64) -> String {
    match value {
        ..0x10_0000 => value.to_string(),
        _ if (-4096..0).contains(&(value as i32)) && matches!(value >> 32, 0 | 0xffff_ffff) => {
            (value as i32).to_string()
        }
        _ => format!("{value:#x}"),
    }
}

pub fn describe(tid: Pid, call: &Call, copies: &Copies, outcome: &Outcome) -> String {
    let (name, args) = (name_of(call.number), call.args);
    let count = arguments::count(call.number, &args);
    let mut shown: Vec<_> = args[..count].iter().map(|&it| argument(copies, it)).collect();
    // The buffers of a vector or a message lie behind further pointers.
    if count > 1 && (name.ends_with('v') && name != "msgrcv" || name.ends_with("msg")) {
        let buffers = copies.iter().filter(|copy| !args.contains(&copy.0));
        shown[1] = format!(
            "[{}]",
            buffers.filter_map(|copy| text(&copy.1)).collect::<Vec<_>>().join(", ")
        );
    }
    let errno = |errno| Errno::new(errno).name().unwrap_or_default();
    let result = match outcome {
        Ok(value) => number(*value),
        Err(Stop::Fail(code)) => format!("-1 {}", errno(*code)),
        Err(Stop::Unsupported(_, code)) => format!("-1 {} (unsupported)", errno(*code)),
        Err(Stop::Wait(_)) => "? (waits)".into(),
        Err(_) => "?".into(),
    };
    format!("[{tid}] {name}({}) = {result}", shown.join(", "))
}
