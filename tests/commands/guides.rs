//! Runs the guides in docs: it saves the files that a page gives, and runs its commands in order.

use std::path::Path;
use std::process::Command;

use crate::test_dir::{DATE, EXAMPLES, ROOT, Ran, TestDir};

/// Gives the statuses that the page's commands have exited with, as it said that they would.
fn follow(dir: &TestDir, name: &str) -> Vec<i32> {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/{name}.md")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_elsewhen")).parent().unwrap().display();
    let path = format!("{programs}:{ROOT}/target/tools/bin:/usr/bin:/bin:{}", env!("PATH"));
    let (mut last, mut statuses) = (None::<Ran>, Vec::new());
    for block in page.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        let file = ["# ", "// "].iter().find_map(|mark| text.lines().next()?.strip_prefix(mark));
        if language == "text" {
            let parts = text.lines().flat_map(|line| line.split('…'));
            parts.for_each(|part| _ = last.as_ref().unwrap().says(part.trim()));
        } else if let Some(file) = file {
            std::fs::create_dir_all(dir.path(file).parent().unwrap()).unwrap();
            dir.write(file, text);
        } else {
            for command in text.lines() {
                let status = command.split_once("# exits ").map_or(0, |it| it.1.parse().unwrap());
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", command]).env("ELSEWHEN_DATE", DATE).env("PATH", &path);
                // Other tests' Go commands could change a counter just as the guest opens it.
                shell.env("XDG_CONFIG_HOME", dir.path(".config"));
                last.insert(shell.current_dir(dir.path("")).output().unwrap().into()).exits(status);
                statuses.push(status);
            }
        }
    }
    statuses
}

#[test]
#[ignore = "needs Redis"]
fn the_tutorial_leads_from_a_compose_file_to_a_fix() {
    let statuses = follow(&TestDir::new(), "tutorial");
    assert!(statuses.contains(&1) && statuses.last() == Some(&0));
}

#[test]
#[ignore = "needs Redis and Node"]
fn an_ordinary_suite_finds_the_deposit_that_is_made_twice() {
    let dir = TestDir::new();
    dir.shell(&format!("cp '{EXAMPLES}'/wallet/* ."));
    assert_eq!(follow(&dir, "suites"), [1, 0]);
}

#[test]
#[ignore = "needs Go"]
fn a_flaky_go_test_is_found_explained_and_fixed() {
    assert_eq!(follow(&TestDir::new(), "flaky"), [0, 0, 1, 0, 0]);
}

#[test]
#[ignore = "needs actionlint"]
fn actionlint_passes_the_action_and_knows_its_inputs() {
    let dir = TestDir::new();
    dir.shell(&format!("git init -q; mkdir elsewhen; cp '{ROOT}/action.yml' elsewhen"));
    assert_eq!(follow(&dir, "ci"), [0]);
    dir.shell("sed -i 's/time: 2m/tiem: 2m/' .github/workflows/elsewhen.yml");
    let lint = crate::test_dir::tool("actionlint").current_dir(dir.path("")).output();
    Ran::from(lint.unwrap()).exits(1).prints("\"tiem\" is not defined");
}
