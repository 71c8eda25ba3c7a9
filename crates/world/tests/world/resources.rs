//! A service's processors and memory, as its programs see them.

use crate::trial::{Trial, run};

const MEMORY: &str = "no process comes within 5% of its memory limit";

fn run_script(script: &str, keys: &str) -> Trial {
    let command = serde_json::json!(["sh", "-c", script.replace('$', "$$")]);
    run(&format!("services: {{a: {{image: host, command: {command}, {keys}}}}}"), 20)
}

#[test]
fn every_source_gives_the_same_processors() {
    let script = "nproc; getconf _NPROCESSORS_CONF; grep -c ^processor /proc/cpuinfo
        grep -c '^cpu[0-9]' /proc/stat; ls -d /sys/devices/system/cpu/cpu[0-9]* | wc -l
        cat /sys/devices/system/cpu/online /sys/fs/cgroup/cpuset.cpus.effective
        grep Cpus_allowed_list /proc/self/status | cut -f2";
    for (keys, count, list) in [
        ("", "2", "0-1"),
        ("cpu_count: 1", "1", "0"),
        ("cpus: 4.5", "5", "0-4"),
        ("cpuset: 8-71, cpus: 1", "64", "0-63"),
    ] {
        assert_eq!(run_script(script, keys).lines_of("a"), [&[count; 5][..], &[list; 3]].concat());
    }
}

#[test]
fn work_takes_time_by_the_speed_of_the_processor() {
    let time = |speed| {
        let script = "grep -m1 MHz /proc/cpuinfo; perl -le '1 for 1..3e5; print q(counted)'";
        let trial = run_script(script, &format!("x-elsewhen: {{cpu_speed: {speed}MHz}}"));
        assert_eq!(trial.lines_of("a")[0], format!("cpu MHz\t\t: {speed}.000"));
        trial.log.iter().find(|line| line.text == "counted").unwrap().time_ns as f64
    };
    let usual = time(1000);
    let ratios = [time(250) / usual, usual / time(4000)];
    assert!(ratios.iter().all(|ratio| (3.0..4.1).contains(ratio)), "{ratios:?}");
}

#[test]
fn the_control_group_shows_limits_and_their_absence() {
    let script = "cd /sys/fs/cgroup; stat -fc %T .; cat memory.max memory.high cpu.max
        test $(cat memory.current) -gt 50000 && grep -c cgroup2 /proc/self/mountinfo";
    let shown = |keys| run_script(script, keys).lines_of("a").join(", ");
    assert_eq!(shown(""), "cgroup2fs, max, max, max 100000, 1");
    assert_eq!(shown("mem_limit: 64m, cpus: 1.5"), "cgroup2fs, 67108864, max, 150000 100000, 1");
}

/// Four children of a Perl process live at once, and each prints a line at its end.
fn family(before_fork: &str, after_fork: &str) -> Trial {
    let child = format!("{after_fork}; sleep 1; 1 for 1..1e6; sleep 1; print q(fed); exit");
    let perl = format!("{before_fork}; fork or do {{ {child} }} for 1..4; 1 while wait > 0");
    run_script(&format!("perl -le '{perl}'"), "mem_limit: 32m")
}

const TAKE_12_MB: &str = "$data = q(x); $data x= 12e6";

#[test]
fn a_memory_limit_covers_all_processes_together() {
    let trial = family("1", TAKE_12_MB);
    assert_eq!(trial.lines_of("a"), ["fed"; 2]);
    let violation = trial.outcome.properties[MEMORY].violation().unwrap();
    assert!(violation.details.to_string().contains("processes hold"), "{violation:?}");
}

#[test]
fn pages_that_a_fork_shares_count_once() {
    let trial = family(TAKE_12_MB, "1");
    assert_eq!(trial.lines_of("a"), ["fed"; 4]);
    assert!(trial.outcome.properties[MEMORY].violation().is_none());
}

#[test]
fn every_file_of_the_kernel_can_be_read() {
    let script = "find /sys /proc/sys /proc/[a-r]* /proc/s[tw]* /proc/[u-z]* /proc/$$/ -type f \
                  -exec cat {} + >/dev/null && echo read";
    assert_eq!(run_script(script, "").lines_of("a"), ["read"]);
}
