use crate::test_dir::TestDir;

/// From Majumdar and Niksic. Confidence 0 is their ε = 1.
#[test]
fn the_papers_worked_numbers() {
    let dir = TestDir::new();
    for (flags, tests) in [
        ("--nodes 5 --goal split:2 --confidence 0", 4),
        ("--nodes 5 --goal split:2 --confidence 0.8", 6),
        ("--nodes 4 --goal separate:2,2 --confidence 0", 15),
        ("--goals 6 --probability 1/8 --confidence 0", 15),
        ("--goals 12 --probability 1/12 --confidence 0", 30),
        ("--goals 12 --probability 1/12 --confidence 80%", 50),
        ("--nodes 5 --goal minority --confidence 0.86", 9),
        ("--nodes 5 --goal minority --confidence 0.8633", 9),
        ("--nodes 5 --goal minority --confidence 0.8634", 10),
        ("--goals 5 --probability 4/375 --confidence 0", 151),
        ("--goals 5 --probability 4/375 --confidence 0.8", 302),
    ] {
        dir.run(&format!("plan {flags} --summary s.json"))
            .exits(0)
            .prints(&format!("{tests} random"));
        assert_eq!(dir.json("s.json")["tests"], tests, "{flags}");
    }
    dir.run("plan --nodes 4 --goal separate:2,2 --confidence 0").prints("closed form asks for 45.");
}

#[test]
fn large_questions_get_an_answer() {
    let dir = TestDir::new();
    dir.run("plan --nodes 100000 --goal split:2").exits(0).prints("37 random partitions");
    dir.run("plan --nodes 100000 --goal split:20").exits(0).prints("into 20 sides");
    dir.run("plan --nodes 64 --goal split:64").exits(0).prints("Goals: 1 ");
}

#[test]
fn bad_questions_are_refused() {
    let dir = TestDir::new();
    for (flags, cause) in [
        ("--nodes 5", "--goal"),
        ("--goals 5", "--probability"),
        ("--nodes 5 --goal minority --probability 0.1", "cannot be used with"),
        ("--nodes 5 --goal seperate:1,2", "the nearest is `separate`"),
        ("--nodes 5 --goal split", "write split:K"),
        ("--nodes 5 --goal split:1", "at least 2"),
        ("--nodes 5 --goal separate:2", "write separate:K,L"),
        ("--nodes 5 --goal separate:4294967295,4294967295", "at least 8589934590 nodes"),
        ("--nodes 2 --goal minority", "--nodes: the goal `minority` needs at least 3 nodes"),
        ("--nodes 100001 --goal minority", "limit is 100000 nodes"),
        ("--nodes 1000 --goal split:65", "at most 64 nodes"),
        ("--nodes 100000 --goal split:64", "more than 2^53"),
        ("--nodes 5 --goal minority --confidence 1", "never certain"),
        ("--nodes 5 --goal minority --confidence 95", "from 0 to 1"),
        ("--nodes 5 --goal minority --confidence -0.1", "from 0 to 1"),
        ("--nodes 5 --goal minority --confidence NaN", "from 0 to 1"),
        ("--goals 5 --probability 0", "above 0"),
    ] {
        dir.run(&format!("plan {flags}")).exits(2).tells(cause);
    }
}
