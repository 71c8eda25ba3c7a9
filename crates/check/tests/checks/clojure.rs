//! What Clojure prints and Jepsen logs.

use elsewhen_check::{Stamp, Verdict};

use crate::formats::check;

fn write_and_read(written: &str, read: &str) -> String {
    format!(
        "{{:process 0 :type :invoke :f :write :value {written}}} {{:process 0 :type :ok}}
         {{:process 0 :type :invoke :f :read}} {{:process 0 :type :ok :value {read}}}"
    )
}

#[test]
fn values_are_equal_only_to_their_other_spellings() {
    let classes: &[&[&str]] = &[
        &["0", "-0", "0N", "0/7", "0.00M"],
        &["26", "26N", "+26", "0x1A", "0X1aN", "032", "2r11010", "36rQ", "52/2", "2.6E1M"],
        &["-26", "-26N", "-0x1a", "-52/2"],
        &["23", "36rN"],
        &["26.0", "26.", "2.6e1", "260E-1"],
        &["1/3", "2/6"],
        &["-1/3"],
        &["0.015M", "0.0150M", "15E-3M"],
        &["0.15M"],
        &["1E+99M", "10E98M"],
        &["9223372036854775808N", "0x8000000000000000"],
        &["100000000000000000000000000000000000000000001N"],
        &["100000000000000000000000000000000000000000002N"],
        &["##Inf", "1e999"],
        &["##-Inf"],
        &["##NaN"],
        &[r"\newline", r"\u000a", r"\o12"],
        &[r"\}", r"\u007d"],
        &[r"\,"],
        &[r#"\""#],
        &[r"\\"],
        &[r"\é", r"\u00e9"],
        &[r#""\b\f\t\\ \"""#, r#""\u0008\14\011\u005c \42""#],
        &[r#""\ud83d\ude00""#, "\"😀\""],
        &[r#""\ud83d""#],
        &[r#""\ud83e""#],
        &[r#"#"\d+\"]""#],
        &["[1 2]", "(1N, 2)", "[1 #_ 5 #_#_ 6 7 2 #_8]", "^:tag [1 ; why\n 2]"],
        &["[2 1]"],
        &["#{3 10 {:a 1 :b 2}}", "#{{:b 2 :a 1} 10N 3}"],
        &["{:n/a 1 :m/b 2 :c 3}", "#:n{:a 1 :m/b 2 :_/c 3}"],
        &["{:a 1}", "#my.app.Record{:a 1}", "#my/tag {:a 1N}"],
        &["{[1 \"x\"] nil}", "{(1N \"x\") nil}"],
        &[r#"#inst "2021-02-03T04:05:06.000-00:00""#],
        &[
            r#"#object[java.time.Duration 0x1f "PT1S"]"#,
            r#"#object[java.time.Duration 0xe "PT1S"]"#,
        ],
        &[r#"#object[java.time.Duration 0x1f "PT2S"]"#],
        &["#error {\n :cause \"no\"\n :trace [[a.b$c invoke \"b.clj\" 7]]}"],
        &["#<Atom@1f: #<Object x>>"],
        &["#'my.app/var"],
    ];
    for (class, spellings) in classes.iter().enumerate() {
        for (other, read) in
            (0..).zip(classes).flat_map(|(n, all)| all.iter().map(move |it| (n, it)))
        {
            let verdict = check(&write_and_read(spellings[0], read));
            let holds = verdict.unwrap_or_else(|error| panic!("{read}: {error}")) == Verdict::Holds;
            assert_eq!(holds, class == other, "{} and {read}", spellings[0]);
        }
    }
}

#[test]
fn a_damaged_value_is_refused() {
    for (value, cause) in [
        ("09", "not a number"),
        ("1/0", "not a number"),
        ("0/0", "not a number"),
        ("1.5N", "not a number"),
        ("99r1", "not a number"),
        ("12abc", "not a number"),
        (r#""\q""#, "bad escape"),
        (r#""\u12é""#, "bad escape"),
        (r"\éé", "not a character"),
        ("{:a}", "no value"),
        ("[1)", "no partner"),
        ("#:a 1", "no map"),
        (&"#_".repeat(100_000), "nested"),
        (&"#a ".repeat(100_000), "nested"),
    ] {
        let error = check(&write_and_read("1", value)).unwrap_err();
        assert!(error.at == Stamp::Line(2) && error.cause.contains(cause), "{cause}: {error}");
    }
}

const LOG: &str = "\
lein test my.app-test
2024-05-06 07:08:09,100{GMT}\tINFO\t[jepsen test runner] jepsen.core: Running test:
{:concurrency 2
 :nodes [\"n1\"]}

2024-05-06 07:08:09,101{GMT}\tINFO\t[jepsen worker 0] jepsen.util: 0\t:invoke\t:write\t1
2024-05-06 07:08:09,102{GMT}\tINFO\t[jepsen worker 1] jepsen.util: 1\t:invoke\t:write\t2
2024-05-06 07:08:09,103{GMT}\tWARN\t[jepsen worker 1] jepsen.generator.interpreter: Process 1 crashed
java.io.IOException: closed
\tat jepsen.util$timeout.invoke(util.clj:1)
2024-05-06 07:08:09,104{GMT}\tINFO\t[jepsen worker 1] jepsen.util: 1\t:fail\t:write\t2\tERROR: \"gone [
  Hint: 3 retries
2024-05-06 07:08:09,105{GMT}\tINFO\t[jepsen worker 0] jepsen.util: 5 more tries
2024-05-06 07:08:09,106{GMT}\tINFO\t[jepsen worker nemesis] jepsen.util: :nemesis\t:info\t:cut\t{\"n1\"
2024-05-06 07:08:09,107{GMT}\tINFO\t[jepsen worker 0] jepsen.util: 0\t:ok\t:write\t1
2024-05-06 07:08:09,108{GMT}\tINFO\t[jepsen worker 0] jepsen.print: 0\t:invoke\t:read\tnil
2024-05-06 07:08:09,109{GMT}\tINFO\t[jepsen worker 0] jepsen.print: 0\t:ok\t:read\tREAD
2024-05-06 07:08:09,110{GMT}\tINFO\t[jepsen test runner] jepsen.core: The last operation was:
0\t:ok\t:read\t7
Everything looks good! ヽ(‘ー`)ノ
";

const TABLE: &str = "\
:nemesis\t:info\t:cut\t[:isolated #{\"n1\"}]
0\t:invoke\t:write\t1
1\t:invoke\t:write\t2
1\t:fail\t:write\t2\tcould not \"connect [
  Detail: 3 retries
2\t:invoke\t:read\tnil
2\t:info\t:read\t#error {
 :cause \"late\"} 
0\t:ok\t:write\t1
0\t:invoke\t:read\tnil
0\t:ok\t:read\tREAD
";

#[test]
fn entries_of_several_lines_hide_no_operation() {
    for (text, line) in [(LOG, 17), (TABLE, 11)] {
        for text in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            assert_eq!(check(&text.replace("READ", "1N")), Ok(Verdict::Holds));
            let verdict = check(&text.replace("READ", "2"));
            let Ok(Verdict::Broken(witness)) = verdict else { panic!("{verdict:?}") };
            assert_eq!(witness.operations[0].end, Some(Stamp::Line(line)));
            for damaged in [text.replace("READ", ""), text.replace(":ok\t:read\tREAD", ":o")] {
                assert_eq!(check(&damaged).unwrap_err().at, Stamp::Line(line));
            }
        }
    }
}

#[test]
fn the_log_of_a_test_that_never_began_has_no_verdict() {
    let start: Vec<_> = LOG.lines().take(4).collect();
    assert!(matches!(check(&start.join("\n")), Ok(Verdict::Unknown(_))));
    assert!(check("INFO the web server is up").is_err());
}
