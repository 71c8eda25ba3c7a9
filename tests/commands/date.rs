//! The date at which clocks start.

use std::time::{Duration, SystemTime};

use crate::test_dir::{Ran, TestDir};

const DAY: u64 = 86_400;
const EXPLORE: &str = "explore ledger --seed 1 --jobs 1 --duration 20s";

fn unpinned(dir: &TestDir, arguments: &str) -> Ran {
    dir.command(arguments).env_remove("ELSEWHEN_DATE").output().unwrap().into()
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

fn written(seconds: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
    humantime::format_rfc3339_seconds(time).to_string().replace("T00:00:00Z", "")
}

#[test]
fn clocks_start_at_the_end_of_the_hosts_day() {
    let before = now();
    let ran = unpinned(&TestDir::new(), "exec -- date +%s");
    let start: u64 = ran.exits(0).stdout.trim().parse().unwrap();
    assert!(start.is_multiple_of(DAY) && before < start && start <= now() + DAY, "{start}");
}

#[test]
fn the_flag_wins_over_the_key_and_the_key_over_the_variable() {
    let services = [("one", "date -u +%FT%T", "")];
    TestDir::with_services(&services, "").run("run . --faults none").prints("2030-01-01T00:00:00");
    let dir = TestDir::with_services(&services, "x-elsewhen: {date: 2038-01-19T03:14:08Z}");
    dir.run("run . --faults none").prints("2038-01-19T03:14:08");
    dir.run("run . --faults none --date 1999-12-31").prints("1999-12-31T00:00:00");
    dir.run("run . --date yesterday").exits(2).tells("such as 2031-05-17");
}

#[test]
fn a_finding_and_a_resumed_search_keep_their_date() {
    let (dir, finding) = (TestDir::with("projects/ledger"), "out/the-books-balance.json");
    dir.run(&format!("{EXPLORE} --timelines 40 --out out --date 2020-02-29")).exits(1);
    assert_eq!(dir.json(finding)["project"]["date"], "2020-02-29");
    unpinned(&dir, &format!("replay {finding}")).exits(1).tells("The replay is exact");

    let again = format!("{EXPLORE} --timelines 1 --out out");
    unpinned(&dir, &again).tells("Resuming").tells("--date 2020-02-29");
    dir.write("ledger/app/ledger.sh", "sleep 100");
    unpinned(&dir, &again).tells("starting afresh");
    let date = &dir.json("out/run.state.json")["search"]["project"]["date"];
    assert!(date.as_str().unwrap() > "2025", "{date}");
}

#[test]
fn a_shard_takes_the_date_of_those_that_have_begun() {
    let (dir, date) = (TestDir::with("projects/ledger"), written(now() + DAY + 7));
    let shard = |number| format!("{EXPLORE} --timelines 1 --store store --shard {number}/2");
    dir.run(&format!("{} --date {date}", shard(0)));
    unpinned(&dir, &shard(1)).tells(&format!("--date {date}")).never_says("another project");
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_certificate_that_is_valid_on_the_host_is_valid_in_a_guest() {
    let dir = TestDir::new();
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -subj /CN=db";
    dir.shell(&format!("openssl req -x509 {key} -days 30 -out month"));
    unpinned(&dir, "exec -- openssl verify -CAfile month month").exits(0);

    dir.write(
        "ca.cnf",
        "[ca]\ndefault_ca=a\n[a]\ndatabase=index\nserial=serial\npolicy=p\n[p]\nCN=supplied",
    );
    dir.shell(&format!(
        "touch index; mkdir tls; openssl req -new {key} -out request
         openssl ca -batch -config ca.cnf -selfsign -keyfile key -in request -md sha256 -outdir . \
           -rand_serial -notext -enddate $(date -ud '20 minutes' +%Y%m%d%H%M%SZ) -out brief
         rm *.pem"
    ));
    for form in ["pem", "der"] {
        dir.shell(&format!(
            "rm -f tls/*; openssl x509 -in brief -outform {form} -out tls/db.{form}"
        ));
        unpinned(&dir, "exec -- openssl verify -CAfile brief brief").exits(0);
    }
}
