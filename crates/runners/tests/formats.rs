//! The files in `outputs` are what the runners printed and wrote for small suites of ours.

use elsewhen_runners::{Results, is_failed_request, plain};

fn of_output(text: &str) -> Results {
    let lines = Vec::from_iter(text.lines().map(plain));
    Results::of_output(&Vec::from_iter(lines.iter().map(|line| &**line)))
}

/// Each failure is given by its name, and a part of its message.
fn check(results: Results, passed: &[&str], failed: &[(&str, &str)]) {
    assert!(results.has_runner && results.has_tests, "{results:?}");
    assert_eq!(Vec::from_iter(&results.passed), passed);
    let names = Vec::from_iter(results.failed.iter().map(|it| &*it.name));
    assert_eq!(names, Vec::from_iter(failed.iter().map(|it| it.0)));
    for (failure, (_, message)) in results.failed.iter().zip(failed) {
        assert!(failure.message.contains(message), "{failure:?}");
    }
}

#[test]
fn pytest_is_read_at_any_verbosity() {
    let bad = ("test_a.py::test_bad[a b]", "cut by the terminal assert 'a b' == 'c'");
    let error = ("test_a.py::test_error", "ConnectionError: refused");
    let method = ("test_a.py::TestK::test_m", "AssertionError: 1 != 2");
    let passed = ["test_a.py::TestK::test_n", "test_a.py::test_bad[c]", "test_a.py::test_good"];
    let verbose = include_str!("outputs/pytest-verbose.txt");
    check(of_output(verbose), &passed, &[bad, error, method]);
    check(of_output(&verbose.replace('\n', "\r\n")), &passed, &[bad, error, method]);
    check(of_output(include_str!("outputs/pytest-colours.txt")), &[], &[bad, method, error]);
    let cut = (bad.0, "the stock is wrong");
    check(of_output(include_str!("outputs/pytest-quiet.txt")), &[], &[cut, method, error]);
    check(of_output("t.py .s.    [100%]\n=== 2 passed in 0.01s ==="), &["the tests in t.py"], &[]);
}

#[test]
fn go_gives_the_subtest_and_its_last_words() {
    let failed = [("TestBad/sub_one", "a_test.go:4: sold 2 of 1"), ("TestZPanic", "nil map")];
    check(of_output(include_str!("outputs/go.txt")), &[], &failed);
    check(of_output(include_str!("outputs/go-verbose.txt")), &["TestGood"], &failed);
    let hang = "panic: test timed out after 10m0s\n\trunning tests:\nFAIL\tm\t600.0s";
    check(of_output(hang), &[], &[("the tests in m", "timed out")]);
}

#[test]
fn the_other_runners_are_read() {
    let rust =
        [("t::bad", "src/lib.rs:1:62: assertion `left == right` failed: sold twice left: 1")];
    check(of_output(include_str!("outputs/cargo.txt")), &["t::good"], &rust);
    check(of_output(include_str!("outputs/nextest.txt")), &["t::good"], &rust);
    for text in [include_str!("outputs/tap.txt"), include_str!("outputs/node.txt")] {
        check(of_output(text), &["good"], &[("bad one", "strictly equal: 1 !== 2")]);
    }
    let python = [("test_m", "AssertionError: 1 != 2")];
    check(of_output(include_str!("outputs/unittest.txt")), &["test_n"], &python);
    let java = [("SumTest.bad", "AssertionFailedError: expected: <2> but was: <1>")];
    check(of_output(include_str!("outputs/surefire.txt")), &[], &java);
    check(Results::of_reports([include_str!("outputs/surefire.xml")]), &["SumTest.good"], &java);
}

#[test]
fn a_report_may_have_a_byte_order_mark_and_other_files_are_passed_over() {
    let text = format!("\u{feff}{}", include_str!("outputs/pytest.xml"));
    let results = Results::of_reports(["<project/>", "<testsuite", &text]);
    assert_eq!((results.passed.len(), results.failed.len()), (3, 3));
    assert!(!Results::of_reports(["<project/>"]).has_runner);
}

#[test]
fn a_run_with_no_test_is_told_from_a_pass() {
    let outputs = [
        "7 deselected in 0.01s",
        "=== no tests ran in 0.00s ===",
        "=== 2 skipped in 0.00s ===",
        "testing: warning: no tests to run\nPASS\nok  \tm\t0.002s",
        "ok  \tm\t0.004s [no tests to run]",
        "ok  \tm\t(cached)",
        "?   \tm\t[no test files]",
        "running 0 tests\ntest result: ok. 0 passed; 0 failed; 0 ignored",
        "TAP version 13\nok 1 - slow # SKIP\n1..1",
        "[INFO] No tests to run.",
        "Ran 0 tests in 0.000s",
    ];
    for output in outputs {
        let results = of_output(output);
        assert!(results.has_runner && !results.has_tests, "{output}");
    }
    assert!(!of_output("ok 12 deposits\ndone in 3s").has_runner);
}

#[test]
fn a_failed_request_is_told_from_a_wrong_answer() {
    let requests = [
        "assert 502 == 400",
        "a_test.go:9: Post \"http://api/pay\": EOF",
        "a_test.go:9: got status 500",
        "TypeError: fetch failed",
    ];
    let answers = ["assert 'pending' == 'fulfilled'", "the balance is 500, want 1000"];
    assert!(requests.into_iter().all(is_failed_request));
    assert!(!answers.into_iter().any(is_failed_request));
}
