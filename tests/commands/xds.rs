//! `elsewhen xds` against go-control-plane, live and simulated.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use crate::test_dir::{EXAMPLES, Ran, Running, TestDir};

fn with_plane() -> (TestDir, String) {
    let (dir, example) =
        (TestDir::new(), format!("{}/xds-go", shlex::try_quote(EXAMPLES).unwrap()));
    dir.shell(&format!("go build -C {example} -buildvcs=false -o \"$PWD/plane\""));
    (dir, example)
}

#[test]
#[ignore = "needs Go"]
fn a_live_target_is_judged_by_rule_and_variant() {
    let (dir, _) = with_plane();
    let mut plane = Command::new(dir.path("plane"));
    let mut plane = Running(
        plane
            .args(["-target=127.0.0.1:0", "-adapter=127.0.0.1:0"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(plane.0.stdout.take().unwrap()).lines();
    let [target, adapter] =
        [0; 2].map(|_| lines.next().unwrap().unwrap().rsplit(':').next().unwrap().to_owned());
    let xds = |flags: &str| dir.run(&format!("xds -T :{target} -A {adapter} {flags}"));

    xds("-t @rule-6 --timeout 30s --jobs 3 --json c.json").exits(0).prints("rule 6    passed");
    assert_eq!(dir.json("c.json")[0]["elements"].as_array().unwrap().len(), 16);
    let unreported = xds("-t @rule-26 -V 'incremental aggregated' --junit j.xml");
    unreported.exits(1).prints("rule 26   FAILED 4 of 4").prints("client:  CDS subscribes [A, Z]");
    assert_eq!(dir.read("j.xml").matches("<failure ").count(), 4);
    xds("-t '@rule-7 and @should' --quiet 1s -V 'sotw aggregated'")
        .exits(0)
        .prints("4 broke a SHOULD");
    xds("-t @rule-30").exits(3).prints("skipped");

    let gone = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let config = format!(
        "\u{feff}nodeID: other\r\ntargetAddress: :{target}\r\nadapterAddress: {adapter}\r\nvariants: [sotw aggregated]\r\n"
    );
    dir.write("config.yaml", config);
    dir.run(&format!("xds -T {gone} -A {gone} -C config.yaml -t @rule-9 --timeout 30s -D"))
        .exits(0)
        .prints("Of 8 scenarios")
        .prints("adapter: AddResource");
    dir.run(&format!("xds -T {gone} -A {adapter}"))
        .exits(2)
        .tells(&format!("cannot reach the target at {gone}"));
    dir.run(&format!("xds -T {target} -A {target}"))
        .exits(2)
        .tells("failed SetState with Unimplemented");
    dir.write(
        "a.feature",
        "Feature: F\n  Scenario: S\n    When the Client subscibes to resources \"A\" for \"CDS\"\n",
    );
    dir.run(&format!("xds -T {gone} -A {gone} a.feature"))
        .exits(2)
        .tells("a.feature:3: unknown step")
        .tells("the Client subscribes to");
}

#[test]
#[ignore = "needs Go"]
fn a_simulated_client_converges_through_resets_and_delays() {
    let (dir, example) = with_plane();
    let mut run = dir.command(&format!("run {example} --seed 1 --duration 2m"));
    let ran = Ran::from(run.env("XDS_GO", dir.path("plane")).output().unwrap());
    ran.exits(0).prints("fault: reset").prints("Of 8 scenarios, 0 broke a MUST");
}
