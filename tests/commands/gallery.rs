//! The examples with a planted mistake, briefly. scripts/check-gallery searches them for longer.

use crate::test_dir::{EXAMPLES, Ran, TestDir};

const MENDED: [&str; 2] = ["MENDED", "1"];

/// An example, and the finding of its mistake.
struct Caught {
    dir: TestDir,
    project: String,
    finding: String,
}

impl Caught {
    fn new(example: &str, flags: &str) -> Self {
        let dir = TestDir::new();
        let project = format!("{}/{example}", shlex::try_quote(EXAMPLES).unwrap());
        let limits = "--seed 1 --jobs 1 --timelines 2000 --until-failure --summary found.json";
        dir.run(&format!("explore {project} {limits} {flags}")).exits(1);
        let finding = dir.finding_in("found.json");
        dir.run(&format!("replay {finding}")).exits(1).tells("The replay is exact");
        Self { dir, project, finding }
    }

    fn shrunk(self) -> Self {
        self.dir.run(&format!("shrink {} --jobs 1", self.finding)).exits(1);
        Self { finding: self.finding.replace(".json", "-shrunk.json"), ..self }
    }

    /// The mended twin holds in as many timelines around the finding as would give 40 failures of
    /// the broken form, whose rate `--against` measures first.
    fn is_mended_by(&self, [name, value]: [&str; 2]) {
        let Self { dir, project, finding } = self;
        let mut mended = dir.command(&format!("replay {finding} --against {project}"));
        Ran::from(mended.env(name, value).output().unwrap()).exits(0).prints("Fixed: ");
    }
}

macro_rules! gallery {
    ($($name:ident)*) => {$(
        #[test]
        #[ignore = "needs Python"]
        fn $name() {
            let example = format!("gallery/{}", stringify!($name).replace('_', "-"));
            Caught::new(&example, "").is_mended_by(MENDED);
        }
    )*};
}

gallery! {
    no_fsync no_directory_sync repeated_retry wall_clock_lease ignored_fsync_error
}

/// Each trial runs five nodes, and would otherwise go on for a minute after the split. A split by
/// a mix of faults seldom comes again, so the test of its fix would take minutes.
#[test]
#[ignore = "needs Python"]
fn split_brain() {
    Caught::new("gallery/split-brain", "--duration 10s --faults partition").is_mended_by(MENDED);
}

/// Few trials tear a record until the finding has lost its needless faults.
#[test]
#[ignore = "needs Python"]
fn torn_record() {
    Caught::new("gallery/torn-record", "--duration 20s").shrunk().is_mended_by(MENDED);
}

#[test]
#[ignore = "needs Redis and Python"]
fn redis_needs_appendfsync_always() {
    Caught::new("redis-power", "").is_mended_by(["APPENDFSYNC", "always"]);
}
