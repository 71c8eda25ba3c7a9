//! The guided search: how far it gets, and that its branches can be trusted.

use std::fs;

use serde_json::Value;

use crate::test_dir::TestDir;

const ALONE: &str = "--seed 1 --jobs 1 --summary s.json";

fn figure(dir: &TestDir, name: &str) -> u64 {
    dir.json("s.json")["search"][name].as_u64().unwrap()
}

/// Returns the finding, after as many random timelines have shown nothing.
fn only_guided_finds(dir: &TestDir, project: &str) -> Value {
    let explore = format!("explore {project} {ALONE} --until-failure");
    dir.run(&format!("{explore} --timelines 100000 --out out")).exits(1);
    let finding = dir.json(&dir.finding_in("s.json"));
    let timelines = &dir.json("s.json")["timelines"];
    let random = explore.replace("s.json", "random.json");
    dir.run(&format!("{random} --timelines {timelines} --strategy random")).exits(0);
    finding
}

#[test]
#[ignore = "is slow"]
fn a_deep_finding_replays_from_a_copy_after_its_program_is_gone() {
    let dir = TestDir::with_bug("chain-recovery-fallbacks");
    let finding = only_guided_finds(&dir, "bug");
    assert!(finding["timeline"]["turns"].as_array().unwrap().len() >= 3, "{}", finding["timeline"]);
    let elsewhere = TestDir::new();
    fs::rename(dir.path("out"), elsewhere.path("copy")).unwrap();
    drop(dir);
    let ran = elsewhere.run("replay copy/one-good-copy-of-the-data-is-left.json --shake 4");
    ran.exits(1).prints(finding["digest"].as_str().unwrap()).tells("The replay is exact");
}

#[test]
#[ignore = "is slow"]
fn code_edges_alone_lead_along_a_chain() {
    let finding = only_guided_finds(&TestDir::with_bug("chain-volume-commands"), "bug");
    assert_eq!(finding["property"]["name"], "a block reads as it was written");
}

/// Tosses coins until one shows tails, and fails after 24 heads. `hint` reports `$n`.
fn coin_game(hint: &str) -> TestDir {
    let dir = TestDir::new();
    dir.write(
        "game.pl",
        format!(
            r#"open SDK, ">>", "$ENV{{ANTITHESIS_OUTPUT_DIR}}/sdk.jsonl"; open COIN, "/dev/urandom";
            for $n (1..24) {{
                syswrite SDK, qq({hint}\n);
                select undef, undef, undef, 0.01;
                sysread COIN, $side, 1;
                exit 0 if ord($side) % 2;
            }}
            exit 1;"#
        ),
    );
    dir.write(
        "compose.yaml",
        "services: {game: {image: host, volumes: ['.:/app'], command: perl /app/game.pl,
  x-elsewhen: {role: test}}}
x-elsewhen: {faults: none}",
    );
    dir
}

#[test]
fn reported_values_lead_the_search() {
    only_guided_finds(&coin_game(r#"{"game": {"heads": $n}}"#), ".");
}

#[test]
fn numeric_guidance_leads_the_search() {
    let fields = r#""id": "heads", "guidance_type": "numeric", "maximize": true"#;
    let data = r#""guidance_data": {"left": $n, "right": 24}"#;
    only_guided_finds(
        &coin_game(&format!(r#"{{"antithesis_guidance": {{{fields}, {data}}}}}"#)),
        ".",
    );
}

/// Like the game of coins, but it says nothing: each toss is only another line of `source`.
fn finds_the_last_line(file: &str, source: [&str; 3], build: &str, command: &str) {
    let ([head, toss, tail], dir) = (source, TestDir::new());
    let tosses: String = (1..=14).map(|n| toss.replace("N", &n.to_string()) + "\n").collect();
    dir.write(file, format!("{head}\n{tosses}{tail}\n"));
    dir.shell(build);
    let game = format!("volumes: ['.:/app'], command: {command}, x-elsewhen: {{role: test}}");
    let compose =
        format!("services: {{game: {{image: host, {game}}}}}\nx-elsewhen: {{faults: none}}");
    dir.write("compose.yaml", compose);
    dir.explore("--timelines 1500 --until-failure").exits(1).prints("exited with status 7");
}

#[test]
#[ignore = "needs Python"]
fn pythons_bytecode_leads_the_search() {
    let head =
        "import os, time\ndef toss(n):\n time.sleep(0.01); os.urandom(1)[0] % 2 and os._exit(0)";
    let source = [head, "toss(N)", "os._exit(7)"];
    finds_the_last_line("game.py", source, "true", "/usr/bin/python3 -IS /app/game.py");
}

#[test]
#[ignore = "needs Node"]
fn nodes_bytecode_leads_the_search() {
    let head =
        "const fs = require('fs'), coin = fs.openSync('/dev/urandom'), side = Buffer.alloc(1);
        const cell = new Int32Array(new SharedArrayBuffer(4));
        function toss(n) {
            Atomics.wait(cell, 0, 0, 10); fs.readSync(coin, side); if (side[0] % 2) process.exit(0);
        }";
    let source = [head, "toss(N);", "process.exit(7);"];
    finds_the_last_line("game.js", source, "true", "/usr/bin/node /app/game.js");
}

#[test]
#[ignore = "needs Java"]
fn javas_bytecode_leads_the_search() {
    let head = r#"public class Game {
        static void toss(int n) throws Exception {
            Thread.sleep(10);
            try (var coin = new java.io.FileInputStream("/dev/urandom")) {
                if (coin.read() % 2 == 1) Runtime.getRuntime().halt(0);
            }
        }
        public static void main(String[] words) throws Exception {"#;
    let source = [head, "toss(N);", "Runtime.getRuntime().halt(7); }}"];
    finds_the_last_line("Game.java", source, "javac Game.java", "java -Xmx16m -cp /app Game");
}

/// Its start costs enough that snapshots are worth keeping.
fn dice_thrower() -> TestDir {
    TestDir::with_script(
        "perl -e '1 for 1..100000'; while :; do od -An -N1 -c /dev/urandom; sleep 10; done",
    )
}

#[test]
fn a_branch_that_does_not_repeat_is_our_error() {
    // Even the shortest branch sleeps for a random time, and so shows a wrong seed.
    let script = "exec perl -e '1 for 1..100000; open R, q(/dev/urandom);
        select $n, $n, $n, 0.002 + ord($x) / 1e5 while sysread R, $x, 8'";
    // Branches start once it is ready, and by then a snapshot is worth keeping.
    let keys = "healthcheck: {test: [CMD, 'true'], interval: 1s}";
    let dir = TestDir::with_services(&[("one", script, keys)], "");
    let ran =
        dir.run(&format!("explore . {ALONE} --timelines 500 --faults none --spoil-snapshots"));
    ran.exits(3).tells("did not repeat").tells("the first system call that differs is number");
}

#[test]
#[ignore = "is slow"]
fn dropped_snapshots_are_rebuilt() {
    let dir = dice_thrower();
    let search = |memory| {
        let ran = dir.run(&format!("explore . {ALONE} --timelines 100 --memory {memory}"));
        ran.exits(0);
        assert!(figure(&dir, "branches") > 20 && figure(&dir, "audits") >= 2);
        (ran, figure(&dir, "snapshots_made"), figure(&dir, "snapshots_dropped"))
    };
    let (ran, made, dropped) = search("4GB");
    assert!(made > 3 && dropped == 0);
    ran.never_says("--memory");
    let (ran, made, dropped) = search("1MB");
    assert!(made > 3 && made - dropped <= 2);
    ran.tells("raise --memory or lower --jobs");
}

/// The holder fails now and then if it is paused for long within its fourth call of five. A plain
/// trigger strikes at the first.
const LEASE: &str = r#"use IO::Socket::INET; $| = 1;
    unless (@ARGV) {
        $link = IO::Socket::INET->new(Proto => "udp", LocalPort => 7000);
        vec($wanted, fileno $link, 1) = 1;
        while (1) {
            print("the holder is gone\n"), next unless select $ready = $wanted, undef, undef, 2;
            $link->recv($call, 9) and $link->send($call);
        }
    }
    $link = IO::Socket::INET->new(Proto => "udp", PeerAddr => "watcher:7000");
    open COIN, "/dev/urandom";
    while (1) {
        select undef, undef, undef, 1.5;
        for $call (1..5) {
            $start = time;
            $link->send($call) and $link->recv($answer, 9);
            next if $call != 4 || time - $start < 2;
            sysread COIN, $side, 1;
            exit 1 if ord($side) < 32;
        }
    }"#;

#[test]
#[ignore = "is slow"]
fn a_node_is_paused_in_the_midst_of_an_exchange_and_its_waking_is_varied() {
    let dir = TestDir::new();
    dir.write("lease.pl", LEASE);
    dir.write(
        "compose.yaml",
        "services:
  watcher: {image: host, volumes: ['.:/app'], command: perl /app/lease.pl, x-elsewhen: {faults: false}}
  holder: {image: host, volumes: ['.:/app'], command: perl /app/lease.pl hold}
x-elsewhen: {faults: [pause]}",
    );
    let timeline = &only_guided_finds(&dir, ".")["timeline"];
    let is_placed = |fault: &Value| fault["trigger"]["site"].is_u64();
    assert!(timeline["faults"].as_array().unwrap().iter().any(is_placed), "{timeline}");
    dir.run(&format!("replay {}", dir.finding_in("s.json"))).exits(1).tells("The replay is exact");
}
