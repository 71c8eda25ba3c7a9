//! The report of a run. `overview`, `finding` and `search` say what it holds, and `templates` how it looks.

mod charts;
mod explanation;
mod finding;
mod lanes;
mod log;
mod overview;
mod search;

use std::path::Path;

use elsewhen_search::Run;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, escape_formatter};
use serde_json::json;

use crate::error::Error;
use crate::searching::results::nearby;
use crate::terminal::{note, printable, warn};
pub use overview::Baseline;

pub const REPORT_FILE: &str = "report.html";
/// Later failures are listed, and have no section of their own.
const SECTIONS_MAX: usize = 20;
/// Any one text from a guest is cut to this length.
const CHARACTERS_MAX: usize = 2_000;

const TEMPLATES: [(&str, &str); 9] = [
    ("explanation.html", include_str!("templates/explanation.html")),
    ("scenarios.xml", include_str!("templates/scenarios.xml")),
    ("report.html", include_str!("templates/report.html")),
    ("finding.html", include_str!("templates/finding.html")),
    ("search.html", include_str!("templates/search.html")),
    ("report.css", include_str!("templates/report.css")),
    ("report.js", include_str!("templates/report.js")),
    ("report.md", include_str!("templates/report.md")),
    ("junit.xml", include_str!("templates/junit.xml")),
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Html,
    Markdown,
    Junit,
}

/// Writes the page in a run's folder. The run's results do not depend on that.
pub fn update_in(folder: &Path, baseline: Option<&Baseline>) {
    let path = folder.join(REPORT_FILE);
    let page = Run::read(folder).and_then(|run| render(&run, baseline, Format::Html, folder));
    match page.and_then(|page| write(&path, &page)) {
        Ok(()) => note(format_args!("The report is {}", nearby(&path).display())),
        Err(cause) => warn(format_args!("there is no report: {cause}")),
    }
}

/// Its commands work from `folder`.
pub fn render(
    run: &Run,
    baseline: Option<&Baseline>,
    format: Format,
    folder: &Path,
) -> Result<String, Error> {
    run.warnings.iter().for_each(warn);
    let failures = overview::distinct_failures(run);
    let mut view = overview::describe(run, &failures, baseline, folder);
    if format == Format::Html {
        let shown = &failures[..failures.len().min(SECTIONS_MAX)];
        view["sections"] =
            shown.iter().map(|it| finding::describe(it.best(), shown.len())).collect();
        view["search"] = json!(run.search.as_ref().map(search::describe));
    }
    let name = match format {
        Format::Html => "report.html",
        Format::Markdown => "report.md",
        Format::Junit => "junit.xml",
    };
    fill(name, &view)
}

pub fn fill(template: &str, view: &serde_json::Value) -> Result<String, Error> {
    let rendered =
        environment().and_then(|it| it.get_template(template)?.render(Value::from(Serde(view))));
    rendered
        .map(|text| text + "\n")
        .map_err(|cause| Error::Internal(format!("cannot make the report: {cause:#}")))
}

pub fn write(path: &Path, text: &str) -> Result<(), Error> {
    // A link, a pipe or a device is written through, and not replaced.
    let written = match path.symlink_metadata() {
        Ok(found) if !found.is_file() => std::fs::write(path, text),
        _ => elsewhen_search::replace(path, text.as_bytes()),
    };
    written.map_err(|cause| Error::Input(format!("{}: {cause}", path.display())))
}

/// Every string is escaped for its format, unless a template marks it as safe.
fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|name| {
        if name.ends_with(".md") { AutoEscape::None } else { AutoEscape::Html }
    });
    environment.set_formatter(|output, state, value| match value.as_str() {
        Some(text) if !value.is_safe() && state.auto_escape() == &AutoEscape::None => {
            Ok(output.write_str(&code_span(&brief(text)))?)
        }
        Some(text) if !value.is_safe() => escape_formatter(output, state, &brief(text).into()),
        _ => escape_formatter(output, state, value),
    });
    TEMPLATES.into_iter().try_for_each(|(name, source)| environment.add_template(name, source))?;
    Ok(environment)
}

fn brief(text: &str) -> String {
    match text.char_indices().nth(CHARACTERS_MAX) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// In Markdown, only a code span keeps links, mentions and HTML from acting.
fn code_span(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) =
        ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// Simulated time, cut to whole milliseconds.
fn moment(ns: u64) -> String {
    format!("{}.{:03}s", ns / 1_000_000_000, ns % 1_000_000_000 / 1_000_000)
}
