//! Runs docs/tutorial.md: it saves the files that the page gives, and runs its commands in order.

use std::path::Path;
use std::process::Command;

use crate::test_dir::{ROOT, Ran, TestDir};

#[test]
#[ignore = "needs Redis"]
fn the_tutorial_leads_from_a_compose_file_to_a_fix() {
    let (dir, page) =
        (TestDir::new(), std::fs::read_to_string(format!("{ROOT}/docs/tutorial.md")).unwrap());
    let programs = Path::new(env!("CARGO_BIN_EXE_elsewhen")).parent().unwrap();
    let (mut last, mut statuses) = (None::<Ran>, Vec::new());
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("text", shown) => {
                let parts = shown.lines().flat_map(|line| line.split('…'));
                parts.for_each(|part| _ = last.as_ref().unwrap().prints(part.trim()));
            }
            (_, file) if file.starts_with("# ") => {
                dir.write(&file.lines().next().unwrap()[2..], file)
            }
            (_, commands) => {
                for command in commands.lines() {
                    let status =
                        command.split_once("# exits ").map_or(0, |(_, it)| it.parse().unwrap());
                    let mut shell = Command::new("/bin/sh");
                    shell
                        .args(["-c", command])
                        .env("ELSEWHEN_DATE", crate::test_dir::DATE)
                        .env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
                    last.insert(shell.current_dir(dir.path("")).output().unwrap().into())
                        .exits(status);
                    statuses.push(status);
                }
            }
        }
    }
    assert!(statuses.contains(&1) && statuses.last() == Some(&0));
}
