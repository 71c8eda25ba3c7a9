//! Which failures get a finding of their own.

use crate::test_dir::{IDLE, TestDir, always};

const BUILD_C: &str = "cc -O0 -o app/program crashes/twofold.c";

#[test]
fn each_distinct_failure_has_a_finding_and_a_count() {
    let dir = TestDir::with_script("exit $(( $(od -An -N1 -tu1 /dev/urandom) % 2 + 1 ))");
    let flags = "--strategy random --seed 1 --timelines 20 --faults none --summary s.json";
    let ran = dir.run(&format!("explore . {flags}"));
    ran.exits(1).prints("status 1").prints("status 2").prints("of 20 timelines, first after");
    let summary = dir.json("s.json");
    let [one, other] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert_eq!(one["count"].as_u64().unwrap() + other["count"].as_u64().unwrap(), 20);
    assert_ne!(one["finding"], other["finding"]);
}

/// The log of each finding, after twenty timelines that all fail.
fn findings_of(build: &str, arguments: &str) -> (TestDir, Vec<String>) {
    let dir = TestDir::with("projects/crashes");
    dir.shell(&format!("mkdir app; {build}"));
    let service =
        format!("image: host, volumes: ['./app:/app'], command: /app/program {arguments}");
    dir.write("compose.yaml", format!("services: {{shop: {{{service}}}}}"));
    let flags = "--strategy random --seed 1 --timelines 20 --faults none --summary s.json";
    dir.run(&format!("explore . {flags} --out out")).exits(1);
    let summary = dir.json("s.json");
    let findings = summary["findings"].as_array().unwrap();
    assert_eq!(findings.iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(), 20);
    let log = |path: &str| dir.json(path)["logs"].to_string();
    let logs = findings.iter().map(|it| log(it["finding"].as_str().unwrap())).collect();
    (dir, logs)
}

#[track_caller]
fn has_one_each(logs: &[String], messages: [&str; 2]) {
    let counts = messages.map(|text| logs.iter().filter(|log| log.contains(text)).count());
    assert_eq!((logs.len(), counts), (2, [1, 1]), "{logs:#?}");
}

#[test]
#[ignore = "needs Python or Go"]
fn two_panics_in_a_stripped_go_program_are_two_findings() {
    let build = "CGO_ENABLED=0 go build -ldflags='-s -w' -o app/program crashes/twofold.go";
    let (dir, logs) = findings_of(build, "");
    has_one_each(&logs, ["index out of range", "nil map"]);
    let report = dir.run("report out --format markdown");
    assert_eq!(report.stdout.matches("elsewhen replay").count(), 2, "{}", report.stdout);
}

#[test]
fn two_failed_assertions_are_two_findings() {
    has_one_each(&findings_of(BUILD_C, "").1, ["stock > 0", "balance > 0"]);
}

#[test]
fn what_a_signal_handler_interrupted_makes_no_difference() {
    assert_eq!(findings_of(BUILD_C, "alarm").1.len(), 1);
}

fn findings(dir: &TestDir) -> Vec<serde_json::Value> {
    dir.json("s.json")["findings"].as_array().unwrap().clone()
}

/// Fails behind a wrapper script, in one of two ways, with a number in its message.
fn two_exceptions(more: &str) -> TestDir {
    let program = "import os\nn = os.urandom(1)[0]\nif n % 2: raise OSError(f\"port {n} is shut\")\nassert False, f\"row {n} is lost\"";
    TestDir::with_services(
        &[("a", &format!("sleep 2; python3 -sS -c '{program}' || exit 1"), "")],
        more,
    )
}

#[test]
#[ignore = "needs Python or Go"]
fn two_python_exceptions_are_two_findings() {
    let dir = two_exceptions("");
    let ran = dir.explore("--faults none --strategy random --timelines 16");
    ran.exits(1).prints("OSError: port").prints("AssertionError: row");
    assert_eq!(findings(&dir).len(), 2);
}

#[test]
#[ignore = "needs Python or Go"]
fn a_known_failure_is_counted_while_the_search_goes_on() {
    let flags = "--faults none --strategy random --timelines 16 --until-failure";
    let dir = two_exceptions("x-elsewhen: {known: [is shut]}");
    dir.explore(flags).exits(1).prints("AssertionError").never_says("OSError");
    let dir = two_exceptions("x-elsewhen: {known: [is shut, {contains: AssertionError}]}");
    dir.explore(flags).exits(0).prints("Set aside: the known failure \"is shut\"");
    let known = &dir.json("s.json")["known"];
    assert_eq!(known["is shut"].as_u64().unwrap() + known["AssertionError"].as_u64().unwrap(), 16);
    two_exceptions("x-elsewhen: {known: ['']}").explore(flags).exits(2);
}

#[test]
fn a_failure_in_every_timeline_hides_no_later_one() {
    let script =
        [always("p", false, r#""the lock is stale""#), always("p", false, r#""the file is torn""#)];
    let dir = TestDir::with_script(&script.join("; "));
    dir.explore("--timelines 3").exits(1).prints("the lock is stale").prints("the file is torn");
    for finding in findings(&dir) {
        dir.run(&format!("replay {}", finding["finding"])).exits(1).tells("The replay is exact");
    }
}

#[test]
#[ignore = "is slow"]
fn failures_that_look_alike_differ_by_the_faults_that_they_need() {
    let check = always("p", false, "null");
    let script = format!(
        "test -e /booted && {check}; touch /booted; t=$(date +%s); while sleep 1; do test $(date +%s) -lt $t && {check}; done"
    );
    let faults = "x-elsewhen: {faults: {kill: 1, clock-jump: {offset: -1h, for: 2s}, throttle: 1}}";
    let dir = TestDir::with_services(&[("a", &script, "")], faults);
    dir.explore("--strategy random --timelines 30").exits(1).prints("with kill faults alone");
    let mut kinds: Vec<_> = findings(&dir).iter().map(|it| it["fault_kinds"].to_string()).collect();
    kinds.sort();
    assert_eq!(kinds, [r#"["clock-jump"]"#, r#"["kill"]"#]);
}

#[test]
fn output_grows_in_proportion_when_names_hold_ids() {
    let report = always("order '$n' is paid", false, "null");
    let dir = TestDir::with_script(&format!("for n in $(seq 1000); do {report}; done; {IDLE}"));
    dir.explore("--faults none --timelines 1").exits(1).prints("1000 of 1004 properties failed");
    assert_eq!(findings(&dir).len(), 20);
}

#[test]
#[ignore = "is slow"]
fn a_restart_that_repeats_its_properties_meets_no_limit() {
    let line = r#"{"antithesis_assert": {"message": "p&", "display_type": "Reachable"}}"#;
    let script = format!("seq 100000 | sed 's/.*/{line}/' >> $ANTITHESIS_SDK_LOCAL_OUTPUT; {IDLE}");
    let kill = "x-elsewhen: {schedule: [{fault: kill, at: 5s, for: 1s}]}";
    TestDir::with_services(&[("a", &script, "")], kill).run("run .").exits(0).prints("a restarted");
}
