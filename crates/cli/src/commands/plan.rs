//! `elsewhen plan`: how many random partitions cover a goal.

use elsewhen_faults::{BoundError, Goal, tests_for};

use super::Finished;
use crate::error::{Error, HELD};
use crate::summary::Summary;
use crate::terminal::{count, say};

#[derive(clap::Args)]
pub struct Flags {
    /// How many nodes the cluster has
    #[arg(long, value_name = "N", required_unless_present = "goals")]
    nodes: Option<u32>,
    /// split:K, separate:K,L or minority
    #[arg(long, required_unless_present = "goals")]
    goal: Option<Goal>,
    /// The least chance of covering every goal, such as 0.95 or 95%
    #[arg(long, value_name = "P", default_value = "0.95", value_parser = fraction)]
    #[arg(allow_negative_numbers = true)]
    confidence: f64,
    /// In place of --nodes and --goal: this many goals of your own
    #[arg(long, value_name = "M", value_parser = clap::value_parser!(u64).range(1..))]
    #[arg(requires = "probability", conflicts_with_all = ["nodes", "goal"])]
    goals: Option<u64>,
    /// The least chance that one test covers any one of --goals, such as 0.1 or 1/12
    #[arg(long, value_name = "P", value_parser = fraction, conflicts_with_all = ["nodes", "goal"])]
    #[arg(allow_negative_numbers = true)]
    probability: Option<f64>,
}

pub fn run(flags: &Flags) -> Finished {
    let tests = match (flags.nodes.zip(flags.goal), flags.goals.zip(flags.probability)) {
        (Some((nodes, goal)), _) => for_partitions(nodes, goal, flags.confidence),
        (_, Some((goals, probability))) => for_any_goals(goals, probability, flags.confidence),
        _ => unreachable!("clap requires one of the two pairs"),
    };
    let tests = tests.map_err(|cause| Error::Input(format!("{}: {cause}", flag_behind(cause))))?;
    Ok((HELD, Summary { tests: Some(tests), ..Summary::default() }))
}

fn for_partitions(nodes: u32, goal: Goal, confidence: f64) -> Result<u64, BoundError> {
    let bound = goal.bound(nodes, confidence)?;
    let (partitions, sides) = (count(bound.tests, "random partition"), goal.sides());
    say(format_args!("{partitions} into {sides} sides {}.", promise(confidence)));
    let meaning = match goal {
        Goal::Split(k) => format!("any {k} of {nodes} nodes are on different sides"),
        Goal::Separate(k, l) => format!("any {k} of {nodes} nodes are parted from any other {l}"),
        Goal::Minority => format!("each of {nodes} nodes is on the smaller side"),
    };
    say(format_args!("Goals: {} ({meaning}).", figure(bound.goals)));
    say(format_args!("One partition covers each with probability {}.", figure(bound.probability)));
    if let Some(tests) = bound.tests_by_closed_form {
        say(format_args!("The simpler closed form asks for {tests}."));
    }
    Ok(bound.tests)
}

fn for_any_goals(goals: u64, probability: f64, confidence: f64) -> Result<u64, BoundError> {
    let tests = tests_for(goals as f64, probability, confidence)?;
    say(format_args!("{} {}.", count(tests, "random test"), promise(confidence)));
    Ok(tests)
}

fn promise(confidence: f64) -> String {
    if confidence == 0.0 {
        "can cover every goal, with luck".into()
    } else {
        format!("will cover every goal, with a probability of at least {confidence}")
    }
}

fn flag_behind(error: BoundError) -> &'static str {
    match error {
        BoundError::TooFewNodes(_) | BoundError::TooManyNodes => "--nodes",
        BoundError::GoalTooLarge | BoundError::TooManyTests => "--goal",
        BoundError::Confidence => "--confidence",
        BoundError::Probability => "--probability",
    }
}

fn figure(value: f64) -> String {
    if (0.001..1e15).contains(&value) {
        format!("{value:.5}").trim_end_matches('0').trim_end_matches('.').into()
    } else {
        format!("{value:.3e}")
    }
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let value = match (text.strip_suffix('%'), text.split_once('/')) {
        // Moving the point, unlike dividing, gives 99.9% the very value of 0.999.
        (Some(percent), _) => number(&format!("{}e-2", percent.trim())),
        (_, Some((above, below))) => number(above).zip(number(below)).map(|(a, b)| a / b),
        _ => number(text),
    };
    value
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("write a fraction from 0 to 1, such as 0.95, 95% or 1/12")
}
