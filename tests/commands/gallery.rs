//! The examples with a planted mistake, briefly. scripts/check-gallery searches them for longer.

use crate::test_dir::{EXAMPLES, Ran, TestDir};

/// The mistake is found. The mended twin then holds in as many timelines around that finding as
/// would give 40 failures of the broken form, whose rate `--against` measures first.
fn is_caught_and_mended(example: &str, [name, value]: [&str; 2]) {
    let dir = TestDir::new();
    let project = shlex::try_quote(EXAMPLES).unwrap() + "/" + example;
    let limits =
        "--seed 1 --duration 20s --jobs 1 --timelines 2000 --until-failure --summary found.json";
    dir.run(&format!("explore {project} {limits}")).exits(1);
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
            is_caught_and_mended(&example, ["MENDED", "1"]);
        }
    )*};
}

gallery! {
    no_fsync no_directory_sync torn_record repeated_retry wall_clock_lease split_brain
    ignored_fsync_error
}

#[test]
#[ignore = "needs Redis and Python"]
fn redis_needs_appendfsync_always() {
    is_caught_and_mended("redis-power", ["APPENDFSYNC", "always"]);
}
