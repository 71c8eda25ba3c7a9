//! Runs the shell steps of action.yml, as a runner would. Its temporary folder stands for the cache.

use std::process::Command;

use crate::test_dir::{DATE, ROOT, Ran, TestDir};

/// Gives how the last step ended, and the job's summary.
fn run_job(dir: &TestDir, inputs: &[(&str, &str)]) -> (Ran, String) {
    let action = std::fs::read_to_string(format!("{ROOT}/action.yml")).unwrap();
    let input = |name: &str| {
        let declared = action.split_once(&format!("\n  {name}:\n")).unwrap().1;
        let default = declared.lines().find_map(|line| line.strip_prefix("    default: ")).unwrap();
        inputs.iter().find(|it| it.0 == name).map_or(default.trim_matches('"'), |it| it.1)
    };
    dir.write("summary", "");
    let steps = action.split("    - name: ").filter_map(|step| {
        let script = step.lines().find_map(|line| line.trim().strip_prefix("run: "))?;
        let variables = step.lines().filter(|line| line.contains("INPUT_"));
        let variables = variables.filter_map(|line| line.trim().split_once(": ${{ inputs."));
        let mut shell = Command::new("bash");
        shell.args(["-c", script.trim_matches('\'')]).current_dir(dir.path(""));
        shell.envs(variables.map(|(name, value)| (name, input(value.trim_end_matches(" }}")))));
        shell.env("GITHUB_ACTION_PATH", ROOT).env("ELSEWHEN_DATE", DATE);
        let files =
            [("RUNNER_TEMP", "temp"), ("GITHUB_PATH", "path"), ("GITHUB_STEP_SUMMARY", "summary")];
        Some(Ran::from(shell.envs(files.map(|it| (it.0, dir.path(it.1)))).output().unwrap()))
    });
    let [install, search] = Vec::from_iter(steps).try_into().ok().unwrap();
    install.exits(0);
    (search, dir.read("summary"))
}

fn with_archive() -> TestDir {
    let (dir, program) = (TestDir::new(), env!("CARGO_BIN_EXE_elsewhen"));
    dir.shell(&format!("mkdir -p e/bin; ln -s '{program}' e/bin/elsewhen; tar -czf e.tgz e"));
    dir
}

#[test]
fn a_finding_fails_each_job_until_it_is_fixed() {
    let dir = with_archive();
    let project = |odds: u32| {
        let command = format!("[bash, -c, 'exit $$((RANDOM % 100 < {odds}))']");
        let keys = "x-elsewhen: {role: test}";
        let text = format!("services: {{dice: {{image: host, command: {command}, {keys}}}}}");
        dir.write("my project.yaml", text + "\nx-elsewhen: {faults: none}");
    };
    let arguments = ("arguments", "--seed 1 --jobs 1 --timelines 30 --no-explain");
    let job = || run_job(&dir, &[("archive", "e.tgz"), ("project", "my project.yaml"), arguments]);
    project(30);
    let (first, summary) = job();
    first.exits(1);
    assert!(summary.contains("no service crashes") && !summary.contains("earlier"), "{summary}");
    assert_eq!(dir.list("temp/elsewhen/report"), ["junit.xml", "report.html"]);
    let (second, summary) = job();
    second.exits(1).tells("Resuming the search");
    assert!(summary.contains("**still fails**"), "{summary}");
    project(0);
    let (third, summary) = job();
    third.exits(0);
    assert!(summary.contains("is fixed"), "{summary}");
    assert!(!dir.read("temp/elsewhen/report/junit.xml").contains("<failure"));
    assert!(!job().1.contains("earlier"));
}

#[test]
fn a_command_is_split_into_words_and_nothing_in_it_is_expanded() {
    let dir = with_archive();
    let command = ("command", "sh -c 'echo \"$0\"; exit 1' $(touch) made");
    let (ran, _) = run_job(&dir, &[("archive", "e.tgz"), command]);
    ran.exits(1).prints("| $(touch)");
    let (ran, summary) = run_job(&dir, &[("archive", "e.tgz"), ("command", "no-such-program")]);
    ran.exits(2);
    assert!(summary.contains("could not search"), "{summary}");
}
