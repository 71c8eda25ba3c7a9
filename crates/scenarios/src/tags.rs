//! Which scenarios run, by their tags.

use gherkin::tagexpr::TagOperation;

use crate::Scenario;

const BYTES_MAX: usize = 1_000;

/// A tag expression: `@a and not (@b or @c)`, or in the older form, `@a && ~@b` and `@b,@c`.
#[derive(Clone)]
pub struct Filter(TagOperation);

impl std::str::FromStr for Filter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let clauses: Vec<_> = text.split("&&").map(|it| format!("({})", it.trim())).collect();
        let modern = clauses.join(" and ").replace(',', " or ").replace('~', "not ");
        let parsed = (text.len() <= BYTES_MAX).then(|| modern.parse().ok()).flatten();
        parsed.map(Self).ok_or("write a tag expression, such as '@a and not @b'")
    }
}

impl Filter {
    pub fn admits(&self, scenario: &Scenario) -> bool {
        holds(&self.0, scenario)
    }
}

fn holds(expression: &TagOperation, scenario: &Scenario) -> bool {
    match expression {
        TagOperation::And(a, b) => holds(a, scenario) && holds(b, scenario),
        TagOperation::Or(a, b) => holds(a, scenario) || holds(b, scenario),
        TagOperation::Not(a) => !holds(a, scenario),
        TagOperation::Tag(tag) => scenario.has_tag(tag),
    }
}
