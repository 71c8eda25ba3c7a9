//! `elsewhen replay --against`: whether a new build has fixed a finding.

use std::path::Path;
use std::time::Duration;

use elsewhen_project::{Date, Loaded, Project};
use elsewhen_search::{
    CHANCE_MAX, Control, Finding, FixResult, FixTest, Report, Scope, Setup, Trial,
};
use elsewhen_world::{BaselinePlan, Options, PropertyKind};

use super::Finished;
use crate::error::{Error, HELD, NO_VERDICT};
use crate::flags::{self, Budget, Limits};
use crate::loading::ProjectChoices;
use crate::searching::{self, RunFolder, Ticker, results};
use crate::summary::{ControlSummary, Summary};
use crate::terminal::{complain, count, note, say};
use crate::{one_command, roles};

const LIMITS: Limits = (Some(Duration::from_secs(900)), None);

pub fn run(
    (finding, path): (&Finding, &Path),
    (project, command): (&Path, &[String]),
    choices: &ProjectChoices,
    budget: &Budget,
    options: Options,
) -> Finished {
    let Loaded { project: fixed, sets_ready, .. } = match finding.project.hold_ns_max {
        Some(hold_ns_max) if project == Path::new(".") => {
            let command =
                if command.is_empty() { &finding.project.services[0].argv } else { command };
            let (project, _) = one_command::project(command, hold_ns_max, &choices.date)?;
            Loaded { project, warnings: Vec::new(), sets_ready: false }
        }
        Some(_) => {
            return Err(Error::Input(
                "this finding is of one command: in its folder, write `--against -- COMMAND`"
                    .into(),
            ));
        }
        None if command.is_empty() => choices.load(project)?,
        None => {
            return Err(Error::Input(
                "this finding is of a project, so --against takes no command".into(),
            ));
        }
    };
    flags::require_services(&fixed, &project.to_string_lossy(), &finding.timeline.faults)?;
    let [then, now] = [&finding.project, &fixed].map(|it| it.date.unwrap_or(Date::FIXED));
    if then != now {
        note(format_args!(
            "The new build's clocks start at {now}. If the failure depends on the date, add --date {then}."
        ));
    }
    let interrupt = searching::catch_interrupts()?;
    let folder = RunFolder::create(budget.out.as_deref(), &fixed.name)?;
    let (time_max, timelines_max) = budget.limits_or(LIMITS);
    // A scenario's steps are part of the test, as its faults are.
    let fixed = Project { script: finding.project.script.clone(), ..fixed };
    let mut setup = Setup { project: fixed, options, recording: None };
    if !setup.project.script.is_empty() {
        setup.project.checks.clone_from(&finding.project.checks);
    } else if !setup.project.is_one_command() {
        let duration_ns = (!finding.project.fits_timelines).then_some(finding.timeline.duration_ns);
        let plan = BaselinePlan { duration_ns, sets_ready };
        setup.project = roles::learn_in_worker(&setup, plan, time_max, &interrupt)?.project;
    }

    let resources = budget.host.resources();
    let test =
        FixTest { finding, path, setup, resources, timelines_max, time_max, folder: &folder.path };
    let mut ticker = Ticker::new();
    let result = test.run(&interrupt, &mut |is_control, report: &Report| {
        let build = if is_control { "the recorded build, as a control" } else { "the new build" };
        ticker.show(|| format!("{} of {build}", count(report.timelines, "timeline")));
    });
    ticker.clear();
    conclude(finding, &result?)
}

fn conclude(finding: &Finding, result: &FixResult) -> Finished {
    let (FixResult { report, control, passes }, name) = (result, &finding.property.name);
    let (mut status, mut summary) = results::conclude(report, Scope::Sample)?;
    if let Some(control) = control {
        say(format_args!(
            "Control: the recorded build failed in {} of {}.",
            control.failures,
            trials(control, control.trials)
        ));
    }
    if report.failures_of(name).next().is_some() {
        say(format_args!("Not fixed: \"{name}\" still fails."));
    } else if let Some(doubt) = doubt(finding, result) {
        complain("no verdict on the fix", &doubt);
        summary.no_verdict.push(doubt);
        summary.properties.retain(|property| property.name != *name);
        status = if status == HELD { NO_VERDICT } else { status };
    } else if let Some(control) = control.filter(|_| status != NO_VERDICT) {
        say(format_args!(
            "\"{name}\" held in {} near the finding's.",
            count(report.timelines, "timeline")
        ));
        say(format_args!(
            "Fixed: the chance that the recorded build would pass {} by luck is {}.",
            trials(&control, *passes),
            odds(control.chance_of(*passes))
        ));
    }
    let control = control.map(|it| ControlSummary {
        trials: it.trials,
        failures: it.failures,
        passes: *passes,
        chance: it.chance_of(*passes),
    });
    Ok((status, Summary { control, ..summary }))
}

/// Why the failure's absence might prove nothing.
fn doubt(finding: &Finding, FixResult { report, control, passes }: &FixResult) -> Option<String> {
    let name = &finding.property.name;
    let is_unchecked =
        finding.property.kind == PropertyKind::Always && report.checked(name).unwrap_or(0) == 0;
    Some(match control {
        _ if report.ending.is_some() => "the search was cut short".into(),
        _ if is_unchecked => format!("no timeline checked \"{name}\""),
        None => "no trial could be run".into(),
        Some(control) if control.failures == 0 => format!(
            "the recorded build did not fail again either, in {}, so passes prove nothing: give it more time with --for",
            trials(control, control.trials)
        ),
        Some(control) if control.chance_of(*passes) > CHANCE_MAX => format!(
            "the chance that the recorded build would pass {} by luck is {}, and a fix needs {} or less: raise --for or --timelines",
            trials(control, *passes),
            odds(control.chance_of(*passes)),
            odds(CHANCE_MAX)
        ),
        Some(_) => return None,
    })
}

fn trials(control: &Control, number: u64) -> String {
    match control.trial {
        Trial::Timeline => format!("{} with new seeds", count(number, "timeline")),
        Trial::Search(timelines) => format!(
            "{number} guided search{} of up to {timelines} timelines",
            if number == 1 { "" } else { "es" }
        ),
    }
}

fn odds(chance: f64) -> String {
    match 1.0 / chance {
        ..10.0 => format!("{:.0}%", 100.0 * chance),
        one_in @ ..1e9 => format!("1 in {one_in:.0}"),
        _ => "under 1 in a billion".into(),
    }
}
