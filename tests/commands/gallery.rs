//! The examples with a planted mistake, briefly. scripts/check-gallery searches them for longer.

use crate::test_dir::{EXAMPLES, Ran, TestDir};

/// The mistake is found. The mended twin then holds in as many timelines around that finding as
/// would give 40 failures of the broken form, whose rate `--against` measures first.
fn is_caught_and_mended(example: &str, flags: &str, [name, value]: [&str; 2]) {
    let dir = TestDir::new();
    let project = shlex::try_quote(EXAMPLES).unwrap() + "/" + example;
    let limits = "--seed 1 --jobs 1 --timelines 2000 --until-failure --summary found.json";
    dir.run(&format!("explore {project} {limits} {flags}")).exits(1);
    let finding = dir.finding_in("found.json");
    dir.run(&format!("replay {finding}")).exits(1).tells("The replay is exact");
    let mut mended = dir.command(&format!("replay {finding} --against {project}"));
    Ran::from(mended.env(name, value).output().unwrap()).exits(0).prints("Fixed: ");
}

macro_rules! gallery {
    ($($name:ident)*) => {$(
        #[test]
        #[ignore = "needs Python"]
        fn $name() {
            let example = format!("gallery/{}", stringify!($name).replace('_', "-"));
            is_caught_and_mended(&example, "", ["MENDED", "1"]);
        }
    )*};
}

gallery! {
    no_fsync no_directory_sync repeated_retry wall_clock_lease split_brain
    ignored_fsync_error
}

/// Few trials tear a record, and each would otherwise go on for a minute after that.
#[test]
#[ignore = "needs Python"]
fn torn_record() {
    is_caught_and_mended("gallery/torn-record", "--duration 20s", ["MENDED", "1"]);
}

#[test]
#[ignore = "needs Redis and Python"]
fn redis_needs_appendfsync_always() {
    is_caught_and_mended("redis-power", "", ["APPENDFSYNC", "always"]);
}
