//! Real gdb on findings, live and through a core file; and the stack trace of a crash.

use std::io::{BufRead, BufReader};

use crate::test_dir::{Ran, Running, TestDir};

const FINDING: &str = "out/no-service-crashes-or-exits-non-zero.json";
const STOCK: &str = "cc -g -O0 -pthread -o app/program crashes/stock.c";

fn with_crash(build: &str) -> TestDir {
    let dir = TestDir::with("projects/crashes");
    dir.shell(&format!("mkdir app; {build}"));
    dir.write(
        "compose.yaml",
        "services: {shop: {image: host, volumes: ['./app:/app'], command: /app/program}}",
    );
    dir.run("explore . --seed 1 --timelines 1 --faults none --out out").exits(1);
    dir
}

fn run_gdb(dir: &TestDir, start: &str, commands: &[&str]) -> Ran {
    dir.write("commands", commands.join("\n"));
    let batch = "-batch -nx -iex 'set debuginfod enabled off'";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", &format!("{start} {batch} -x commands")]).current_dir(dir.path(""));
    shell.output().unwrap().into()
}

/// gdb gets the program from the finding, so it is deleted first.
fn debug(dir: &TestDir, flags: &str, commands: &[&str]) -> Ran {
    dir.shell("rm -rf app");
    let mut server =
        Running(dir.command(&format!("debug {FINDING} --gdb {flags}")).spawn().unwrap());
    let offer = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(offer.starts_with("gdb -ex 'target remote 127.0.0.1:"));
    run_gdb(dir, &offer, commands)
}

#[track_caller]
fn in_order(ran: &Ran, parts: &[&str]) {
    let mut rest = &*ran.exits(0).stdout;
    for part in parts {
        ran.prints(part);
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("{part:?} is early in {}", ran.stdout))
            .1;
    }
}

#[test]
#[ignore = "needs gdb"]
fn gdb_runs_back_from_an_assertion_to_the_write_behind_it() {
    let dir = with_crash(STOCK);
    let before = dir.read(FINDING);
    let commands = [
        "backtrace",
        "info threads",
        "watch store.limit",
        "reverse-continue",
        "backtrace",
        "print store.limit",
        "stepi",
        "delete",
        "reverse-finish",
        "print round",
        "next",
        "next",
        "next",
        "print round",
        "continue",
        "continue",
    ];
    let expected = [
        "__assert_fail",
        "audit (round=900)",
        "main ()",
        "Thread 1.2",
        "Old value = -700",
        "New value = 100",
        "restock (shelf=4, amount=-700)",
        "work (",
        "$1 = 100",
        "Old value = 100",
        "New value = -700",
        "$2 = 700",
        "$3 = 701",
        "SIGABRT",
        "No more reverse-execution history",
    ];
    in_order(&debug(&dir, "", &commands), &expected);
    assert_eq!(dir.read(FINDING), before);
}

#[test]
#[ignore = "needs gdb"]
fn a_read_watchpoint_stops_both_ways() {
    let commands =
        ["rwatch store.limit", "continue", "continue", "reverse-continue", "reverse-continue"];
    let ran = debug(&with_crash(STOCK), "--at 5ms", &commands);
    let rounds = Vec::from_iter(ran.exits(0).stdout.split("Value = 100").skip(1).map(|it| {
        it.split_once("audit (round=").unwrap().1.split_once(')').unwrap().0.parse::<u32>().unwrap()
    }));
    assert_eq!(rounds, [0, 1, 1, 0].map(|it| rounds[0] + it), "{}", ran.stdout);
}

#[test]
#[ignore = "needs gdb"]
fn breakpoints_stop_both_ways_and_nothing_can_be_written() {
    let dir = with_crash(STOCK);
    let commands = [
        "break restock if shelf == 4",
        "continue",
        "delete",
        "break restock",
        "reverse-continue",
        "reverse-continue",
        "delete",
        "watch store.shelves[3]",
        "continue",
        "delete",
        "reverse-continue",
        "continue",
    ];
    let expected = [
        "amount=-700",
        "amount=-699",
        "amount=-698",
        "Old value = -695",
        "New value = -699",
        "No more reverse-execution history",
        "SIGABRT",
    ];
    in_order(&debug(&dir, "--at 100ms", &commands), &expected);
    debug(&dir, "", &["set var store.limit = 1"]).exits(1).tells("Cannot access memory");
}

#[test]
#[ignore = "needs gdb"]
fn gdb_shows_the_stack_of_a_go_program() {
    let dir =
        with_crash("CGO_ENABLED=0 go build -gcflags='-N -l' -o app/program crashes/orders.go");
    let ran = debug(&dir, "", &["break runtime.gopanic", "reverse-continue", "backtrace"]);
    in_order(
        &ran,
        &["#0  runtime.gopanic", "main.ship (", "order=2", "orders.go:7", "main.main ()"],
    );
}

#[test]
#[ignore = "needs gdb"]
fn a_crash_has_a_stack_trace_and_a_core_file() {
    let dir = with_crash(STOCK);
    let finding = dir.json(FINDING);
    let frames = finding["stack"].as_array().unwrap().iter();
    let names: Vec<_> = frames.filter_map(|frame| frame["function"].as_str()).collect();
    assert!(
        names.contains(&"abort")
            && names.windows(3).any(|it| it == ["__assert_fail", "audit", "main"]),
        "{names:?}"
    );
    dir.run(&format!("replay {FINDING}")).exits(1).prints("stock.c:22");

    dir.run(&format!("debug {FINDING} --core core")).exits(0);
    let ran =
        run_gdb(&dir, "gdb app/program core", &["thread apply all backtrace", "print store.limit"]);
    in_order(&ran, &["signal SIGABRT", "work (", "audit (round=900)", "$1 = -700"]);
    dir.run(&format!("debug {FINDING} --core core")).exits(2).tells("exists");
    dir.run(&format!("debug {FINDING} --core other --pid 9")).exits(2).tells("it has 1 (program)");
}

#[test]
fn a_stack_trace_goes_through_a_signal_handler_and_optimised_code() {
    let source = "#include <signal.h>
        #include <stdlib.h>
        static void report(int signal) { abort(); }
        __attribute__((noinline)) int peek(volatile int *at) { return *at; }
        int main(void) { signal(SIGSEGV, report); return 1 + peek(0); }";
    let dir =
        with_crash(&format!("cc -O2 -fomit-frame-pointer -xc -o app/program - <<<'{source}'"));
    let ran = dir.run(&format!("replay {FINDING}"));
    let stack = ran.exits(1).stdout.split_once("<signal handler called>").unwrap();
    assert!(stack.0.contains("report in /app/program"), "{}", ran.stdout);
    assert!(stack.1.split_once("peek in").unwrap().1.contains("main in"), "{}", ran.stdout);
}
