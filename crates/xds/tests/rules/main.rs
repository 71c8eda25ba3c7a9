//! Every built-in scenario passes against a server that keeps all the rules, and fails against one
//! that breaks its own.
#![allow(clippy::disallowed_methods, reason = "these tests talk to real sockets")]

mod server;
mod stream;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::time::Duration;

use elsewhen_scenarios::Scenario;
use elsewhen_xds::{FEATURES, Plan, Settings, Tester, Variant, Verdict};

/// Only what should never come is waited for this long.
const SHORT: Duration = Duration::from_millis(400);
const LONG: Duration = Duration::from_secs(30);

fn settings(target: &str, adapter: &str, timeout: Duration) -> Settings {
    Settings {
        target: target.into(),
        adapter: adapter.into(),
        node: "test-id".into(),
        timeout,
        quiet: SHORT,
    }
}

/// Plays the scenario on a new server for each variant that it suits, and says why each failed.
fn play(scenario: &Scenario, broken: u8, timeout: Duration) -> Vec<Option<String>> {
    let variants = Variant::ALL.into_iter().filter(|variant| variant.suits(scenario));
    let play = |variant| {
        let server = server::Server::start(broken);
        let tester = Tester::connect(settings(&server.address, &server.address, timeout)).unwrap();
        match tester.play(&Plan::new(scenario).unwrap(), variant).unwrap() {
            (Verdict::Passed, _) => None,
            (Verdict::Failed(_, cause) | Verdict::Skipped(_, cause), messages) => {
                Some(format!("{variant}: {cause}\n{}", messages.join("\n")))
            }
        }
    };
    variants.map(play).collect()
}

fn for_each_rule(check: impl Fn(u8, &Scenario) + Sync) {
    let mut by_rule = BTreeMap::<u8, Vec<_>>::new();
    for scenario in
        FEATURES.iter().flat_map(|(name, text)| elsewhen_scenarios::read(name, text).unwrap())
    {
        let rule = scenario.tags.iter().find_map(|tag| tag.strip_prefix("rule-")?.parse().ok());
        assert!(scenario.has_tag("must") != scenario.has_tag("should"));
        by_rule.entry(rule.unwrap()).or_default().push(scenario);
    }
    assert!(by_rule.keys().copied().eq(1..=35));
    std::thread::scope(|scope| {
        for (rule, scenarios) in &by_rule {
            scope.spawn(|| scenarios.iter().for_each(|scenario| check(*rule, scenario)));
        }
    });
}

#[test]
#[ignore = "waits for timeouts"]
fn a_server_that_keeps_the_rules_passes() {
    for_each_rule(|_, scenario| {
        if let Some(cause) = play(scenario, 0, LONG).into_iter().flatten().next() {
            panic!("{}, {cause}", scenario.name);
        }
    });
}

#[test]
#[ignore = "waits for timeouts"]
fn a_server_that_breaks_a_rule_fails_each_of_its_scenarios() {
    for_each_rule(|rule, scenario| {
        assert!(
            play(scenario, rule, SHORT).iter().all(Option::is_some),
            "rule {rule}: {}",
            scenario.name
        );
    });
}

/// This feature uses the words and the layout of the files for ii/xds-test-harness.
const HARNESS: &str = r#"Feature: Older steps
  @sotw @incremental @non-aggregated @aggregated
  Scenario: [<service>] Changes arrive
    Given a target setup with service <service>, resources <all>, and starting version "1"
    When the Client subscribes to resources <all> for <service>
    Then the Client receives the resources <all> and version "1" for <service>
    And the resources <all> and version "1" for <service> came in a single response
    When the Client updates subscription to a resource(<one>) of <service> with version "1"
    And the resource <one> of service <service> is updated to version "2"
    Then the Client receives only the resource <one> and version "2" for the service <service>
    And for service <service>, no resource other than <one> has same version or nonce
    And the Client sends an ACK to which the <service> does not respond
    When the Client unsubscribes from resource <one> for service <service>
    And a <one> of the <service> is updated to the "3"
    Then the client does not receive resource <one> of service <service> at version "3"
    And the Client does not receive any message from <service>

    Examples:
      | service | all   | one |
      | "RDS"   | "P,Q" | "Q" |
      | CDS     | P,Q   | P   |

  @incremental @aggregated
  Scenario: Two types share a stream
    Given a target setup with multiple services "CDS,EDS", each with resources "P,Q", and starting version "1"
    When the Client does a wildcard subscription to "CDS"
    And the Client subscribes to resources "P,R" for "EDS"
    Then the Client receives the "P,Q" and "1"
    When a resource "R" is added to the "EDS" with version "2"
    Then the Client receives the resources "P,R" and version "2" for "EDS"
    When the resource "Q" is removed from the "CDS"
    Then the Client receives notice that resource "Q" was removed for service "CDS"
    And the Client comes to hold what a new client is sent
    And the service never responds more than necessary
"#;

#[test]
#[ignore = "waits for timeouts"]
fn the_steps_of_the_older_harness_work_and_can_fail() {
    for scenario in elsewhen_scenarios::read("older", HARNESS).unwrap() {
        assert_eq!(play(&scenario, 0, LONG).into_iter().flatten().next(), None);
        assert!(play(&scenario, 6, SHORT).iter().all(Option::is_some), "{}", scenario.name);
    }
}

#[test]
fn a_client_that_misses_a_change_does_not_converge() {
    let text = r#"Feature: F
      Scenario: S
        Given the target has "A,B" for "CDS"
        When the Client subscribes to "A,B"
        Then the Client is sent "A,B"
        When the resource "B" is removed
        Then the Client comes to hold what a new client is sent"#;
    let scenario = &elsewhen_scenarios::read("f", text).unwrap()[0];
    let fails = |broken, timeout| {
        play(scenario, broken, timeout).iter().map(Option::is_some).collect::<Vec<_>>()
    };
    assert_eq!((fails(0, LONG), fails(25, SHORT)[2..].to_vec()), (vec![false; 4], vec![true; 2]));
}

#[test]
#[ignore = "waits for timeouts"]
fn a_target_or_an_adapter_that_hangs_is_named() {
    let (server, mute) = (server::Server::start(0), TcpListener::bind("127.0.0.1:0").unwrap());
    let (live, mute) = (&server.address, &mute.local_addr().unwrap().to_string());
    let text = "Feature: F\nScenario: S\nGiven the target has A for CDS\nWhen the Client subscribes to A\nThen the Client is sent no resource";
    let plan = Plan::new(&elsewhen_scenarios::read("f", text).unwrap()[0]).unwrap();
    for (target, adapter, role) in [(mute, live, "target"), (live, mute, "adapter")] {
        let played = Tester::connect(settings(target, adapter, SHORT))
            .and_then(|it| it.play(&plan, Variant::ALL[0]));
        assert!(played.err().unwrap().contains(&format!("the {role} at {mute}")));
    }
}
