//! Jepsen's `history.txt` and `jepsen.log`.
//!
//! Both give an operation as a process, a type, a function, a value and perhaps an error. The
//! error is free text, which may go on over several lines. In `jepsen.log` each entry starts with a
//! level and a logger, and most entries are about something else.

use super::{Sink, edn, scan};
use crate::history::without_position;
use crate::{Malformed, Stamp};

const LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"];
const LOGGERS: [&str; 2] = ["jepsen.util", "jepsen.print"];
const KINDS: [&str; 4] = ["invoke", "ok", "fail", "info"];

pub fn entries(text: &str, add: &mut Sink) -> Result<(), Malformed> {
    let is_log = lines(text).any(|(_, line)| starts_entry(line));
    let logs_operations = lines(text).any(|(_, line)| logged_operation(line).is_some());
    let (mut is_in_entry, mut is_in_error, mut read_until, mut count) = (false, false, 0, 0);
    for (number, (end, line)) in (1..).zip(lines(text)).filter(|(_, it)| !it.1.is_empty()) {
        let refuse = |cause| Malformed { at: Stamp::Line(number), cause };
        is_in_entry = is_in_entry || logs_operations && starts_entry(line);
        // Jepsen's analysis quotes operations in the later lines of a log entry. Those must not
        // count a second time.
        let bare = || Some(line).filter(|line| !is_in_entry && is_operation(line));
        match logged_operation(line).or_else(bare) {
            _ if end <= read_until => {}
            // The nemesis may print anything, and no model reads it.
            Some(operation) if operation.trim_start_matches(':').starts_with("nemesis") => {
                is_in_error = true;
            }
            Some(operation) => {
                let (json, rest) = to_json(&text[end - operation.len()..]).map_err(refuse)?;
                let entry = serde_json::from_str(&json).map_err(without_position);
                add(entry.map_err(refuse)?, number)?;
                let after = first_line(rest);
                is_in_error = !after.trim().is_empty();
                read_until = text.len() - rest.len() + after.len();
                count += 1;
            }
            None if is_log || is_in_error => {}
            None => {
                return Err(refuse(
                    "this is no operation in JSON, in EDN or from Jepsen's log".into(),
                ));
            }
        }
    }
    // With no operation and no logger of Jepsen's, it is most likely the wrong file.
    match count == 0 && is_log && !text.contains("jepsen") {
        true => Err(Malformed { at: Stamp::Line(1), cause: "this log has no operation".into() }),
        false => Ok(()),
    }
}

/// Each line without its indentation or comment, and the offset of its end.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let line = first_line(text.get(start..)?);
        let end = start + line.len();
        start = end + if text[end..].starts_with("\r\n") { 2 } else { 1 };
        Some((end, scan::skip_filler(line)))
    })
}

fn first_line(text: &str) -> &str {
    &text[..text.bytes().position(|byte| byte == b'\n' || byte == b'\r').unwrap_or(text.len())]
}

fn starts_entry(line: &str) -> bool {
    let mut words = line.split_whitespace().take(4).map(|word| word.trim_matches(['[', ']']));
    words.any(|word| LEVELS.contains(&word)) && !is_operation(line)
}

/// The operation in a line of `jepsen.log`: the rest of the line, from the process on.
fn logged_operation(line: &str) -> Option<&str> {
    let (_, message) = LOGGERS.iter().find_map(|name| line.split_once(name))?;
    let message = message.trim_start_matches([':', '-', ' ', '\t']);
    (is_operation(message) && !is_operation(line)).then_some(message)
}

/// A numbered process with any keyword counts, so that a damaged type is refused and not skipped.
fn is_operation(text: &str) -> bool {
    let mut words = text.split_whitespace();
    let (Some(process), Some(kind)) = (words.next(), words.next()) else { return false };
    let is_known = KINDS.contains(&kind.trim_matches([':', '"']));
    match process.parse::<i64>() {
        Ok(_) => is_known || kind.starts_with(':'),
        Err(_) => is_known && (kind.starts_with(':') || process == "nemesis"),
    }
}

/// A field may go on over several lines, but it starts on the line where the last one ended.
fn to_json(mut rest: &str) -> Result<(String, &str), String> {
    let mut field = || {
        let is_there = !first_line(rest).trim().is_empty();
        let (json, after) = edn::to_json(if is_there { rest } else { "" })?;
        rest = after;
        Ok::<_, String>(json)
    };
    let (process, kind, f, value) = (field()?, field()?, field()?, field()?);
    Ok((format!(r#"{{"process":{process},"type":{kind},"f":{f},"value":{value}}}"#), rest))
}
