//! The result of a scenario: for the terminal, for the summary, as JUnit XML and as cucumber JSON.

use std::path::PathBuf;
use std::time::Duration;

use elsewhen_scenarios::{Scenario, Step};
use elsewhen_search::Status;
use serde_json::{Value, json};

use super::Features;
use crate::error::Error;
use crate::report;
use crate::summary::PropertySummary;
use crate::terminal::say;

pub struct Played {
    pub scenario: Scenario,
    /// `None` if it passed.
    pub stopped: Option<Stopped>,
    pub took: Duration,
    pub finding: Option<PathBuf>,
}

pub struct Stopped {
    /// Steps count from 0.
    pub step: usize,
    pub how: Stop,
    /// The cause comes first.
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Failed,
    Skipped,
    /// Nothing failed, but nothing was tested either.
    NotJudged,
}

impl Played {
    pub fn has_failed(&self) -> bool {
        self.status() == "failed"
    }

    pub fn status(&self) -> &'static str {
        match self.stopped.as_ref().map(|it| it.how) {
            None => "passed",
            Some(Stop::Failed) => "failed",
            Some(Stop::Skipped) => "skipped",
            // Cucumber's word for a step that has no result yet.
            Some(Stop::NotJudged) => "pending",
        }
    }

    fn step_status(&self, index: usize) -> &'static str {
        match &self.stopped {
            Some(stopped) if index == stopped.step => self.status(),
            Some(stopped) if index > stopped.step => "skipped",
            _ => "passed",
        }
    }

    pub fn print(&self) {
        let Scenario { name, file, line, steps, .. } = &self.scenario;
        say(format_args!("{name} ({file}:{line})"));
        for (index, Step { keyword, text, .. }) in steps.iter().enumerate() {
            say(format_args!(
                "  {:8} {keyword} {text}",
                self.step_status(index).replace("failed", "FAILED")
            ));
            let lines = self.stopped.iter().filter(|it| it.step == index).flat_map(|it| &it.lines);
            lines.for_each(|line| say(format_args!("{:13}{line}", "")));
        }
        say("");
    }

    pub fn summary(&self) -> Option<PropertySummary> {
        let status = self.stopped.as_ref().map_or(Status::Passed, |it| {
            if it.how == Stop::Failed { Status::Failed } else { Status::Unknown }
        });
        PropertySummary::new(&self.scenario.name, status, self.finding.clone())
    }

    fn cucumber(&self) -> Value {
        let Scenario { feature, name, line, tags, steps, .. } = &self.scenario;
        let steps = steps.iter().enumerate().map(|(index, Step { keyword, text, line, .. })| {
            // Only the whole scenario is timed.
            let duration = if index == 0 { self.took.as_nanos() as u64 } else { 0 };
            let mut result = json!({"status": self.step_status(index), "duration": duration});
            if let Some(stopped) = self.stopped.as_ref().filter(|it| it.step == index) {
                result["error_message"] = stopped.lines.join("\n").into();
            }
            json!({"keyword": format!("{keyword} "), "name": text, "line": line, "result": result})
        });
        let tags = tags.iter().map(|tag| json!({"name": format!("@{tag}")}));
        json!({
            "id": format!("{};{}", id(feature), id(name)),
            "keyword": "Scenario",
            "type": "scenario",
            "name": name,
            "line": line,
            "tags": tags.collect::<Value>(),
            "steps": steps.collect::<Value>(),
        })
    }
}

fn id(name: &str) -> String {
    name.to_lowercase().replace(' ', "-")
}

impl Features {
    pub fn write_results(&self, all: &[Played]) -> Result<(), Error> {
        if let Some(path) = &self.junit {
            let cases = all.iter().map(|it| {
                let Scenario { feature, name, file, .. } = &it.scenario;
                let lines = it.stopped.as_ref().map(|stopped| &stopped.lines);
                json!({"feature": feature, "name": name, "file": file, "status": it.status(), "seconds": it.took.as_secs_f64(), "lines": lines})
            });
            report::write(
                path,
                &report::fill("scenarios.xml", &json!({"cases": cases.collect::<Value>()}))?,
            )?;
        }
        if let Some(path) = &self.json {
            let features = all.chunk_by(|a, b| a.scenario.file == b.scenario.file).map(|played| {
                let Scenario { file, feature, .. } = &played[0].scenario;
                let elements: Value = played.iter().map(Played::cucumber).collect();
                json!({"uri": file, "id": id(feature), "keyword": "Feature", "name": feature, "elements": elements})
            });
            report::write(path, &format!("{:#}\n", features.collect::<Value>()))?;
        }
        Ok(())
    }
}
