//! Work that a search does again and again: starting a runtime or a server, and forking.

use tempfile::TempDir;

use crate::measure::measure;
use crate::programs::seconds_under_each_runner;
use crate::{ROOT, Result, verdict};

/// The JVM would choose its collector and its heap by the size of the machine.
const JAVA: [&str; 3] = ["/usr/bin/java", "-Xmx256m", "-XX:+UseSerialGC"];
const ZOOKEEPER: &str = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-nop.jar:.";

pub fn report() -> Result<()> {
    let (folder, programs) = (TempDir::new()?, format!("{ROOT}/benches/programs"));
    let [orders, start, forks] =
        ["Orders.java", "Start.java", "forks.py"].map(|it| format!("{programs}/{it}"));
    measure(folder.path(), &["javac", "-cp", ZOOKEEPER, "-d", ".", &orders, &start], &[0])?;
    let rows = [
        ("A small Java program", [&JAVA[..], &["Orders", "1"]].concat(), 4.0),
        ("ZooKeeper's start", [&JAVA[..], &["-cp", ZOOKEEPER, "Start"]].concat(), 2.0),
        ("50 forks of a million strings", vec!["/usr/bin/python3", "-I", &forks], 2.0),
    ];
    println!("\n| Work | Native | Elsewhen / native | Target | qemu-user / native |");
    println!("|---|--:|--:|--:|--:|");
    for (name, command, target) in rows {
        let [native, simulated, _, qemu] = seconds_under_each_runner(folder.path(), &command)?;
        let (ratio, qemu) = (simulated / native, qemu / native);
        let verdict = verdict(ratio <= target);
        println!("| {name} | {native:.2} s | {ratio:.2}x | {target}x: {verdict} | {qemu:.2}x |");
    }
    Ok(())
}
