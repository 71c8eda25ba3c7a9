//! The Test Anything Protocol, which Node's runner, Perl's and Bats print.

use crate::{Event, before, indent, nested};

/// The message of a test that has failed only because its subtests have.
pub const OF_SUBTESTS: &str = "a subtest failed";

pub fn event(line: &str) -> Option<Event<'_>> {
    if line.starts_with("TAP version ") {
        return Some(Event::Begin);
    } else if let Some(count) = before(line, " #").strip_prefix("1..") {
        // The plan also counts the tests that are skipped, so it only shows that this is TAP.
        return count.parse::<u64>().ok().map(|_| Event::Total(0));
    }
    let text = line.trim_start();
    let (has_passed, rest) = match text.strip_prefix("not ok ") {
        Some(rest) => (false, rest),
        None => (true, text.strip_prefix("ok ")?),
    };
    // Programs print "ok" for their own reasons, but hardly with a number and a name.
    let (number, name) = rest.split_once(' ')?;
    number.parse::<u64>().ok()?;
    let (name, directive) = name.split_once("# ").unwrap_or((name, ""));
    let is_set_aside = ["SKIP", "TODO"].iter().any(|it| directive.to_uppercase().starts_with(it));
    let name = name.trim_start_matches("- ").trim();
    (!is_set_aside).then_some(if has_passed {
        Event::Passed(name)
    } else {
        Event::Failed(name, "")
    })
}

/// The `error` or `message` in its block of YAML, or else the comments that follow it.
pub fn message(lines: &[&str], index: usize, _: &str) -> Vec<String> {
    let block = Vec::from_iter(nested(lines, index));
    if block.iter().any(|line| line.contains("'subtestsFailed'")) {
        return vec![OF_SUBTESTS.into()];
    }
    let value = |line: &&str| {
        let text = line.trim_start();
        text.strip_prefix("error: ").or(text.strip_prefix("message: ")).map(String::from)
    };
    match block.iter().enumerate().find_map(|(index, line)| Some((index, value(line)?))) {
        Some((index, value)) if value.starts_with(['|', '>']) => {
            nested(&block, index).map(String::from).collect()
        }
        Some((_, value)) => {
            let unquoted =
                ['\'', '"'].iter().find_map(|&it| value.strip_prefix(it)?.strip_suffix(it));
            vec![unquoted.unwrap_or(&value).into()]
        }
        None => {
            let comments = lines[index + 1..].iter().map_while(|line| {
                line[indent(line)..].strip_prefix('#').filter(|it| !it.starts_with(" Subtest"))
            });
            comments.map(String::from).collect()
        }
    }
}
