//! The search's episodes: faults at places in the code, and what the report says of them.

use serde_json::Value;

use crate::test_dir::{EXAMPLES, Ran, TestDir};

/// A project whose server is this C program, with a volume for its working folder.
pub fn server(source: &str, keys: &str, settings: &str) -> TestDir {
    let dir = TestDir::new();
    let headers = ["fcntl", "stdio", "stdlib", "unistd"].map(|it| format!("#include <{it}.h>\n"));
    dir.write("server.c", headers.concat() + source);
    dir.shell("cc -g -o server server.c");
    dir.write(
        "compose.yaml",
        format!(
            "services: {{db: {{image: host, volumes: ['.:/app', /data], working_dir: /data,
  command: /app/server, {keys}}}}}
x-elsewhen: {{{settings}}}"
        ),
    );
    dir
}

/// The faults that took effect in the finding, which replays.
fn faults_found(dir: &TestDir) -> Vec<Value> {
    dir.explore("--timelines 1500 --until-failure").exits(1);
    let path = dir.finding_in("s.json");
    dir.run(&format!("replay {path}")).exits(1).tells("The replay is exact");
    dir.json(&path)["faults"].as_array().unwrap().clone()
}

/// Once in a thousand writes it replaces its state, and for an instant has none.
const ROTATING: &str = r#"
void put(const char *name) { int file = creat(name, 0644); write(file, "x", 1); close(file); }
void rotate(void) { put("next"); GAP; rename("next", "state"); }
void never_called(int count) { while (count--) put("unused"); }
int main(void) {
    if (access("log", F_OK) != 0) put("state");
    if (access("state", F_OK) != 0) return 3;
    for (int count = 1;; count++) { put("log"); usleep(5000); if (count % 1000 == 0) rotate(); }
}"#;

pub fn rotating(gap: &str) -> TestDir {
    server(&ROTATING.replace("GAP", gap), "", "faults: [kill]")
}

#[test]
fn a_kill_finds_a_window_of_microseconds_and_a_rebuild_keeps_the_place() {
    let dir = rotating(r#"unlink("state")"#);
    let trigger = &faults_found(&dir).pop().unwrap()["trigger"];
    assert_eq!(
        (&trigger["event"], &trigger["functions"][1]),
        (&"after-unlink".into(), &"rotate".into())
    );
    let against = format!("replay {} --against . --jobs 1", dir.finding_in("s.json"));
    dir.shell("cc -O1 -fno-inline -o server server.c");
    dir.run(&against).exits(1);
    dir.shell(r#"sed -i 's/unlink("state");//' server.c && cc -o server server.c"#);
    dir.run(&against).exits(0).prints("Fixed: ");
}

#[test]
fn the_report_counts_the_places_tried_and_names_the_functions_not_reached() {
    let dir = rotating("");
    dir.explore("--timelines 100").exits(0).tells("known places in the code");
    let search = &dir.json("s.json")["search"];
    assert!(search["places_tried"].as_u64() >= Some(5), "{search}");
    assert!(search["places_tried"].as_u64() <= search["places"].as_u64());
    let page = dir.read("out/report.html");
    assert!(page.contains("<code>never_called</code>") && !page.contains("<code>main</code>"));
}

#[test]
fn a_second_kill_finds_a_window_in_recovery() {
    let source = r#"
void put(const char *name) { close(creat(name, 0644)); }
int main(void) {
    if (access("torn", F_OK) == 0) return 3;
    if (access("begun", F_OK) == 0) { put("torn"); unlink("torn"); }
    for (int count = 1;; count++) {
        unlink("begun"); put("log"); usleep(5000);
        if (count % 1000 == 0) put("begun");
    }
}"#;
    let faults = faults_found(&server(source, "", "faults: [kill]"));
    assert!(
        faults.len() >= 2 && faults.iter().any(|it| it["trigger"]["file"] == "begun"),
        "{faults:?}"
    );
}

#[test]
fn a_kill_in_the_first_boot_finds_a_setup_that_cannot_be_repeated() {
    let source = r#"
int main(void) {
    if (access("made", F_OK) != 0) { close(creat("made", 0644)); close(creat("state", 0644)); }
    if (access("state", F_OK) != 0) return 3;
    pause();
}"#;
    let healthcheck = "healthcheck: {test: [CMD, test, -e, /data/state], interval: 1s}";
    let faults = faults_found(&server(source, healthcheck, "faults: [kill]"));
    assert_eq!((faults.len(), &faults[0]["at_boot"]), (1, &true.into()));
}

#[test]
fn a_service_that_gives_up_over_a_fault_in_the_first_boot_is_no_failure() {
    let setup =
        "[ -e /data/made ] && touch /shared/again; touch /data/made /shared/up; sleep infinity";
    let report = crate::test_dir::SETUP;
    let client = format!("sleep 5; [ -e /shared/again ] && exit 1; {report}");
    let services = [
        ("db", setup, "volumes: [/data, 'shared:/shared']"),
        ("client", &client, "volumes: ['shared:/shared'], x-elsewhen: {faults: false}"),
    ];
    let more = "volumes: {shared: {}}\nx-elsewhen: {ready: message, faults: [kill]}";
    let dir = TestDir::with_services(&services, more);
    dir.explore("--timelines 100").exits(0);
    assert!(dir.read("out/report.html").contains("kill at disk calls of the first boot"));
}

/// A thread checks a job and then uses it, and another withdraws it for an instant twice a second.
const RACING: &str = r#"
#include <pthread.h>
int *volatile job, payload;
void withdraw(void) { job = 0; usleep(20000); job = &payload; }
void *supervise(void *unused) { for (;;) { usleep(500000); withdraw(); } }
int work(void) { return job ? *job : 0; }
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, supervise, 0);
    for (int log = creat("log", 0644);; usleep(7000)) {
        write(log, "x", 1);
        for (volatile int count = 0; count < 20000; count++) {}
        work();
    }
}"#;

pub fn racing() -> TestDir {
    server(RACING, "", "faults: [thread-pause]")
}

#[test]
fn a_held_thread_finds_a_window_of_two_instructions() {
    let faults = faults_found(&racing());
    assert_eq!(faults.last().unwrap()["kind"], "thread-pause");
}

#[test]
#[ignore = "needs Python and SQLite 3.51.2"]
fn sqlites_race_is_found() {
    let dir = TestDir::new();
    let project = shlex::try_quote(EXAMPLES).unwrap() + "/sqlite";
    let mut explore = dir.command(&format!("explore {project} --seed 1 --jobs 1 --until-failure"));
    let library = format!("{}/target/tools/sqlite/lib", crate::test_dir::ROOT);
    Ran::from(explore.env("SQLITE_LIBRARY_FOLDER", library).output().unwrap()).exits(1);
}
