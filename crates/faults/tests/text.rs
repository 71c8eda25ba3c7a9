use elsewhen_faults::{Effect, Fault, FaultKind, Mix};

#[test]
fn lists_are_read_and_mistakes_explained() {
    let mix = Mix::parse_list("kill, partition").unwrap();
    assert!(mix.kinds().eq([FaultKind::Partition, FaultKind::Kill]));
    assert!(Mix::parse_list("none").unwrap().is_empty());
    for (list, expected) in [
        ("partiton", "the nearest is `partition`"),
        ("KILL", "the nearest is `kill`"),
        ("kill,clock-jump", "`clock-jump` is not available in this version"),
        ("kill,none", "`none` stands alone"),
        ("", "name is missing"),
    ] {
        let message = Mix::parse_list(list).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn stored_faults_open_and_read_as_plain_words() {
    for (effect, words) in [
        (r#""kind":"partition","groups":[["a"],["b","c"]]"#, "partition [a] from [b, c]"),
        (
            r#""kind":"delay","node":"a","delay_ns_min":1500000,"delay_ns_max":20000000"#,
            "delay the traffic of a by 1.5 to 20 ms",
        ),
        (r#""kind":"kill","node":"a""#, "kill a"),
        (r#""kind":"pause","node":"a""#, "pause a"),
    ] {
        let json = format!(r#"{{{effect},"start_ns":1,"end_ns":2}}"#);
        let fault: Fault = serde_json::from_str(&json).unwrap();
        assert_eq!(serde_json::to_string(&fault).unwrap(), json);
        assert_eq!(Effect::to_string(&fault.effect), words);
    }
}

#[test]
fn a_stored_mix_opens() {
    let json = r#"{"kill":{"weight":3}}"#;
    let mix = Mix::from_iter([(FaultKind::Kill, 3), (FaultKind::Pause, 0)]);
    assert_eq!(serde_json::to_string(&mix).unwrap(), json);
    assert_eq!(serde_json::from_str::<Mix>(json).unwrap(), mix);
}
