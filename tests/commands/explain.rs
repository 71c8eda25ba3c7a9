//! `explain` and its parts `shrink` and `cause`, `query`, and `--focus`.

use serde_json::{Value, json};

use crate::episodes::{racing, rotating, server};
use crate::test_dir::{Ran, TestDir};

fn names(list: &Value, key: &str) -> Vec<String> {
    list.as_array()
        .unwrap()
        .iter()
        .filter_map(|entry| entry[key].as_str())
        .map(Into::into)
        .collect()
}

#[test]
#[ignore = "is slow"]
fn a_pause_and_then_a_delay_are_found_shrunk_named_and_found_again() {
    let dir = TestDir::with_bug("sequence-pause-then-delay");
    let random = "explore bug --strategy random --summary s.json";
    dir.run(&format!("{random} --seed 1 --timelines 20000 --until-failure")).exits(1);
    let found = dir.finding_in("s.json");
    assert!(dir.json(&found)["faults"].as_array().unwrap().len() > 2);

    let ran = dir.run(&format!("shrink {found} --jobs 1 --for 10m --summary s.json"));
    ran.exits(1).prints("still fails with 2 faults");
    assert_eq!(names(&dir.json("s.json")["faults"], "name"), ["pause", "delay"]);
    dir.paste(&ran)[0].exits(1).tells("The replay is exact");

    let shrunk = dir.finding_in("s.json");
    let ran =
        dir.run(&format!("cause {shrunk} --jobs 1 --for 10m --timelines 4000 --summary s.json"));
    ran.exits(1).prints("▲ pause").prints("▲ delay");
    assert_eq!(names(&dir.json("s.json")["causes"], "fault"), ["delay", "pause"]);

    let failures = |flags: &str| {
        dir.run(&format!("{random} --seed 2 --timelines 1000 {flags}"));
        dir.json("s.json")["findings"][0]["count"].as_u64().unwrap_or(0)
    };
    let (plain, focused) = (failures(""), failures(&format!("--focus {shrunk}")));
    assert!(focused >= 20 * plain.max(1), "{focused} against {plain}");
}

#[test]
fn focus_leaves_out_faults_that_a_slow_boot_put_after_the_failure() {
    const SECOND: u64 = 1_000_000_000;
    // The cluster is ready after about 30 s, and the service fails after 40 s.
    let script = "sleep 30; touch /tmp/up; sleep 10; exit 1";
    let check = "healthcheck: {test: [CMD, test, -e, /tmp/up], interval: 1s, retries: 99}";
    let dir = TestDir::with_services(&[("one", script, check)], "");
    dir.run("explore . --seed 1 --timelines 1 --summary s.json").exits(1);
    let found = dir.finding_in("s.json");
    let fault = |kind, start: u64| {
        let (start_ns, end_ns) = (start * SECOND, (start + 1) * SECOND);
        json!({"kind": kind, "nodes": ["one"], "start_ns": start_ns, "end_ns": end_ns})
    };
    let focus = || dir.run(&format!("explore . --timelines 1 --focus {found}"));

    dir.edit_json(&found, |finding| {
        finding["timeline"]["faults"] = json!([fault("pause", 5), fault("kill", 20)]);
    });
    focus().tells("Focusing on pause.");

    // A long log loses the line that says when the cluster was ready.
    dir.edit_json(&found, |finding| {
        finding["logs"]["lines"] = json!([]);
        finding["faults"] = json!([fault("pause", 35), fault("kill", 50)]);
    });
    focus().tells("Focusing on pause.");
}

#[test]
#[ignore = "is slow"]
fn a_failure_by_chance_is_placed_in_time_and_needs_no_fault() {
    let dir = TestDir::with_script(
        "sleep 3; n=$(od -An -N1 -tu1 /dev/urandom); echo tossed; sleep 3; [ $n -gt 25 ]",
    );
    let flags = "--seed 1 --faults clock-jump --timelines 200 --until-failure --summary s.json";
    dir.run(&format!("explore . --strategy random {flags}")).exits(1);
    let found = dir.finding_in("s.json");

    dir.run(&format!("cause {found} --jobs 1 --timelines 600 --summary s.json"))
        .exits(1)
        .prints("drew a random number")
        .prints("lucky timing or a random choice");
    let rise = &dir.json("s.json")["causes"][0];
    assert!(rise["fault"].is_null() && rise["after"] == 1.0, "{rise}");
    assert!((3.0..3.5).contains(&rise["time"].as_f64().unwrap()), "{rise}");

    dir.run(&format!("shrink {found} --jobs 1 --summary s.json")).exits(1).prints("with 0 faults");
    let shrunk = dir.finding_in("s.json");
    dir.run(&format!("explore . --focus {shrunk}")).exits(2).tells("it has no fault");
}

#[test]
fn a_failure_by_chance_names_the_fault_that_was_playing_out() {
    let dir = TestDir::with_script("sleep 3; [ $(od -An -N1 -tu1 /dev/urandom) -gt 25 ]");
    let schedule = "\nx-elsewhen: {schedule: [{fault: throttle, at: 1s, for: 4s}]}";
    dir.write("compose.yaml", dir.read("compose.yaml") + schedule);
    dir.run("explore . --seed 1 --timelines 200 --until-failure --summary s.json").exits(1);

    let found = dir.finding_in("s.json");
    dir.run(&format!("cause {found} --jobs 1 --timelines 600 --summary s.json"))
        .prints("a random choice, during: throttle");
    assert_eq!(dir.json("s.json")["causes"][0]["during"][0], "throttle");
}

#[test]
fn a_finding_that_does_not_replay_is_not_explained() {
    let (dir, path) = TestDir::with_finding();
    dir.edit_json(path, |finding| finding["digest"] = "0".repeat(32).into());
    for command in ["shrink", "cause", "explain"] {
        dir.run(&format!("{command} {path}")).exits(3).tells("this is not the timeline");
        dir.run(&format!("{command} absent.json")).exits(2).tells("absent.json");
    }
}

/// Searches with the default settings, which explain what they find.
fn explore_and_explain(dir: &TestDir, flags: &str) -> Ran {
    let flags =
        format!("explore . --seed 1 --jobs 1 --until-failure --out out --summary s.json {flags}");
    dir.command("").args(flags.split_whitespace()).output().unwrap().into()
}

#[test]
fn a_search_tells_where_the_kill_struck_in_every_format() {
    let dir = rotating(r#"unlink("state")"#);
    let told = "A kill ended db, just after the removal of state in `rotate` (server.c:";
    explore_and_explain(&dir, "").exits(1).prints(told);
    let finding = &dir.json("s.json")["findings"][0];
    assert_eq!(names(&finding["story"], "fault"), ["kill"]);
    dir.run(&format!("replay {}", finding["explained"].as_str().unwrap()))
        .exits(1)
        .tells("The replay is exact");
    for format in ["markdown", "junit"] {
        dir.run(&format!("report out --format {format}")).prints("just after the removal of state");
    }
    let page = dir.read("out/report.html");
    assert_eq!(page.matches("state in <code>rotate</code>").count(), 2);
    assert!(
        page.contains("has been shrunk")
            && !page.contains("elsewhen explain")
            && !page.contains("Failure 2")
    );
}

#[test]
#[ignore = "needs Python"]
fn a_story_names_lines_of_python_and_the_work_that_only_the_failure_did() {
    let dir = TestDir::new();
    let source = r#"import os, threading, time
class Störe:
    def rotate(self):
        os.unlink("state")


        open("state", "w").close()
def salvage():
    for number in range(3):
        open(f"salvaged-{number}", "w").close()
    os._exit(1)
def serve():
    if os.path.exists("booted") and not os.path.exists("state"):
        salvage()
    open("state", "w").close()
    open("booted", "w").close()
    while not time.sleep(0.5):
        Störe().rotate()
threading.Thread(target=serve).start()
"#;
    dir.write("server.py", source);
    let project = "services: {db: {image: host, volumes: ['.:/app', /data], working_dir: /data,
  command: /usr/bin/python3 -I /app/server.py}}
x-elsewhen: {faults: [kill]}";
    dir.write("compose.yaml", project);
    dir.explore("--until-failure").exits(1);
    dir.run(&format!("explain {} --jobs 1", dir.finding_in("s.json")))
        .prints(
            "in `server.Störe.rotate` (server.py:4), called from `server.serve` (server.py:18).",
        )
        .prints("began work in `server.salvage` (server.py:10), called from `server.serve`")
        .prints("with 3 calls on files or sockets");
}

#[test]
fn a_story_names_the_work_that_a_fault_sets_off() {
    let source = r#"
#include <time.h>
void beat(int file) { write(file, "x", 1); }
void resync(int file) { for (int part = 0; part < 12; part++) beat(file); }
int main(void) {
    int file = creat("log", 0644);
    for (time_t last = time(0); time(0) - last < 2; usleep(100000)) last = time(0), beat(file);
    resync(file);
    return 1;
}"#;
    let dir = server(source, "", "faults: none, schedule: [{fault: pause, at: 2s, for: 3s}]");
    dir.explore("--duration 8s --until-failure").exits(1);
    dir.run(&format!("cause {} --jobs 1 --timelines 1", dir.finding_in("s.json"))).prints(
        "Then db began work in `resync` (server.c:8), called from `main` (server.c:12), with 12",
    );
}

#[test]
fn a_story_leaves_out_work_that_comes_without_the_fault_too() {
    let source = r#"
#include <time.h>
void beat(int file) { write(file, "x", 1); }
void tidy(int file) { for (int part = 0; part < 12; part++) beat(file); }
int main(void) {
    int file = creat("log", 0644), beats = 0;
    for (time_t start = time(0); time(0) - start < 6; usleep(100000)) beats++, beat(file);
    tidy(file), sleep(1);
    if (beats < 45) return 1;
    pause();
}"#;
    let dir = server(source, "", "faults: none, schedule: [{fault: pause, at: 2s, for: 3s}]");
    dir.explore("--duration 9s --until-failure").exits(1);
    let ran = dir.run(&format!("cause {} --jobs 1 --timelines 1", dir.finding_in("s.json")));
    ran.prints("lacks the last fault passes").never_says("began work");
}

#[test]
fn a_story_that_leaves_faults_out_still_tells_the_luck() {
    let source = r#"
#include <sys/random.h>
int main(void) {
    unsigned char lot;
    sleep(2), getrandom(&lot, 1, 0), sleep(1);
    if (lot < 16) return 1;
    pause();
}"#;
    let pause = |number| format!("{{fault: pause, at: {number}00ms, for: 10ms}}");
    let schedule = Vec::from_iter((1..=9).map(pause)).join(", ");
    let dir = server(source, "", &format!("faults: none, schedule: [{schedule}]"));
    dir.explore("--strategy random --duration 5s --until-failure").exits(1);
    dir.run(&format!("cause {} --jobs 1 --timelines 1", dir.finding_in("s.json")))
        .prints("This story leaves out 1 of the faults.")
        .prints("drew a random number");
}

#[test]
fn the_twin_names_a_branch_that_makes_no_call_and_leaves_out_reports() {
    let source = r#"
#include <time.h>
volatile int is_stale;
void renew(int gap) {
    if (gap > 1)
        is_stale = 1;
}
int main(void) {
    int file = creat("log", 0644);
    for (time_t last; !is_stale; renew(time(0) - last))
        last = time(0), write(file, "x", 1), usleep(100000);
    write(open("/run/elsewhen/sdk.jsonl", O_WRONLY | O_APPEND), "\n", 1);
    return 1;
}"#;
    let dir = server(source, "", "faults: none, schedule: [{fault: pause, at: 2s, for: 3s}]");
    dir.explore("--duration 8s --until-failure").exits(1);
    let ran = dir.run(&format!("cause {} --jobs 1 --timelines 1", dir.finding_in("s.json")));
    let (_, only_failing) = ran.stdout.split_once("Only in the failing one:\n").unwrap();
    let first = only_failing.lines().next().unwrap();
    assert!(first.ends_with("db | took a new branch in `renew` (server.c:10)"), "{}", ran.stdout);
    assert!(!only_failing.contains("sdk.jsonl"), "{}", ran.stdout);
}

#[test]
fn a_lucky_crash_of_a_costly_timeline_is_aimed_at_the_call_that_it_followed() {
    let source = r#"
int main(void) {
    if (access("booted", F_OK) == 0 && access("state", F_OK) != 0) return 1;
    if (access("booted", F_OK) != 0)
        for (volatile long spin = 0; spin < 200000000; spin++);
    creat("state", 0644), creat("booted", 0644);
    for (;;) usleep(150000), unlink("state"), usleep(150000), close(creat("state", 0644));
}"#;
    let dir = server(source, "", "faults: [kill]");
    dir.explore("--strategy random --duration 10s --until-failure").exits(1);
    let found = dir.finding_in("s.json");
    let site = |file: &str| dir.json(file)["timeline"]["faults"][0]["trigger"]["site"].clone();
    assert_eq!(site(&found), Value::Null);
    dir.run(&format!("shrink {found} --jobs 1")).exits(1).prints("still fails with 1 fault");
    assert!(site(&found.replace(".json", "-shrunk.json")).is_u64());
}

#[test]
fn a_race_is_told_with_both_its_lines() {
    let dir = racing();
    explore_and_explain(&dir, "")
        .exits(1)
        .prints(" in `work` (server.c:")
        .prints("ran `withdraw` (server.c:");
}

#[test]
fn a_search_can_leave_its_findings_unexplained() {
    let dir = TestDir::with_script("exit 1");
    explore_and_explain(&dir, "--no-explain").exits(1).never_says("Explaining");
    assert!(dir.list("out").iter().all(|name| !name.contains("why")));
    dir.run(&format!("explain {}", dir.finding_in("s.json")))
        .exits(1)
        .prints("It needs no fault and no luck");
}

#[test]
fn the_lost_write_that_recovery_reads_comes_before_a_busy_log() {
    let source = r#"
void save(void) { write(open("meta", O_WRONLY), "important", 9); }
int main(void) {
    if (access("booted", F_OK) == 0) {
        if (lseek(open("meta", O_RDONLY), 0, SEEK_END) == 0) return puts("meta is gone"), 1;
        pause();
    }
    creat("booted", 0644), creat("meta", 0644);
    int log = creat("log", 0644);
    sync();
    write(creat("other", 0644), "x", 1);
    save();
    for (int line = 0; line < 300; line++) write(log, "line\n", 5);
    pause();
}"#;
    let dir = server(source, "", "faults: none, schedule: [{fault: power, at: 1s, for: 1s}]");
    dir.explore("--duration 4s --until-failure").exits(1);
    let found = dir.finding_in("s.json");
    dir.run(&format!("replay {found}")).prints("db /data/meta: ");
    let ran = dir.run(&format!("explain {found} --jobs 1"));
    let first = ran.stdout.split_once("lost to a fault:\n").unwrap().1.lines().next().unwrap();
    for part in ["/data/meta: ", "in `save`", "Recovery then looked at this file"] {
        assert!(first.contains(part), "{}", ran.stdout);
    }
    ran.prints("Only in the failing one:").prints("db | meta is gone");
}

#[test]
fn a_deadlock_has_every_threads_stack() {
    let source = r#"
#include <pthread.h>
pthread_mutex_t locks[2];
void take_both(int first) { pthread_mutex_lock(locks + first); sleep(1); pthread_mutex_lock(locks + !first); }
void *refund(void *unused) { take_both(1); return 0; }
int main(void) { pthread_t thread; pthread_create(&thread, 0, refund, 0); take_both(0); }"#;
    let dir = server(source, "", "faults: none");
    dir.explore("--until-failure").exits(1);
    let ran = dir.run(&format!("explain {} --jobs 1", dir.finding_in("s.json")));
    ran.prints("thread 2 (server) waits in futex").prints("refund at ").prints("main at ");
}

#[test]
#[ignore = "needs Go"]
fn a_hang_has_the_goroutines_of_every_process() {
    let dir = TestDir::new();
    let source = r#"package main
import ("os"; "time")
func first() { time.Sleep(time.Hour) }
func second() { time.Sleep(time.Hour) }
func main() {
    if len(os.Args) > 1 { first() }
    second()
}"#;
    dir.write("main.go", source);
    dir.shell("go build main.go");
    let project = "services: {db: {image: host, volumes: ['.:/app', /data], working_dir: /data,
  command: sh -c 'test -e ran && touch stuck; touch ran; /app/main 1 & /app/main',
  healthcheck: {test: 'test ! -e /data/stuck', interval: 1s}}}
x-elsewhen: {faults: none, schedule: [{fault: kill, at: 1s, for: 1s}]}";
    dir.write("compose.yaml", project);
    dir.explore("--timelines 1").exits(1);
    dir.run(&format!("cause {} --jobs 1 --timelines 1", dir.finding_in("s.json")))
        .prints("main.first at ")
        .prints("main.second at ");
}

#[test]
fn a_query_counts_the_timelines_that_logged_something() {
    let script = "coin() { [ $(od -An -N1 -tu1 /dev/urandom) -gt 127 ]; }; echo begin
        coin && { echo 'opened [a.*]'; coin && echo closed || exit 1; }; sleep 1";
    let dir = TestDir::with_script(script);
    dir.explore("--strategy random --faults none --timelines 40").exits(1);
    let failures = dir.json("s.json")["findings"][0]["count"].as_u64().unwrap();
    let ask = |flags: &str| {
        dir.run(&format!("query out {flags} --summary q.json"))
            .exits(0)
            .prints("Replayed 40 of 40");
        ["fitting", "fitting_failed", "others_failed"]
            .map(|key| dir.json("q.json")["query"][key].as_u64().unwrap())
    };
    assert_eq!(ask("--logged 'opened [a.*]' --without closed"), [failures, failures, 0]);
    assert!(matches!(ask("--logged 'one | opened' --before closed"), [(1..), 0, _]));
    assert_eq!(ask("--logged 'one | [a.*]' --without 'one | osed'"), [failures, failures, 0]);
    assert_eq!(
        ["closed --before opened", "o.ened", "'two | opened'"]
            .map(|it| ask(&format!("--logged {it}"))),
        [[0, 0, failures]; 3]
    );
    dir.run("query out --show 1").exits(0).prints("one | opened").never_says("closed");
    dir.run("query out --show 41").exits(2).tells("1 to 40");
    TestDir::with("samples/format-1")
        .run("query format-1 --logged x")
        .exits(2)
        .tells("another version");
}
