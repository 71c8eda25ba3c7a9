//! Projects that follow Antithesis's conventions.

use crate::test_dir::{EXAMPLES, Ran, TestDir, property};

const READY: &str =
    r#"echo '{"antithesis_setup": {"status": "complete"}}' >>$ANTITHESIS_OUTPUT_DIR/sdk.jsonl"#;

/// A project of two services, with one template of shell scripts on the first.
fn with_template(commands: &[(&str, &str)], settings: &str) -> TestDir {
    let dir = TestDir::new();
    dir.shell("mkdir -p opt/test/v1/t");
    for (name, script) in commands {
        dir.write(&format!("opt/test/v1/t/{name}"), format!("#!/bin/sh\n{script}\n"));
    }
    dir.write("opt/main", format!("{READY}; exec sleep 1000"));
    dir.shell("chmod -R +x opt");
    let compose = "services:
  client: {image: host, volumes: ['./opt:/opt/antithesis'], command: sh /opt/antithesis/main, x-elsewhen: {faults: false}}
  server: {image: host, command: sleep 1000}";
    dir.write("compose.yaml", format!("{compose}\nx-elsewhen: {{{settings}}}"));
    dir
}

#[derive(Default)]
struct Overlaps {
    /// Each command that started, with those that ran at that moment.
    starts: Vec<(String, Vec<String>)>,
    /// The commands during which a fault struck.
    disturbed: Vec<String>,
}

fn overlaps(log: &str) -> Overlaps {
    let (mut seen, mut running) = (Overlaps::default(), Vec::<String>::new());
    for line in log.lines() {
        let name = line.split_once("client: t/").map(|(_, rest)| rest.split('_').next().unwrap());
        match name {
            Some(name) if line.contains("starts as") => {
                seen.starts.push((name.into(), running.clone()));
                running.push(name.into());
            }
            Some(name) => _ = running.remove(running.iter().position(|it| it == name).unwrap()),
            None if line.contains("| fault: ") => seen.disturbed.extend(running.clone()),
            None => {}
        }
    }
    seen
}

#[test]
fn each_prefix_keeps_its_rule() {
    let names = "first_a first_b parallel_driver_a serial_driver_a singleton_driver_a anytime_a \
        eventually_a finally_a helper_a";
    let commands: Vec<_> = names.split(' ').map(|name| (name, "sleep 0.7")).collect();
    let (dir, mut all) = (with_template(&commands, "faults: [pause]"), Vec::new());
    for seed in 1..=16 {
        let ran = dir.run(&format!("run . --seed {seed} --duration 16s"));
        // At some seeds the commands are over before the first fault.
        ran.exits(if ran.stdout.contains("| fault: ") { 0 } else { 3 }).never_says("helper");
        let Overlaps { starts, disturbed } = overlaps(&ran.stdout);
        let count = |names: &[&str]| starts.iter().filter(|it| names.contains(&&*it.0)).count();
        assert_eq!((&*starts[0].0, count(&["first"])), ("first", 1));
        assert!(["eventually", "finally"].contains(&&*starts.last().unwrap().0));
        assert_eq!(count(&["eventually", "finally"]), 1);
        assert!(count(&["singleton"]) == 0 || count(&["singleton", "parallel", "serial"]) == 1);
        assert!(disturbed.iter().all(|it| it != "first" && it != "finally"), "seed {seed}");
        for (name, beside) in starts {
            let allowed: &[_] = match &*name {
                "parallel" => &["parallel", "anytime"],
                "serial" | "singleton" => &["anytime"],
                "anytime" | "eventually" => &["parallel", "serial", "singleton", "anytime"],
                _ => &[],
            };
            assert!(beside.iter().all(|it| allowed.contains(&&**it)), "{name} beside {beside:?}");
            all.extend(beside.iter().map(|it| format!("{name} beside {it}")).chain([name.clone()]));
        }
        all.extend(disturbed.iter().map(|it| format!("fault in {it}")));
    }
    for expected in [
        "serial",
        "singleton",
        "eventually",
        "finally",
        "parallel beside parallel",
        "fault in parallel",
    ] {
        assert!(all.iter().any(|it| it == expected), "no timeline had `{expected}`");
    }
}

#[test]
fn a_failing_command_fails_its_property_and_a_misnamed_one_is_pointed_out() {
    let dir = with_template(&[("parallel_driver_a", "exit 3"), ("driver", "")], "faults: none");
    let ran = dir.run("run . --duration 3s");
    ran.exits(1)
        .prints("FAILED       t/parallel_driver_a exits with status 0")
        .tells("t/driver is ignored");
}

#[test]
fn a_command_can_stop_the_faults() {
    let script = "sleep 2; $ANTITHESIS_STOP_FAULTS 5; echo calm; sleep 4.9; echo over";
    let faults = "faults: [pause], schedule: [{fault: kill, nodes: [server], at: 1500ms, for: 1m}]";
    let ran = with_template(&[("singleton_driver_a", script)], faults).run("run . --duration 30s");
    let (before, after) =
        ran.exits(0).stdout.split_once("| over").unwrap().0.split_once("| calm").unwrap();
    assert!(before.contains("fault: kill") && !after.contains("fault: "), "{}", ran.stdout);
    assert!([before, after].concat().contains("server restarted"), "{}", ran.stdout);
}

#[test]
fn a_malformed_line_is_reported_once() {
    let script = r#"echo "{garbled $$" >>$ANTITHESIS_OUTPUT_DIR/sdk.jsonl"#;
    let ran =
        with_template(&[("serial_driver_a", script)], "faults: none").run("run . --duration 5s");
    assert!(ran.exits(0).stdout.matches("starts as").count() > 2);
    assert_eq!(ran.stderr.matches("sdk.jsonl is ignored").count(), 1, "{}", ran.stderr);
}

#[test]
#[ignore = "needs Go, Java and Python"]
fn the_example_uses_four_sdks_and_its_bug_is_found() {
    let (dir, example) = (TestDir::new(), shlex::try_quote(EXAMPLES).unwrap() + "/antithesis");
    let built = shlex::try_quote(concat!(env!("CARGO_TARGET_TMPDIR"), "/antithesis")).unwrap();
    dir.shell(&format!("{example}/build-images {built}"));
    let project = format!(
        "{example}/config --duration 12s --summary s.json \
         --image ledger-server=oci:{built}/oci:server --image ledger-client=oci:{built}/oci:client"
    );
    let mut passed = Vec::new();
    for seed in [1, 3] {
        let ran = dir.run(&format!("run {project} --seed {seed} --faults none"));
        // Only the catalogs of Java's classes and Python's files know of these.
        ran.exits(0).prints("not reached  an audit meets an outage");
        ran.prints("a command names an unknown check");
        let summary = dir.json("s.json");
        let all = summary["properties"].as_array().unwrap().iter();
        passed.extend(all.filter(|it| it["status"] == "passed").map(|it| it["name"].clone()));
    }
    for name in
        ["each deposit counts once", "the total never falls", "the property-based tests pass"]
    {
        assert!(passed.contains(&name.into()), "`{name}` is not among {passed:?}");
    }

    // With the default faults this takes from two timelines to hundreds, and no seed fixes how
    // many: each build of the images is another input.
    let search = "--seed 1 --jobs 1 --timelines 200 --until-failure";
    dir.run(&format!("explore {project} -f {example}/aimed-kills.yaml {search}")).exits(1);
    let finding = dir.finding_in("s.json");
    assert_eq!(dir.json(&finding)["property"]["name"], "each deposit counts once");
    assert_eq!(property(&dir.json("s.json"), "the journal is whole")["status"], "passed");
    dir.run(&format!("replay {finding}")).exits(1).tells("The replay is exact");
    let swaps = project.split_once("s.json").unwrap().1;
    let mut mended =
        dir.command(&format!("replay {finding} --against {example}/config {swaps} --timelines 1"));
    let mended = Ran::from(mended.env("MENDED", "1").output().unwrap());
    // One timeline shows that the failure has gone, but is too few to claim a fix.
    mended.exits(3).prints("passed       each deposit counts once").tells("no verdict on the fix");
}
