//! The JVM and Node. Each ratio is of a long run less a short one, which leaves out the warm-up.

use tempfile::TempDir;

use crate::measure::{RUNS, measure};
use crate::{ELSEWHEN, ROOT, Result, median, verdict};

const SLOWDOWN_MAX: f64 = 3.0;
const ROUNDS: [&str; 2] = ["100", "300"];

const IDLE_SPEED_MIN: f64 = 10.0;
const SIMULATED_SECONDS: f64 = 660.0;

pub fn report() -> Result<()> {
    let folder = TempDir::new()?;
    let [class, script] =
        ["Orders.java", "orders.js"].map(|it| format!("{ROOT}/benches/programs/{it}"));
    measure(folder.path(), &["javac", "-d", ".", &class], &[0])?;
    println!(
        "\nProcessor time of the rounds from {} to {}, median of {RUNS} runs:\n",
        ROUNDS[0], ROUNDS[1]
    );
    println!("| Runtime | Native | Elsewhen | Elsewhen / native | Target |");
    println!("|---|--:|--:|--:|--:|");
    // The JVM would choose its collector and its heap by the size of the machine.
    let java = ["/usr/bin/java", "-Xmx256m", "-XX:+UseSerialGC", "Orders"];
    for (name, command) in [("JVM", &java[..]), ("Node", &["/usr/bin/node", &script])] {
        let [native, simulated] = warm_seconds(&folder, command)?;
        let (ratio, verdict) = (simulated / native, verdict(simulated / native <= SLOWDOWN_MAX));
        println!(
            "| {name} | {native:.2} s | {simulated:.2} s | {ratio:.2}x | {SLOWDOWN_MAX}x: {verdict} |"
        );
    }

    // The boot stays in: its time varies by more than ten idle minutes take.
    let seconds = zookeeper(&folder)?;
    let speed = SIMULATED_SECONDS / seconds;
    println!(
        "\nThree idle ZooKeeper members take {seconds:.1} processor seconds for {SIMULATED_SECONDS} s, \
         boot included: {speed:.1} times real time (target {IDLE_SPEED_MIN}: {}).",
        verdict(speed >= IDLE_SPEED_MIN)
    );
    Ok(())
}

/// Native, then simulated.
fn warm_seconds(folder: &TempDir, command: &[&str]) -> Result<[f64; 2]> {
    let mut seconds = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let [short, long] = ROUNDS.map(|rounds| -> Result<_> {
            let native = [command, &[rounds]].concat();
            let simulated = [&[ELSEWHEN, "exec", "--seed", "1", "--"], &native[..]].concat();
            let runs =
                [measure(folder.path(), &native, &[0])?, measure(folder.path(), &simulated, &[0])?];
            if runs[0].output.stdout != runs[1].output.stdout {
                return Err(format!("`{}` printed the wrong output", simulated.join(" ")).into());
            }
            Ok(runs.map(|run| run.processor_seconds))
        });
        for (seconds, (short, long)) in seconds.iter_mut().zip(short?.into_iter().zip(long?)) {
            seconds.push(long - short);
        }
    }
    Ok(seconds.map(median))
}

fn zookeeper(folder: &TempDir) -> Result<f64> {
    let (project, duration) =
        (format!("{ROOT}/benches/zookeeper.yaml"), format!("{SIMULATED_SECONDS}s"));
    let command = [ELSEWHEN, "run", &project, "--seed=1", "--faults=none", "--duration", &duration];
    let mut seconds = Vec::new();
    for _ in 0..RUNS {
        let run = measure(folder.path(), &command, &[0])?;
        // A cluster that never formed would be fast for the wrong reason.
        if String::from_utf8_lossy(&run.output.stdout).matches("- broadcast").count() != 3 {
            return Err("ZooKeeper's members did not each join once".into());
        }
        seconds.push(run.processor_seconds);
    }
    Ok(median(seconds))
}
