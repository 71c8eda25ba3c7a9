//! Why a finding failed, as every format of the report has it.

use elsewhen_search::{Hang, Kept, LostFile, Step, ThreadGroup, Twin};
use elsewhen_world::{Frame, LogLine};
use serde_json::{Value, json};

use super::moment;
use crate::explanations::{loss, twin_words};
use crate::terminal::time;

const LOST_FILES_MAX: usize = 50;

pub fn describe(Kept { finding, explanation, .. }: &Kept) -> Value {
    let explanation = explanation.as_ref();
    let lost_files = explanation
        .map_or_else(|| LostFile::all_of(&finding.lost_writes), |it| it.lost_files.clone());
    json!({
        "is_made": explanation.is_some(),
        "story": explanation.iter().flat_map(|it| &it.story).map(step).collect::<Value>(),
        "lost_files": lost_files.iter().take(LOST_FILES_MAX).map(lost_file).collect::<Value>(),
        "twin": explanation.and_then(|it| it.twin.as_ref()).map(twin),
        "hang": explanation.and_then(|it| it.hang.as_ref()).map(hang),
    })
}

fn stack(frames: &[Frame]) -> Value {
    frames.iter().map(ToString::to_string).collect()
}

fn step(step: &Step) -> Value {
    json!({"time": moment(step.time_ns), "ns": step.time_ns, "text": step.text, "stack": stack(&step.stack)})
}

fn lost_file(file: &LostFile) -> Value {
    let first = &file.first;
    json!({"time": time(first.time_ns), "ns": first.time_ns, "node": first.node, "path": first.path, "what": loss(file)})
}

fn twin(twin: &Twin) -> Value {
    let line = |it: &LogLine| json!({"time": time(it.time_ns), "ns": it.time_ns, "node": it.node, "text": it.text});
    let [failing, passing] =
        [&twin.only_failing, &twin.only_passing].map(|it| it.iter().map(line).collect::<Value>());
    json!({"text": twin_words(twin), "failing": failing, "passing": passing})
}

fn hang(Hang { time_ns, threads, dump }: &Hang) -> Value {
    let group = |it: &ThreadGroup| json!({"node": it.node, "who": it.names.join(", "), "state": it.state, "stack": stack(&it.stack)});
    json!({"time": moment(*time_ns), "threads": threads.iter().map(group).collect::<Value>(), "dump": dump})
}
