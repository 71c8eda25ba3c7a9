//! The table of xDS rules by variant.

use std::collections::BTreeMap;

use elsewhen_scenarios::Scenario;
use elsewhen_xds::Variant;

use super::Played;
use crate::terminal::say;

/// A scenario with no tag for its level is a MUST.
pub fn is_must(scenario: &Scenario) -> bool {
    !scenario.has_tag("should")
}

/// One with no tag for its rule stands under the name of its feature.
fn rule_of(scenario: &Scenario) -> (Option<u32>, &str) {
    let number = scenario.tags.iter().find_map(|tag| tag.strip_prefix("rule-")?.parse().ok());
    (number, if number.is_some() { "" } else { &scenario.feature })
}

pub fn print(variants: &[Variant], all: &[(Variant, &Played)]) {
    for (level, must) in [("MUST", true), ("SHOULD", false)] {
        let mut rows = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for &(variant, played) in all.iter().filter(|(_, it)| is_must(&it.scenario) == must) {
            rows.entry(rule_of(&played.scenario))
                .or_default()
                .entry(variant)
                .or_default()
                .push(played);
        }
        if rows.is_empty() {
            continue;
        }
        let row = |head: &str, cells: &mut dyn Iterator<Item = String>| {
            say(format!(
                "{head:8}{}",
                cells.map(|cell| format!("  {cell:26}")).collect::<String>()
            )
            .trim_end());
        };
        row(level, &mut variants.iter().map(Variant::to_string));
        for ((number, name), cells) in rows {
            let head = number.map_or(name.into(), |number| format!("rule {number}"));
            row(
                &head,
                &mut variants
                    .iter()
                    .map(|variant| cells.get(variant).map_or("-".into(), |it| cell(it))),
            );
        }
        say("");
    }
}

fn cell(played: &[&Played]) -> String {
    match played.iter().filter(|it| it.has_failed()).count() {
        0 if played.iter().all(|it| it.stopped.is_some()) => "skipped".into(),
        0 => "passed".into(),
        failed => format!("FAILED {failed} of {}", played.len()),
    }
}
