//! Feature files, from their text to the arguments of their steps.

use elsewhen_scenarios::{Filter, Vocabulary, read};

const FEATURE: &str = r#"# A comment.
@shop
Feature: Orders
  Words about it.

  Background:
    Given a shop

  @quick
  Scenario Outline: Buying
    When "<who>" buys <what> within 5 seconds
    # Another.
    Then it says
      """
      thanks, "<who>"
      """

    Examples:
      | who   | what     |
      | ann   | "a, b"   |
      | "bob" | <who>    |

  Rule: Returns
    Background:
      Given a receipt

    @slow
    Scenario: Returning
      When "cy" buys "a "b" c"
"#;

fn vocabulary() -> Vocabulary<u8> {
    Vocabulary::new([
        ("a (shop|receipt)", 0),
        ("{who} buys {what}[ within {time}]", 1),
        ("it says {text}", 2),
    ])
}

#[test]
fn outlines_and_backgrounds_are_written_out() {
    let scenarios = read("f", FEATURE).unwrap();
    let arguments = |scenario: usize, step: usize| {
        vocabulary().understand(&scenarios[scenario], &scenarios[scenario].steps[step]).unwrap().1
    };
    assert_eq!(scenarios.iter().map(|it| it.steps.len()).collect::<Vec<_>>(), [3, 3, 3]);
    assert_eq!((&*scenarios[0].name, scenarios[0].steps[1].line), (r#"Buying (ann, "a, b")"#, 11));
    assert_eq!(
        (arguments(0, 1).list("what"), &arguments(0, 1)["time"]),
        (vec!["a".into(), "b".into()], "5 seconds")
    );
    assert_eq!(&arguments(0, 2)["text"], r#"thanks, "ann""#);
    assert_eq!([&arguments(1, 1)["who"], &arguments(1, 1)["what"]], ["bob", "<who>"]);
    assert_eq!((&arguments(2, 2)["what"], arguments(2, 2).get("time")), (r#"a "b" c"#, None));
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let saved = [
        FEATURE.replace('\n', "\r\n"),
        format!("\u{feff}{FEATURE}"),
        FEATURE.replace("\n      ", "\n\t\t\t").replace("\n    ", "\n\t\t").replace("\n  ", "\n\t"),
        FEATURE.replace("Given ", "Given\t").replace("shop\n", "shop \t\n"),
        FEATURE.trim_end().into(),
    ];
    for text in saved {
        assert_eq!(read("f", &text), read("f", FEATURE), "{text:?}");
    }
}

#[test]
fn tags_choose_scenarios_in_both_notations() {
    let scenarios = read("f", FEATURE).unwrap();
    for (filter, count) in
        [("@shop", 3), ("@shop and not @quick", 1), ("@quick,@slow && ~@slow", 2), ("@none", 0)]
    {
        let filter: Filter = filter.parse().unwrap();
        assert_eq!(scenarios.iter().filter(|it| filter.admits(it)).count(), count);
    }
    assert!("quick and".parse::<Filter>().is_err());
}

#[test]
fn a_mistake_is_given_with_its_line() {
    let scenario = &read("f", &FEATURE.replace("buys <what>", "byus <what>")).unwrap()[0];
    let error = vocabulary().understand(scenario, &scenario.steps[1]).unwrap_err();
    assert!(
        error.starts_with("f:11: unknown step")
            && error.ends_with("{who} buys {what} within {time}"),
        "{error}"
    );
    for (from, to, expected) in [
        ("Then it", "Thne it", "f:13: this is not Gherkin here: Thne"),
        ("Given a receipt", "Gvien a receipt", "f:25: this is not Gherkin here: Gvien a receipt"),
        (r#"When "<who>""#, r#"Wehn "<who>""#, "f:11: this is not Gherkin here: Wehn"),
        ("b\" c\"\n", "b\" c\"\nAdn more\n", "f:30: this is not Gherkin"),
        (
            "  Background:\n    Given a shop",
            "  Backgrond:\n    Given a shop",
            "f:6: this is not Gherkin",
        ),
        (r#"When "cy""#, "# ", "f:28: this scenario has no steps"),
        ("Feature:", "Faeture:", "f:3: this is not Gherkin"),
    ] {
        let error = read("f", &FEATURE.replace(from, to)).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(read("f", &"#".repeat(2 << 20)).unwrap_err().contains("at most 1 MiB"));
}
