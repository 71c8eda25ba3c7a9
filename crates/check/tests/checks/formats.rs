use elsewhen_check::{Checker, History, ModelName, Spec, Stamp, Verdict};

/// Writes 1, and then reads `READ`.
const HISTORIES: [&str; 6] = [
    r#"{"process": 0, "type": "invoke", "f": "write", "value": 1}
       {"process": "nemesis", "type": "info", "f": "start", "value": {"cut": ["a"]}}
       {"process": 0, "type": "ok", "f": "write", "value": 1}
       {"process": 1, "type": "invoke", "f": "read"}
       {"process": 1, "type": "ok", "f": "read", "value": READ}"#,
    r#"[{"process": 0, "type": "invoke", "f": "write", "value": 1},
        {"process": 0, "type": "ok"},
        {"process": 1, "type": "invoke", "f": "read", "value": null}, {
          "process": 1, "type": "ok", "f": "read", "value": READ}]"#,
    "{:process 0 :type :invoke :f :write :value 1} {:process 0, :type :ok, :f :write, :value 1}
     {:process :nemesis :type :invoke :f :kill :value #{\"a\"}}
     {:process 1 :type :invoke :f :read :value nil} ; why not
     {:process 1 :type :ok :f :read :value READ :time 5}",
    "(#jepsen.history.Op{:process 0 :type :invoke :f :write :value 1}
      #jepsen.history.Op {:process 0 :type :ok :f :write :value 1}
      #_{:process 0 :type :ok}
      {:process 1 :type :invoke :f :read}
      {:process 1 :type :ok :f :read :value READ})",
    "INFO  jepsen.util - 0\t:invoke\t:write\t1
     INFO  jepsen.util - :nemesis\t:info\t:start\tnil
     INFO  jepsen.core - Worker 0 starting
     INFO  jepsen.util - 0\t:ok\t:write\t1
     INFO [2020-01-01 00:00:00,000] jepsen worker 1 - jepsen.util 1 :invoke :read nil
     INFO  jepsen.util - 1\t:ok\t:read\tREAD",
    "0 :invoke :write 1\n0 :ok :write 1\n1 :invoke :read nil\n1 :ok :read READ",
];

pub fn check(text: &str) -> Result<Verdict, elsewhen_check::Malformed> {
    let spec = Spec::of(ModelName::CasRegister);
    let mut checker = Checker::new(&spec, 1_000);
    checker.advance(&History::parse(text, &spec)?)?;
    Ok(checker.verdict().clone())
}

#[test]
fn no_format_and_no_way_of_saving_changes_a_verdict() {
    let savings: [fn(&str) -> String; 6] = [
        |text| text.into(),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")),
        |text| format!("\n \n{}\n\n", text.replace('\n', "\n\t\n")),
        |text| format!("# a \"comment\" {{\n; another\n//more\n#tight\n{text}\n# the end"),
        |text| text.replacen('\n', "\n  ; in between [\n", 1),
    ];
    for (history, save) in HISTORIES.iter().flat_map(|history| savings.map(|save| (history, save)))
    {
        let [right, wrong] = ["1", "2"].map(|value| check(&save(&history.replace("READ", value))));
        assert_eq!(right, Ok(Verdict::Holds), "{}", save(history));
        assert!(matches!(wrong, Ok(Verdict::Broken(_))), "{}", save(history));
    }
}

#[test]
fn a_malformed_history_is_refused_with_its_line() {
    let write = r#"{"process": 0, "type": "invoke", "f": "write", "value": 1}"#;
    let deep = format!("{{:type :invoke :value {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for (text, cause) in [
        (format!("{write}\n{{\"process\": 0, \"type\": \"o\n{write}"), "control character"),
        (format!("{write}\n{{\"process\": 0}}"), "missing field `type`"),
        (format!("{write}\n{{\"type\": \"done\"}}"), "unknown variant `done`"),
        (format!("{write}\n{write}"), "has not ended"),
        (format!("{write}\n{{\"process\": 1, \"type\": \"ok\"}}"), "has invoked nothing"),
        (
            format!("{write}\n{{\"process\": 0, \"type\": \"ok\", \"f\": \"read\"}}"),
            "invoked `write`",
        ),
        (format!("{write}\n17"), "expected an operation"),
        (format!("[\n{write}\n"), "ends before its `]`"),
        ("\n{:type :invoke :f :pop}".into(), "no operation `pop`"),
        ("\n{:type :invoke :f :cas :value 3}".into(), "bad value for `cas`"),
        ("\n{:type :invoke :f :cas :value [3".into(), "not complete"),
        (format!("\n{deep}"), "nested"),
        ("0 :invoke :read nil\nsurprise".into(), "no operation in JSON"),
        ("0 :invoke :read nil\nINFO  jepsen.util - 0 :ok".into(), "not complete"),
    ] {
        let error = check(&text).unwrap_err();
        assert!(error.at == Stamp::Line(2) && error.cause.contains(cause), "{cause}: {error}");
    }
}
