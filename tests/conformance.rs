//! The programs in `tests/linux` behave the same on this machine's kernel and on ours.
#![allow(clippy::disallowed_methods, reason = "the host is what the simulation is compared with")]

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

const ELSEWHEN: &str = env!("CARGO_BIN_EXE_elsewhen");
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/linux");
const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A temporary folder with a program in it.
struct Program {
    folder: TempDir,
    command: Vec<String>,
}

impl Program {
    fn new(command: &[&str]) -> Self {
        let command = command.iter().map(|word| word.to_string()).collect();
        Self { folder: TempDir::new().unwrap(), command }
    }

    fn from_c(family: &str, flags: &[&str]) -> Self {
        let program = Self::new(&[&format!("./{family}")]);
        let mut cc = Command::new("cc");
        cc.current_dir(SOURCES).args(["@compile_flags.txt", &format!("{family}.c")]).args(flags);
        succeeded("cc", run(cc.arg("-o").arg(program.folder.path().join(family))));
        program
    }

    fn natively(&self) -> Output {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).env_clear().env("PATH", STANDARD_PATH);
        run(command.current_dir(&self.folder))
    }

    /// The output of one timeline, and its summary.
    fn simulated(&self, flags: &[&str]) -> (Output, String) {
        // Outside the program's folder, so that every run sees the same files.
        let elsewhere = TempDir::new().unwrap();
        let summary = elsewhere.path().join("summary.json");
        let mut command = Command::new(ELSEWHEN);
        command
            .args(["exec", "--seed", "1", "--date", "2030-01-01", "--summary"])
            .arg(&summary)
            .args(flags);
        let output = run(command.arg("--").args(&self.command).current_dir(&self.folder));
        let summary = fs::read_to_string(summary)
            .unwrap_or_else(|error| panic!("no summary ({error}) from {output:?}"));
        (output, summary)
    }

    /// Requires Linux's output, and one timeline however the translator does its work.
    fn conforms(&self) {
        let expected = succeeded("the native run", self.natively());
        assert!(!expected.is_empty(), "the program printed nothing");
        let (output, summary) = self.simulated(&[]);
        assert_eq!(succeeded("the simulated run", output), expected);
        let (output, shaken_summary) = self.simulated(&["--shake", "7", "--wide"]);
        assert_eq!(succeeded("the shaken, wide run", output), expected);
        assert_eq!(digest(&shaken_summary), digest(&summary));
    }
}

fn run(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| {
        panic!("cannot run {command:?}: {error}; scripts/install-tools installs what tests need")
    })
}

fn succeeded(what: &str, output: Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{what} ended with {}:\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}

fn digest(summary: &str) -> String {
    let summary: serde_json::Value = serde_json::from_str(summary).unwrap();
    summary["digest"].as_str().expect("the summary has a digest").to_owned()
}

macro_rules! families {
    ($($family:ident)*) => {
        $(#[test]
        fn $family() {
            Program::from_c(stringify!($family), &[]).conforms();
        })*

        #[test]
        fn every_family_has_a_test() {
            let tested = ["container", "failing", $(stringify!($family)),*];
            for entry in fs::read_dir(SOURCES).unwrap() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                let family = name.strip_suffix(".c");
                assert!(family.is_none_or(|family| tested.contains(&family)), "{name} is not run");
            }
        }
    };
}

families! {
    addresses aio blocks inheritance mqueue seals seccomp settings tracing
    listing multicast options
    attributes descriptors exec files flags interfaces ipc ipv6 locks memory notices passing paths
    pointers polling processes signals system tcp terminals threads time traps udp unix users
}

#[test]
fn what_a_container_refuses_is_no_gap() {
    let program = Program::from_c("container", &[]);
    let (output, summary) = program.simulated(&[]);
    assert_eq!(succeeded("the simulated run", output).lines().count(), 2);
    assert!(summary.contains(r#""unsupported": []"#), "{summary}");
}

#[test]
fn registers_that_a_call_does_not_read_stay_out_of_the_digest() {
    let program = Program::new(&["./leftovers"]);
    let digests = ["1", "2"].map(|leftover| {
        let source =
            format!("int main(void) {{ return syscall(SYS_close, -1, {leftover}) != -1; }}");
        fs::write(program.folder.path().join("leftovers.c"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-include", "unistd.h", "-include", "sys/syscall.h", "-o", "leftovers"]);
        succeeded("cc", run(cc.arg("leftovers.c").current_dir(&program.folder)));
        digest(&program.simulated(&[]).1)
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
fn threads_linked_statically() {
    Program::from_c("threads", &["-static"]).conforms();
}

#[test]
fn signals_linked_statically_at_any_address() {
    Program::from_c("signals", &["-static-pie", "-fPIE"]).conforms();
}

#[test]
fn memory_at_a_fixed_address() {
    Program::from_c("memory", &["-no-pie", "-fno-pie"]).conforms();
}

#[test]
#[ignore = "needs Go"]
fn go_runtime() {
    let program = Program::new(&["./runtime"]);
    let mut go = Command::new("go");
    go.current_dir(SOURCES).env("CGO_ENABLED", "0").args(["build", "-o"]);
    succeeded("go", run(go.arg(program.folder.path().join("runtime")).arg("runtime.go")));
    program.conforms();
}

#[test]
#[ignore = "needs Python"]
fn everyday_tools() {
    let program = Program::new(&["bash", "tools.sh"]);
    for name in ["tools.sh", "tools.py"] {
        fs::copy(Path::new(SOURCES).join(name), program.folder.path().join(name)).unwrap();
    }
    program.conforms();
}

/// scripts/check-cpython also runs them natively, and compares test by test.
#[test]
#[ignore = "needs Python"]
fn cpython_suite() {
    let lists = Path::new(SOURCES).join("cpython");
    for module in fs::read_to_string(lists.join("modules")).unwrap().lines() {
        let program =
            Program::new(&["/usr/bin/python3", "-m", "test", "-W", "--ignorefile=ignored", module]);
        fs::copy(lists.join("ignored"), program.folder.path().join("ignored")).unwrap();
        assert!(succeeded(module, program.simulated(&[]).0).contains("1 test OK"), "{module}");
    }
}

#[test]
fn the_harness_reports_failures() {
    let program = Program::from_c("failing", &[]);
    for output in [program.natively(), program.simulated(&[]).0] {
        assert_eq!(output.status.code(), Some(1));
        let report = String::from_utf8(output.stdout).unwrap();
        for expected in [
            "ok holds\n",
            "FAILED wrong_value: failing.c:6, strlen(\"two\") == 2 (got 3)",
            "fails with EACCES (got -1), errno 2",
            "FAILED fails_in_a_child: failing.c:12, close(UNOPENED)",
            "FAILED crashes: wait status",
        ] {
            assert!(report.contains(expected), "{expected:?} is not in:\n{report}");
        }
        assert_eq!(report.matches("ok ").count(), 1, "{report}");
    }
}

#[test]
fn the_harness_runs_one_named_case() {
    let mut program = Program::from_c("failing", &[]);
    program.command.push("holds".into());
    assert_eq!(succeeded("one case", program.natively()), "ok holds\n");
    program.command[1] = "misspelt".into();
    assert_eq!(program.natively().status.code(), Some(2));
}

#[test]
#[ignore = "needs the C compiler's sanitizer library"]
fn the_leak_checker_stops_the_world_and_finds_only_leaks() {
    let source =
        "void *volatile kept; void *hold(void *_) { void *volatile own = malloc(3); pause(); }
        int main(int count, char **_) { pthread_create(&(pthread_t){0}, 0, hold, 0); usleep(9000);
        for (int i = 0; i < count; i++) kept = malloc(77); }";
    let mut program = Program::new(&["./leak"]);
    let headers = "#include <pthread.h>\n#include <stdlib.h>\n#include <unistd.h>\n";
    fs::write(program.folder.path().join("leak.c"), [headers, source].concat()).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-fsanitize=address", "-o", "leak", "leak.c"]).current_dir(&program.folder);
    succeeded("cc", run(&mut cc));
    succeeded("the clean run", program.simulated(&[]).0);
    program.command.push("leak".into());
    let report = String::from_utf8(program.simulated(&[]).0.stderr).unwrap();
    assert!(report.contains("77 byte(s) leaked in 1 allocation"), "{report}");
}
