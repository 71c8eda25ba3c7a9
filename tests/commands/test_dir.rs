//! A temporary folder to run `elsewhen` in, and checks on what it printed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/commands");
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
pub const DATE: &str = "2030-01-01";
/// The property of projects/ledger.
pub const BALANCE: &str = "the books balance";

/// A script that says that the cluster is ready, and then idles.
pub const SETUP: &str = r#"echo '{"antithesis_setup": {"status": "complete"}}' >> $ANTITHESIS_SDK_LOCAL_OUTPUT; sleep infinity"#;
/// The volume that holds the commands of [`TestDir::add_commands`].
pub const TEMPLATE: &str = "'./t:/opt/antithesis/test/v1/t'";
pub const IDLE: &str = "sleep infinity";

/// A command that reports an `Always`. `details` is JSON.
pub fn always(name: &str, holds: bool, details: &str) -> String {
    let fields = format!(
        r#""message": "{name}", "display_type": "Always", "condition": {holds}, "details": {details}"#
    );
    format!(r#"echo '{{"antithesis_assert": {{{fields}}}}}' >> $ANTITHESIS_SDK_LOCAL_OUTPUT"#)
}

pub struct TestDir(TempDir);

pub struct Ran {
    pub stdout: String,
    pub stderr: String,
    status: Option<i32>,
}

impl TestDir {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a copy of a folder from tests/commands, under its last name.
    pub fn with(folder: &str) -> Self {
        let dir = Self::new();
        let source = Path::new(SOURCES).join(folder);
        assert!(
            Command::new("cp").arg("-R").arg(source).arg(dir.0.path()).status().unwrap().success()
        );
        dir
    }

    /// With a program from benches/bugs, built in a project named `bug`.
    pub fn with_bug(name: &str) -> Self {
        let (dir, source) = (Self::new(), Path::new(ROOT).join("benches/bugs").join(name));
        fs::create_dir(dir.path("bug")).unwrap();
        fs::copy(source.join("compose.yaml"), dir.path("bug/compose.yaml")).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-O1", "-pthread", "-o"]).arg(dir.path("bug/program")).arg(source.join("main.c"));
        assert!(cc.status().unwrap().success());
        dir
    }

    /// With a project, `.`, whose one service runs `script`.
    pub fn with_script(script: &str) -> Self {
        let dir = Self::new();
        let command = serde_json::json!(["sh", "-c", script.replace('$', "$$")]);
        dir.write(
            "compose.yaml",
            format!("services: {{one: {{image: host, command: {command}}}}}"),
        );
        dir
    }

    /// With a project, `.`, of these services. Each has a name, a script and further keys.
    pub fn with_services(services: &[(&str, &str, &str)], more: &str) -> Self {
        let service = |&(name, script, keys): &(&str, &str, &str)| {
            let command = serde_json::json!(["sh", "-c", script.replace('$', "$$")]);
            format!("  {name}: {{image: host, command: {command}, {keys}}}\n")
        };
        let dir = Self::new();
        dir.write(
            "compose.yaml",
            format!("services:\n{}{more}", services.iter().map(service).collect::<String>()),
        );
        dir
    }

    /// Adds a test template, which `TEMPLATE` mounts.
    pub fn add_commands(&self, commands: &[(&str, &str)]) {
        fs::create_dir(self.path("t")).unwrap();
        for (name, script) in commands {
            self.write(&format!("t/{name}"), format!("#!/bin/sh\n{script}\n"));
        }
        self.shell("chmod +x t/*");
    }

    /// Searches the project `.` with one worker, into `out` and `s.json`.
    pub fn explore(&self, flags: &str) -> Ran {
        self.run(&format!("explore . --seed 1 --jobs 1 --out out --summary s.json {flags}"))
    }

    /// With projects/ledger, and the path of a finding of it under `out`.
    pub fn with_finding() -> (Self, &'static str) {
        let dir = Self::with("projects/ledger");
        let flags = "--strategy random --seed 1 --timelines 50 --duration 20s --until-failure";
        dir.run(&format!("explore ledger {flags} --out out")).exits(1);
        (dir, "out/the-books-balance.json")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The path of the first finding in a summary.
    pub fn finding_in(&self, summary: &str) -> String {
        let summary = self.json(summary);
        let mut properties = summary["properties"].as_array().unwrap().iter();
        properties.find_map(|entry| entry["finding"].as_str()).unwrap().into()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    pub fn edit_json(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut value = self.json(name);
        edit(&mut value);
        self.write(name, value.to_string());
    }

    /// `arguments` is split as a shell would split it.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_elsewhen"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path()).env_clear();
        // Explanations take time, and their own tests ask for them.
        command.args(arguments.starts_with("explore ").then_some("--no-explain"));
        // The machine's own Docker, its credentials and its cache stay out of reach.
        command.env("HOME", self.path("")).env("PATH", self.path("bin"));
        // Two runs must agree even across midnight.
        command.env("ELSEWHEN_DATE", DATE);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Prepares things with the machine's own tools.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let output =
            Command::new("bash").args(["-euc", script]).current_dir(self.0.path()).output();
        Ran::from(output.unwrap()).exits(0).stdout.trim().into()
    }

    /// Runs each command that `ran` offered for pasting.
    pub fn paste(&self, ran: &Ran) -> Vec<Ran> {
        let program = shlex::try_quote(env!("CARGO_BIN_EXE_elsewhen")).unwrap();
        let offers = ran.stdout.lines().filter_map(|line| line.trim().strip_prefix(&*program));
        offers.map(|arguments| self.run(arguments)).collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { stdout, stderr, status: output.status.code() }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        self.check(self.status == Some(status), &format!("exit status {status}"))
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        self.check(self.stdout.contains(text), &format!("{text:?} on standard output"))
    }

    #[track_caller]
    pub fn tells(&self, text: &str) -> &Self {
        self.check(self.stderr.contains(text), &format!("{text:?} on standard error"))
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.check(self.stdout.contains(text) || self.stderr.contains(text), &format!("{text:?}"))
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        self.check(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            &format!("no {text:?}"),
        )
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: &str) -> &Self {
        let Self { stdout, stderr, status } = self;
        assert!(holds, "expected {expected}, and got status {status:?}:\n{stdout}\n{stderr}");
        self
    }
}

/// Ended when dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let pid = rustix::process::Pid::from_child(&self.0);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        self.0.wait().unwrap();
    }
}

/// The entry for a property in a summary.
#[track_caller]
pub fn property<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let mut properties = summary["properties"].as_array().unwrap().iter();
    properties.find(|entry| entry["name"] == name).unwrap_or_else(|| panic!("no {name}: {summary}"))
}

/// A program that scripts/install-tools took from conda-forge.
pub fn tool(name: &str) -> Command {
    let mut command = Command::new(Path::new(ROOT).join("target/tools/bin").join(name));
    command.env_clear().stdin(Stdio::null());
    command
}

/// Ports of the loopback address that were free just now.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}

/// The deadline is only there to end a test that would hang.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let mut tries =
        (0..1_200).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(100)));
    assert!(tries.any(|_| holds()), "it never happened");
}
