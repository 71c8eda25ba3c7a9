//! What a search writes is for its owner alone, unless asked otherwise.

use crate::test_dir::TestDir;

fn modes_after(flags: &str) -> String {
    let dir = TestDir::with_services(
        &[("a", "cat /f; exit 1", "env_file: secret.env, volumes: ['./f:/f']")],
        "",
    );
    dir.shell("echo KEY=hush > secret.env; echo hush > f; mkdir -m 755 out");
    dir.explore(&format!("--timelines 2 --store store {flags}")).exits(1);
    dir.run(&format!("report store --out copy {flags}")).exits(0);
    assert!(dir.shell("grep -rl hush out store copy").lines().count() >= 6);
    dir.shell("find out store copy -printf '%m\\n' | sort -u | xargs")
}

#[test]
fn run_folders_and_stores_are_private() {
    assert_eq!(modes_after(""), "600 700");
}

#[test]
fn a_group_can_be_let_in() {
    assert_eq!(modes_after("--umask 027"), "640 750");
}

#[test]
fn a_folder_with_other_things_in_it_keeps_its_mode() {
    let dir = TestDir::with_script("exit 1");
    dir.shell("mkdir -m 755 out; touch out/notes");
    dir.explore("--timelines 1").exits(1);
    assert_eq!(dir.shell("stat -c %a out out/run.state.json | xargs"), "755 600");
}
