//! The lines in which common test runners name a test that has failed.

/// The test's name, and the message if the line has one.
pub fn failed_test(line: &str) -> Option<(&str, &str)> {
    let text = line.trim_start();
    let before = |text, mark| str::split(text, mark).next().unwrap_or_default();
    if let Some(rest) = line.strip_prefix("FAILED ").filter(|rest| before(rest, " ").contains("::"))
    {
        // pytest
        Some(rest.split_once(" - ").unwrap_or((rest, "")))
    } else if let Some(rest) = text.strip_prefix("--- FAIL: ") {
        // go test
        Some((before(rest, " ("), ""))
    } else if let Some(rest) = line.strip_prefix("FAIL: test").or(line.strip_prefix("ERROR: test"))
    {
        // Python's unittest
        rest.ends_with(')').then(|| (before(line.split_once(' ').unwrap_or_default().1, " ("), ""))
    } else if let Some(name) =
        line.strip_prefix("test ").and_then(|it| it.strip_suffix(" ... FAILED"))
    {
        // cargo test
        Some((name, ""))
    } else if let Some(rest) = text.strip_prefix("not ok ").filter(|rest| !rest.contains("# TODO"))
    {
        // TAP
        Some((rest.trim_start_matches(|c: char| c.is_ascii_digit() || " -".contains(c)), ""))
    } else if let Some(rest) = text.strip_prefix("✖ ").filter(|rest| rest.ends_with("ms)")) {
        // Node's test runner
        Some((before(rest, " ("), ""))
    } else {
        // Maven's Surefire
        let is_result = line.ends_with("<<< FAILURE!") || line.ends_with("<<< ERROR!");
        let rest =
            line.strip_prefix("[ERROR] ").filter(|it| is_result && !it.starts_with("Tests run"))?;
        Some((before(rest, " "), ""))
    }
}

/// Whether only a test runner prints this line.
pub fn is_runners(line: &str) -> bool {
    let counts_tests =
        (line.starts_with("running ") || line.starts_with("Ran ")) && line.contains(" test");
    counts_tests
        || ["=== RUN ", "TAP version ", "[INFO] Running "]
            .iter()
            .any(|start| line.starts_with(start))
        || line.starts_with("==") && line.contains(" test session starts ")
}
