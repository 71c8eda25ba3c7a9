//! Gherkin for any vocabulary. [`read`] flattens a feature into plain scenarios, with outlines and
//! backgrounds written out. A [`Vocabulary`] gives each of their steps its meaning.
//!
//! Every error is a whole message that starts with its file and line.

mod strays;
mod tags;
mod vocabulary;

use std::sync::LazyLock;

use gherkin::{Background, Feature, GherkinEnv, StepType};
use regex::Regex;
pub use tags::Filter;
pub use vocabulary::{Arguments, Vocabulary};

pub const FILE_BYTES_MAX: usize = 1 << 20;
const STEPS_MAX: usize = 100_000;
const STEP_BYTES_MAX: usize = 16 << 10;

/// Matches a tab or a no-break space after a step's keyword, where the parser accepts only a plain
/// space.
static AFTER_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^([ \t]*(?:Given|When|Then|And|But|\*))[\t\u{a0}]").expect("it is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub file: String,
    pub feature: String,
    /// For a row of an outline, the name has its placeholders filled in. If it has none, the row's
    /// values are appended.
    pub name: String,
    pub line: usize,
    /// The tags have no `@`, and include those that the scenario inherits.
    pub tags: Vec<String>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub keyword: String,
    /// A step's doc string is appended to this text in quotes, as its last argument.
    pub text: String,
    pub line: usize,
    /// The step is a `Then`, or continues one.
    pub is_outcome: bool,
}

impl Scenario {
    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|it| it == tag)
    }

    pub fn error(&self, line: usize, cause: impl std::fmt::Display) -> String {
        format!("{}:{line}: {cause}", self.file)
    }
}

/// Parses a feature. `file` is only the name that error messages use.
pub fn read(file: &str, text: &str) -> Result<Vec<Scenario>, String> {
    if text.len() > FILE_BYTES_MAX {
        return Err(format!("{file}: a feature file is at most {} MiB", FILE_BYTES_MAX >> 20));
    }
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let text = AFTER_KEYWORD.replace_all(&text, "$1 ");
    let feature = Feature::parse(&text, GherkinEnv::default()).map_err(|error| {
        // The parser tells its line only in its message.
        let line =
            error.to_string().split([' ', ':']).find_map(|word| word.parse().ok()).unwrap_or(1);
        let (line, written) = strays::blame(&text, line);
        format!("{file}:{line}: this is not Gherkin here: {written:.200}")
    })?;
    if let Some((line, written)) = strays::find(&text, &feature) {
        return Err(format!("{file}:{line}: this is not Gherkin here: {written:.200}"));
    }
    let mut reader = Reader { file, feature: &feature, scenarios: Vec::new(), steps: 0 };
    for scenario in &feature.scenarios {
        reader.expand(scenario, &None, &[])?;
    }
    for rule in &feature.rules {
        for scenario in &rule.scenarios {
            reader.expand(scenario, &rule.background, &rule.tags)?;
        }
    }
    Some(reader.scenarios)
        .filter(|all| !all.is_empty())
        .ok_or(format!("{file}: it has no scenario"))
}

struct Reader<'a> {
    file: &'a str,
    feature: &'a Feature,
    scenarios: Vec<Scenario>,
    steps: usize,
}

impl Reader<'_> {
    fn expand(
        &mut self,
        written: &gherkin::Scenario,
        background: &Option<Background>,
        tags: &[String],
    ) -> Result<(), String> {
        let backgrounds = self.feature.background.iter().chain(background).flat_map(|it| &it.steps);
        let mut plain = Scenario {
            file: self.file.into(),
            feature: self.feature.name.trim().into(),
            name: written.name.trim().into(),
            line: written.position.line,
            tags: [&self.feature.tags, tags, &written.tags].concat(),
            steps: Vec::new(),
        };
        if written.steps.is_empty() {
            return Err(plain.error(plain.line, "this scenario has no steps"));
        }
        for step in backgrounds.chain(&written.steps) {
            if step.table.is_some() {
                return Err(plain.error(step.position.line, "no step takes a table"));
            }
            let doc = step.docstring.iter().map(|doc| format!(" \"{}\"", doc.trim_matches('\n')));
            plain.steps.push(Step {
                keyword: step.keyword.trim().into(),
                text: [step.value.trim().into()].into_iter().chain(doc).collect(),
                line: step.position.line,
                is_outcome: step.ty == StepType::Then,
            });
        }
        if written.examples.is_empty() {
            return self.add(plain);
        }
        for examples in &written.examples {
            let Some([heads, rows @ ..]) =
                examples.table.as_ref().map(|it| &it.rows[..]).filter(|rows| rows.len() > 1)
            else {
                return Err(plain.error(examples.position.line, "these examples have no rows"));
            };
            for row in rows {
                let mut filled = Scenario { name: fill(&plain.name, heads, row), ..plain.clone() };
                if filled.name == plain.name {
                    filled.name += &format!(" ({})", row.join(", "));
                }
                filled.tags.extend(examples.tags.clone());
                filled.steps.iter_mut().for_each(|step| step.text = fill(&step.text, heads, row));
                self.add(filled)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, scenario: Scenario) -> Result<(), String> {
        self.steps += scenario.steps.len();
        if let Some(long) = scenario.steps.iter().find(|step| step.text.len() > STEP_BYTES_MAX) {
            return Err(
                scenario.error(long.line, format_args!("a step is at most {STEP_BYTES_MAX} bytes"))
            );
        } else if self.steps > STEPS_MAX {
            return Err(scenario
                .error(scenario.line, format_args!("this passes the limit of {STEPS_MAX} steps")));
        }
        self.scenarios.push(scenario);
        Ok(())
    }
}

/// Fills in an outline's placeholders in one pass, so a value that looks like one stays as it is.
/// It stops early once the result is too long for a step.
fn fill(text: &str, heads: &[String], row: &[String]) -> String {
    let mut parts = text.split('<');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let value = part.split_once('>').and_then(|(name, rest)| {
            Some((row.get(heads.iter().position(|it| it == name)?)?, rest))
        });
        filled.extend(value.map_or(["<", part], |(value, rest)| [value, rest]));
        if filled.len() > STEP_BYTES_MAX {
            break;
        }
    }
    filled
}
