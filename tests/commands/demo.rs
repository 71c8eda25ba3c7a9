use elsewhen_workloads::DEMO_PROPERTY;

use crate::test_dir::{TestDir, property};

#[test]
#[ignore = "is slow"]
fn the_demo_finds_replays_and_explains_and_its_fix_holds() {
    let dir = TestDir::new();
    let ran = dir.run("demo --summary s.json");
    ran.exits(0).prints("the same digest").prints("3. Explain.").never_says("warning");
    let summary = dir.json("s.json");
    let finding = dir.json(property(&summary, DEMO_PROPERTY)["finding"].as_str().unwrap());
    let offered = dir.paste(&ran);
    offered[0].exits(1).prints(finding["digest"].as_str().unwrap());
    offered[1].exits(0).prints("held in");
}
