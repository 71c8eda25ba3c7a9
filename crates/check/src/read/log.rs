//! Jepsen's log lines, which end in a process, a type, a function and a value.

use super::{Sink, edn, scan};
use crate::history::without_position;
use crate::{Malformed, Stamp};

const LEVELS: [&str; 5] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"];
const LOGGERS: [&str; 2] = ["jepsen.util", "jepsen.print"];

pub fn entries(text: &str, add: &mut Sink) -> Result<(), Malformed> {
    let mut count = 0;
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for (line, text) in (1..).zip(lines.map(scan::skip_filler)) {
        let refuse = |cause| Malformed { at: Stamp::Line(line), cause };
        if let Some(json) = to_json(text).map_err(refuse)? {
            add(serde_json::from_str(&json).map_err(|it| refuse(without_position(it)))?, line)?;
            count += 1;
        }
    }
    match count {
        0 => Err(Malformed { at: Stamp::Line(1), cause: "this log has no operation".into() }),
        _ => Ok(()),
    }
}

/// `None` for a line about something else.
fn to_json(line: &str) -> Result<Option<String>, String> {
    let message = LOGGERS.iter().find_map(|name| line.split_once(name)).map(|(_, rest)| rest);
    let message = message.unwrap_or(line).trim_start_matches([':', '-', ' ', '\t']);
    let (process, mut rest) = message.split_once(char::is_whitespace).unwrap_or((message, ""));
    let Ok(process) = process.parse::<u64>() else {
        let is_logged = line.split_whitespace().take(4).any(|word| LEVELS.contains(&word));
        return match is_logged || line.is_empty() || process == "nemesis" {
            true => Ok(None),
            false => Err("this is no operation in JSON, in EDN or from Jepsen's log".into()),
        };
    };
    let mut field = || {
        let (json, after) = edn::to_json(rest)?;
        rest = after;
        Ok::<_, String>(json)
    };
    let (kind, f, value) = (field()?, field()?, field()?);
    Ok(Some(format!(r#"{{"process":{process},"type":{kind},"f":{f},"value":{value}}}"#)))
}
