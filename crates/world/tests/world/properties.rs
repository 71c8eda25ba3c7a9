//! What guests report, and the built-in property.

use crate::trial::run;

fn reporting(lines: &[&str]) -> String {
    let script: String = lines
        .iter()
        .map(|line| {
            format!("        echo '{line}' >> $$ANTITHESIS_OUTPUT_DIR/sdk.jsonl; sleep 1\n")
        })
        .collect();
    format!(
        "x-elsewhen: {{ready: message}}\nservices:\n  a:\n    image: host\n    \
         command:\n      - sh\n      - -c\n      - |\n{script}"
    )
}

#[test]
fn the_first_false_sighting_of_an_always_is_its_violation() {
    let assertion = |condition: bool, n: u32| {
        format!(
            r#"{{"antithesis_assert": {{"message": "m", "assert_type": "always", "must_hit": true, "hit": true, "condition": {condition}, "details": {{"n": {n}}}, "location": {{"file": "a.sh", "begin_line": {n}}}}}}}"#
        )
    };
    let lines = [assertion(true, 1), assertion(false, 2), assertion(false, 3)];
    let trial = run(&reporting(&lines.each_ref().map(String::as_str)), 10);
    let violation = trial.outcome.properties["m"].violation().unwrap();
    assert_eq!(
        (&violation.details["n"], violation.location.as_deref()),
        (&2.into(), Some("a.sh:2"))
    );
    // The second is at another place, so it is another failure.
    assert_eq!(trial.times_of("property failed on a: m"), [1.0, 2.0]);
}

#[test]
fn a_bad_line_gets_a_warning_and_costs_no_other_line() {
    let trial = run(&reporting(&["{oops", r#"{"antithesis_setup": {"status": "complete"}}"#]), 10);
    assert_eq!(trial.times_of("the cluster is ready"), [1.0]);
    assert!(trial.outcome.warnings[0].starts_with("a: a line of sdk.jsonl is ignored"));
}

#[test]
fn a_child_that_crashes_fails_the_built_in_property() {
    let trial = run(
        r#"services: {a: {image: host, command: [sh, -c, 'perl -e "unpack q(p), pack q(Q), 8"; true']}}"#,
        10,
    );
    assert!(trial.exit_failure().unwrap().contains("SIGSEGV"), "{:?}", trial.exit_failure());
}

#[test]
fn a_child_that_fails_or_is_killed_does_not() {
    let compose =
        "services: {a: {image: host, command: sh -c '/bin/false; sleep 9 & kill -9 $$!; wait'}}";
    assert_eq!(run(compose, 10).exit_failure(), None);
}
