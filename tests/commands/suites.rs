//! Ordinary suites under faults. The guide's test finds a real bug with one.

use crate::test_dir::{IDLE, TestDir, property};

const REDIS: &str =
    "redis-server --dir /var/tmp --appendonly yes --appendfsync always --protected-mode no";
const HEALTH: &str = "healthcheck: {test: [CMD, redis-cli, ping], interval: 1s}";
const AFTER_DB: &str = "depends_on: {db: {condition: service_healthy}}";
/// `ask` gives up at once, and `insist` tries again. `check` prints TAP.
const HELPERS: &str = r##"echo 'TAP version 13'
    ask() { redis-cli -h db "$@" 2>&1; }
    insist() { redis-cli -h db "$@" 2>/dev/null || ask "$@"; }
    check() { if [ "$2" = "$3" ]; then echo "ok 1 - $1"; else echo "not ok 1 - $1"; echo "# got $2"; exit 1; fi; }
"##;

fn with_redis(before_start: &str, tests: &str) -> TestDir {
    let (server, suite) = (format!("{before_start} exec {REDIS}"), format!("{HELPERS} {tests}"));
    let services = [("db", &*server, HEALTH), ("tests", &suite, AFTER_DB)];
    TestDir::with_services(&services, "x-elsewhen: {faults: [kill]}")
}

/// After each start but the first, the key `open` is missing for so many seconds.
fn closed_for(seconds: &str) -> String {
    let open = "until redis-cli set open yes; do sleep 0.01; done";
    let close = format!("until redis-cli del open; do sleep 0.01; done; sleep {seconds}");
    format!("(if [ -e /started ]; then {close}; fi; touch /started; {open}) &")
}

#[test]
#[ignore = "needs Redis"]
fn a_test_that_gives_up_on_a_request_is_untested_and_no_finding() {
    let dir = with_redis("", r#"check "a write works" "$(ask set a 1)" OK"#);
    dir.explore("--timelines 15")
        .exits(0)
        .prints("as a request failed in an outage: a write works");
    assert_eq!(property(&dir.json("s.json"), "a write works")["status"], "passed");

    let shown = format!("{AFTER_DB}, x-elsewhen: {{outages: shown}}");
    dir.write("compose.yaml", dir.read("compose.yaml").replace(AFTER_DB, &shown));
    dir.run("explore . --seed 1 --jobs 1 --timelines 200 --until-failure")
        .exits(1)
        .prints("a write works failed");
}

#[test]
#[ignore = "needs Redis"]
fn a_test_that_cannot_bear_a_stopped_clock_is_no_finding() {
    let tests = r#"insist set a 1 ex 5; insist ping; check "a key lasts" "$(insist get a)" 1"#;
    with_redis("", tests).explore("--timelines 10").exits(0).prints("outage: a key lasts");
}

#[test]
#[ignore = "needs Redis"]
fn a_system_that_catches_up_late_passes_and_one_that_never_does_fails() {
    let tests = r#"insist ping; check "it is open" "$(insist get open)" yes"#;
    with_redis(&closed_for("600"), tests).explore("--timelines 4").exits(0);
    let never = with_redis(&closed_for("infinity"), tests);
    never.explore("--timelines 10 --until-failure").exits(1).prints("it is open failed");
    never.run(&format!("replay {}", never.finding_in("s.json"))).exits(1).prints("stand still");
}

#[test]
#[ignore = "needs Redis"]
fn the_second_run_judges_a_suite_that_never_retries() {
    let dir = with_redis(&closed_for("infinity"), r#"check "it is open" "$(ask get open)" yes"#);
    dir.explore("--timelines 20 --until-failure")
        .exits(1)
        .prints("failed when the suite ran again");

    let once = with_redis(
        "",
        r#"check "it is new" "$(insist setnx a 1; insist ping)" "$(printf '1\nPONG')""#,
    );
    once.run("run . --seed 1 --faults kill").never_says("runs again");
}

fn alone(tests: &str) -> TestDir {
    let services = [("db", IDLE, ""), ("tests", tests, "depends_on: [db]")];
    TestDir::with_services(&services, "x-elsewhen: {faults: none}")
}

#[test]
fn each_case_in_junit_xml_is_a_property() {
    let cases = r#"<testcase classname="A" name="good"/><testcase classname="A" name="bad[1]"><failure message="1 &lt; 2"/></testcase>"#;
    let dir =
        alone(&format!("cd /tmp; echo '<testsuite>{cases}</testsuite>' > results.xml; exit 1"));
    dir.explore("--timelines 50")
        .exits(1)
        .prints("A.bad[1] failed: 1 < 2")
        .prints("failed in all 3 runs");
    let summary = dir.json("s.json");
    assert_eq!(
        ["A.good", "A.bad"].map(|it| &property(&summary, it)["status"]),
        ["passed", "failed"]
    );
    assert_eq!(summary["timelines"], 1);
    assert_eq!(summary["findings"].as_array().unwrap().len(), 1);
}

#[test]
fn a_suite_that_runs_no_test_is_no_pass() {
    for status in [0, 5] {
        let dir = alone(&format!("echo 'no tests ran in 0.01s'; exit {status}"));
        dir.explore("--timelines 50").exits(3).tells("tests ran no test");
    }
}
