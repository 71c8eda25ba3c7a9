//! How an explanation is shown on the terminal, and made for the findings of a search.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use elsewhen_search::{
    Experiments, Explained, Explanation, Failure, Finding, Hang, LostFile, Resources, Stage, Twin,
};
use elsewhen_world::{Frame, LogLine, Options};

use crate::commands::shrink::size;
use crate::error::Error;
use crate::searching::Ticker;
use crate::searching::results::nearby;
use crate::terminal::{command, count, note, say, time, warn};
use crate::verdicts;

const FRAMES_SHOWN: usize = 8;
const THREAD_GROUPS_SHOWN: usize = 12;
const LOST_FILES_SHOWN: usize = 10;
const LINE_CHARACTERS_MAX: usize = 240;

/// For the path of each finding of a search: the path of the smallest form of it, and why that fails.
pub type Stories = BTreeMap<PathBuf, (PathBuf, Explanation)>;

pub fn explain(experiments: &mut Experiments) -> Result<Explained, Error> {
    let mut ticker = Ticker::new();
    let explained = elsewhen_search::explain(experiments, &mut |stage| match stage {
        Stage::Shrinking(best) => ticker.show(|| format!("down to {}", size(best))),
        Stage::Measuring(work) => ticker.show(|| count(work.timelines, "rerun")),
    });
    ticker.clear();
    explained
}

/// Each gets an equal part of the time that is left. Trouble with one costs only its explanation.
pub fn explain_all(
    failures: &[&Failure],
    time: Duration,
    options: &Options,
    resources: Resources,
    interrupt: &Arc<AtomicBool>,
) -> Stories {
    let (deadline, mut stories) = (Instant::now() + time, Stories::new());
    for (index, Failure { finding: path, property, .. }) in failures.iter().enumerate() {
        let left = deadline.saturating_duration_since(Instant::now());
        if left.is_zero() || interrupt.load(Relaxed) {
            note(format_args!("There was no time for: {}", command(&[&"explain", &nearby(path)])));
            continue;
        }
        note(format_args!(
            "Explaining the failure of \"{property}\". Give --no-explain to skip this."
        ));
        let share = left / (failures.len() - index) as u32;
        let explain = |mut it| explain(&mut it).map(|explained| (it.path, explained.explanation));
        match Experiments::open(path, options.clone(), resources, share, interrupt.clone())
            .and_then(explain)
        {
            Ok(story) => _ = stories.insert(path.clone(), story),
            Err(cause) => {
                warn(format_args!("{} has no explanation: {cause}", nearby(path).display()))
            }
        }
    }
    stories
}

pub fn print(finding: &Finding, Explanation { story, twin, lost_files, hang, .. }: &Explanation) {
    say(format_args!(
        "\"{}\" failed {}",
        finding.property.name,
        verdicts::describe(&finding.property.sighting)
    ));
    say("");
    say(if story.is_empty() {
        "It needs no fault and no luck: it failed in most reruns."
    } else {
        "What led to it:"
    });
    for step in story {
        say(format_args!("{:>11}  {}", time(step.time_ns), step.text));
        print_stack(&step.stack);
    }
    if !finding.stack.is_empty() {
        say(format_args!("{:>11}  It crashed here:", time(finding.property.sighting.time_ns.0)));
        print_stack(&finding.stack);
    }
    print_lost_files(lost_files);
    twin.iter().for_each(print_twin);
    hang.iter().for_each(print_hang);
}

fn print_stack(frames: &[Frame]) {
    frames.iter().take(FRAMES_SHOWN).for_each(|frame| say(format_args!("{:15}{frame}", "")));
}

pub fn print_lost_files(files: &[LostFile]) {
    if files.is_empty() {
        return;
    }
    say("");
    say("Written before the failure, and lost to a fault:");
    for file in files.iter().take(LOST_FILES_SHOWN) {
        let first = &file.first;
        say(format_args!(
            "{:>11} {} {}: {}",
            time(first.time_ns),
            first.node,
            first.path,
            loss(file)
        ));
    }
    if files.len() > LOST_FILES_SHOWN {
        say(format_args!("(and {})", count((files.len() - LOST_FILES_SHOWN) as u64, "more file")));
    }
}

/// All that is known of a file's loss, after its name.
pub fn loss(LostFile { first, more, writer, is_read_in_recovery, .. }: &LostFile) -> String {
    let mut text = first.what.clone();
    text.extend((*more > 0).then(|| format!(", and at least {more} more")));
    text.extend(writer.iter().map(|writer| format!(". That was {writer}")));
    text.extend(is_read_in_recovery.then_some(". Recovery then looked at this file"));
    text
}

/// Says which timeline the twin is.
pub fn twin_words(twin: &Twin) -> String {
    let how = if twin.lacks_fault { "lacks the last fault" } else { "has other luck" };
    format!("A timeline that is the same until {} and then {how} passes.", time(twin.from_ns))
}

fn print_twin(twin: &Twin) {
    say("");
    say(twin_words(twin));
    for (whose, lines) in
        [("the failing one", &twin.only_failing), ("the passing one", &twin.only_passing)]
    {
        if !lines.is_empty() {
            say(format_args!("Only in {whose}:"));
        }
        for LogLine { time_ns, node, text } in lines {
            let node = node.as_deref().unwrap_or("*");
            say(format_args!("{:>11} {node} | {text:.LINE_CHARACTERS_MAX$}", time(*time_ns)));
        }
    }
}

fn print_hang(Hang { time_ns, threads, dump }: &Hang) {
    say("");
    say(format_args!("Where the threads stood at {}:", time(*time_ns)));
    for group in threads.iter().take(THREAD_GROUPS_SHOWN) {
        say(format_args!("  On {}, {} {}", group.node, group.names.join(", "), group.state));
        print_stack(&group.stack);
    }
    if let Some(rest @ [_, ..]) = threads.get(THREAD_GROUPS_SHOWN..) {
        say(format_args!("The report has {}.", count(rest.len() as u64, "more stack")));
    }
    if !dump.is_empty() {
        say("The report has the stacks that the runtime itself printed.");
    }
}

pub fn replay_command(path: &Path) -> String {
    command(&[&"replay", &nearby(&path.canonicalize().unwrap_or(path.into()))])
}
