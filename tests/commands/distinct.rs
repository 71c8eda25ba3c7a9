//! Which failures get a finding of their own.

use crate::desk::Desk;

const BUILD_C: &str = "cc -O0 -o app/program crashes/twofold.c";

#[test]
fn each_distinct_failure_has_a_finding_and_a_count() {
    let desk = Desk::with_script("exit $(( $(od -An -N1 -tu1 /dev/urandom) % 2 + 1 ))");
    let flags = "--strategy random --seed 1 --timelines 20 --faults none --summary s.json";
    let ran = desk.run(&format!("explore . {flags}"));
    ran.exits(1).prints("status 1").prints("status 2").prints("of 20 timelines, first after");
    let summary = desk.json("s.json");
    let [one, other] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary}") };
    assert_eq!(one["count"].as_u64().unwrap() + other["count"].as_u64().unwrap(), 20);
    assert_ne!(one["finding"], other["finding"]);
}

/// The log of each finding, after twenty timelines that all fail.
fn findings_of(build: &str, arguments: &str) -> (Desk, Vec<String>) {
    let desk = Desk::with("projects/crashes");
    desk.shell(&format!("mkdir app; {build}"));
    let service =
        format!("image: host, volumes: ['./app:/app'], command: /app/program {arguments}");
    desk.write("compose.yaml", format!("services: {{shop: {{{service}}}}}"));
    let flags = "--strategy random --seed 1 --timelines 20 --faults none --summary s.json";
    desk.run(&format!("explore . {flags} --out out")).exits(1);
    let summary = desk.json("s.json");
    let findings = summary["findings"].as_array().unwrap();
    assert_eq!(findings.iter().map(|it| it["count"].as_u64().unwrap()).sum::<u64>(), 20);
    let log = |path: &str| desk.json(path)["logs"].to_string();
    let logs = findings.iter().map(|it| log(it["finding"].as_str().unwrap())).collect();
    (desk, logs)
}

#[track_caller]
fn has_one_each(logs: &[String], messages: [&str; 2]) {
    let counts = messages.map(|text| logs.iter().filter(|log| log.contains(text)).count());
    assert_eq!((logs.len(), counts), (2, [1, 1]), "{logs:#?}");
}

#[test]
fn two_panics_in_a_stripped_go_program_are_two_findings() {
    let build = "CGO_ENABLED=0 go build -ldflags='-s -w' -o app/program crashes/twofold.go";
    let (desk, logs) = findings_of(build, "");
    has_one_each(&logs, ["index out of range", "nil map"]);
    let report = desk.run("report out --format markdown");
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
