//! Memory errors are found by sanitizers, and are blamed on their authors.

use crate::test_dir::TestDir;

/// A project whose services each run the program that `build` makes, with these arguments.
fn project(build: &str, services: &[(&str, &str)]) -> TestDir {
    let dir = TestDir::with("projects/memory");
    dir.shell(&format!("cd memory && {build}"));
    let services = services.iter().map(|(name, arguments)| {
        format!(
            "{name}: {{image: host, volumes: ['./memory:/app'], command: /app/program {arguments}}}"
        )
    });
    dir.write("compose.yaml", format!("services: {{{}}}", services.collect::<Vec<_>>().join(", ")));
    dir
}

fn descriptions(dir: &TestDir) -> Vec<String> {
    let findings = dir.list("out").into_iter().filter(|name| name.ends_with(".json"));
    let findings = findings.map(|name| dir.json(&format!("out/{name}")));
    findings.filter_map(|it| Some(it["property"]["sighting"]["details"].as_str()?.into())).collect()
}

#[test]
fn a_use_after_free_is_a_finding_with_both_stacks() {
    let dir = project("cc -g -fsanitize=address freed.c -o program", &[("cache", "")]);
    dir.explore("--faults none --duration 2s --timelines 200 --until-failure")
        .exits(1)
        .prints("AddressSanitizer: heap-use-after-free: read in look_up (freed.c:19) < main")
        .prints("freed in evict (freed.c:11)");
    dir.run(&format!("replay {}", dir.finding_in("s.json"))).exits(1).prints("heap-use-after-free");
}

#[test]
fn a_race_that_thread_sanitizer_sees_fails_a_process_that_lives_on() {
    let dir = project("cc -g -fsanitize=thread freed.c -o program", &[("cache", "")]);
    dir.run("run . --faults none --duration 3s")
        .exits(1)
        .prints("logged: ThreadSanitizer: data race");
}

#[test]
#[ignore = "needs Go"]
fn each_data_race_in_go_is_a_finding_of_its_own() {
    let dir = project("go build -race -o program races.go", &[("counter", "")]);
    dir.explore("--faults none --duration 5s --timelines 6").exits(1);
    let found = descriptions(&dir);
    assert_eq!(found.len(), 2, "{found:?}");
    for place in ["main.hit (races.go:8)", "main.miss (races.go:9)"] {
        assert!(found.iter().any(|it| it.matches(place).count() == 2), "{found:?}");
    }
}

#[test]
fn a_wild_pointer_that_reaches_a_neighbour_is_confirmed_as_a_crash() {
    let dir = project("cc -O0 stray.c -o program", &[("stray", ""), ("good", "neighbour")]);
    // This shows that the search's own run, with fast addressing, gets through.
    dir.run("run . --faults none --duration 3s").exits(1).prints("was readable");
    dir.explore("--faults none --duration 3s --timelines 1")
        .exits(1)
        .prints("SIGSEGV")
        .never_says("was readable");
    dir.run(&format!("replay {}", dir.finding_in("s.json"))).exits(1).prints("SIGSEGV");
}
