use super::*;

fn read(log: &str) -> Transcript {
    let mut transcript = Transcript::default();
    log.lines().for_each(|line| transcript.read(line, true, 0));
    transcript
}

fn diagnosis(log: &str) -> Diagnosis {
    read(log).take_diagnoses("exit", 0, &Delay::default()).remove(0)
}

fn python(function: &str, last: &str) -> String {
    format!(
        "Traceback (most recent call last):\n  File \"/a.py\", line 3, in {function}\n    go()\n{last}\n"
    )
}

fn java(first: &str, function: &str) -> String {
    format!("{first}\n\tat a.B.{function}(B.java:7)\n\tat a.B.main(B.java:2)\n")
}

fn node(first: &str, function: &str) -> String {
    format!("/a.js:1\nthrow e\n^\n\n{first}\n    at {function} (/a.js:1:7)\n\nNode.js v20.1.0\n")
}

fn go(first: &str, function: &str) -> String {
    format!(
        "{first}\n\ngoroutine 17 [running]:\nmain.{function}(0xc000012345)\n\t/a.go:9 +0x1d\n\n"
    )
}

fn rust(message: &str, file: &str) -> String {
    format!("thread 'worker-3' panicked at src/{file}.rs:4:5:\n{message}\nnote: run with more\n")
}

#[test]
fn each_language_is_told_apart_by_message_and_stack_and_not_by_numbers() {
    let formats: [fn(&str, &str) -> String; 5] = [
        |message, function| python(function, &format!("OSError: {message}")),
        |message, function| java(&format!("java.io.IOException: {message}"), function),
        |message, function| node(&format!("Error: {message}"), function),
        |message, function| go(&format!("panic: {message}"), function),
        rust,
    ];
    for format in formats {
        let of = |message, function| diagnosis(&format(message, function));
        let first = of("row 12 is missing", "load");
        assert!(
            first.has_trace && first.message.contains("row 12 is missing"),
            "{}",
            first.message
        );
        assert_eq!(first.identity, of("row 9917 is missing", "load").identity);
        assert_ne!(first.identity.family, of("row 12 is stale", "load").identity.family);
        assert_ne!(first.identity.family, of("row 12 is missing", "store").identity.family);
    }
}

#[test]
fn panics_assertions_and_threads_that_die_of_bugs_are_fatal() {
    let logs = [
        go("2026/01/01 http: panic serving 10.0.0.3:4: nil map", "serve"),
        go("fatal error: concurrent map writes", "put"),
        rust("index out of bounds", "lib"),
        python("check", "AssertionError"),
        format!("Exception in thread Thread-1 (work):\n{}", python("work", "KeyError: 'k'")),
        java("Exception in thread \"pool-1\" java.lang.NullPointerException", "run"),
        java("java.lang.OutOfMemoryError: Java heap space", "grow"),
        node("AssertionError [ERR_ASSERTION]: no\n\n1 !== 2\n", "check"),
        "db: db.c:7: put: Assertion `size > 0' failed.".into(),
    ];
    for log in logs {
        assert!(read(&log).has_fatal(), "{log}");
        assert!(diagnosis(&log).is_crash, "{log}");
    }
}

#[test]
fn failed_requests_and_ordinary_lines_are_plain() {
    let logs = [
        python("ask", "ConnectionRefusedError: [Errno 111] Connection refused"),
        format!("Exception in thread Thread-1:\n{}", python("ask", "TimeoutError: timed out")),
        java("Exception in thread \"sender\" java.net.SocketException: Broken pipe", "send"),
        java("Exception in thread \"t\" java.lang.RuntimeException: no", "run")
            + "Caused by: java.io.EOFException",
        node("Error: connect ECONNREFUSED 10.0.0.2:80", "connect"),
        "fatal error: cannot reach the database\nretrying".into(),
        "setting panic_on_error=false\nAssertionError is what a failed check raises".into(),
    ];
    for log in logs {
        assert!(!read(&log).has_fatal(), "{log}");
        assert!(!diagnosis(&log).is_crash, "{log}");
    }
}

#[test]
fn a_caught_programming_error_is_a_crash_only_if_the_process_ends_with_it() {
    let log = python("handle", "KeyError: 'k'");
    assert!(!read(&log).has_fatal() && diagnosis(&log).is_crash);
}

#[test]
fn each_failed_test_has_a_diagnosis() {
    let logs = [
        "FAILED t.py::one - assert 1 == 2\nFAILED t.py::two - OSError",
        "--- FAIL: one (0.00s)\n    --- FAIL: two (0.01s)\nFAIL",
        "FAIL: test_one (t.T.test_one)\nERROR: test_two (t.T.test_two)",
        "test one ... FAILED\ntest other ... ok\ntest two ... FAILED",
        "not ok 1 - one\nok 2 - other\nnot ok 3 - two",
        "[ERROR] a.T.one -- Time elapsed: 0 s <<< FAILURE!\n[ERROR] a.T.two  Time elapsed: 0 s <<< ERROR!",
    ];
    for log in logs {
        let diagnoses = read(log).take_diagnoses("exit", 0, &Delay::default());
        let [one, two] = &diagnoses[..] else { panic!("{log}") };
        assert!(one.message.contains("one failed") && two.message.contains("two failed"), "{log}");
    }
}

fn go_race(first: &str, second: &str) -> String {
    let stack =
        |function| format!("  main.{function}()\n      /src/a.go:{} +0x44\n\n", str::len(function));
    format!(
        "==================\nWARNING: DATA RACE\nWrite at 0x00c01 by goroutine 7:\n{}\
         Previous read at 0x00c01 by main goroutine:\n{}\
         Goroutine 7 (running) created at:\n{}==================\n",
        stack(first),
        stack(second),
        stack("main")
    )
}

#[test]
fn races_are_told_apart_by_their_two_stacks_in_either_order() {
    let first = diagnosis(&go_race("put", "scan"));
    assert_eq!(
        first.message,
        "data race: write in main.put (a.go:3); previous read in main.scan (a.go:4)"
    );
    assert_eq!(first.identity, diagnosis(&go_race("scan", "put")).identity);
    assert_ne!(first.identity.family, diagnosis(&go_race("put", "get")).identity.family);
    let both = go_race("put", "scan") + "--- FAIL: TestPut (0.01s)\n" + &go_race("put", "get");
    assert_eq!(read(&both).take_diagnoses("exit", 0, &Delay::default()).len(), 2);
}

#[test]
fn a_sanitizers_report_counts_once_it_is_whole_with_or_without_symbols() {
    let mut transcript = read(
        "==9==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x60 at pc 0x1 bp 0x2\n\
         WRITE of size 8 at 0x60 thread T0\n    #0 0x7f1 in __asan_memcpy (/lib/libasan.so.8+0x48)\n    \
         #1 0x4f2 in db::put(int, char const*) /src/db.cc:12:5\n    #2 0x4f3  (/bin/db+0x4f3) (BuildId: 1a)\n",
    );
    assert!(!transcript.has_fatal());
    transcript.read("SUMMARY: AddressSanitizer: heap-buffer-overflow", true, 0);
    assert_eq!(
        transcript.take_fatal()[0].headline,
        "AddressSanitizer: heap-buffer-overflow: write in db::put(int, char const*) (db.cc:12:5) < db+0x4f3 (db+0x4f3)"
    );
    assert!(!read("WARNING: ThreadSanitizer is slow\nSUMMARY: fine\n").has_fatal());
}

#[test]
fn an_exit_is_told_by_its_error_and_not_by_the_routine_lines_after_it() {
    let (empty, gone) = ("[1] FATAL:  lock file is empty", "[1] FATAL:  no checkpoint record");
    let (hint, down) = ("[1] HINT:  Remove it.", "[1] LOG:  database system is shut down");
    let json = [r#"{"level":"fatal","msg":"bad WAL"}"#, r#"{"level":"info","msg":"closed"}"#];
    let of = |lines: &[&str]| diagnosis(&lines.join("\n"));
    assert_eq!(of(&[empty, hint, down]).message, empty);
    assert_eq!(of(&[empty, hint, down]).identity, of(&[empty, hint]).identity);
    assert_ne!(of(&[empty, down]).identity.family, of(&[gone, down]).identity.family);
    assert_eq!(of(&json).message, json[0]);
    assert_eq!(of(&["ERROR retrying", "cannot open the log"]).message, "cannot open the log");
    assert_eq!(of(&["starting", down]).message, down);
}
