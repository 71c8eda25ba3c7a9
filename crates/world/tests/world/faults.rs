//! Guests see each fault, and see it heal.

use elsewhen_faults::{Effect, Fault};

use crate::story::{SECOND, Story, try_tell};

const TICKER: &str = r#"
services:
  a: {image: host, command: "sh -c 'while :; do echo >> /n; echo tick $$(wc -l < /n); sleep 1; done'"}
"#;

fn under(compose: &str, effect: Effect) -> Story {
    let fault = Fault { effect, start_ns: SECOND * 3 / 2, end_ns: SECOND * 7 / 2 };
    try_tell(compose, 5, vec![fault]).unwrap()
}

#[test]
fn a_killed_node_restarts_with_its_files_and_is_no_failure() {
    let story = under(TICKER, Effect::Kill { node: "a".into() });
    assert_eq!(story.times_of("tick"), [0.0, 1.0, 3.5, 4.5]);
    assert_eq!(story.lines_of("a").last(), Some(&"tick 4"));
    assert_eq!(story.exit_failure(), None);
}

#[test]
fn a_paused_node_carries_on() {
    let story = under(TICKER, Effect::Pause { node: "a".into() });
    assert_eq!(story.times_of("tick"), [0.0, 1.0, 3.5, 4.5]);
    assert!(story.times_of("restarted").is_empty());
}
