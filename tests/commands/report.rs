//! Reports, read by Chromium and by parsers of XML and Markdown.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::test_dir::{BALANCE, EXAMPLES, Ran, TestDir};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)> ]]> &amp; `` [a](b) **c** \u{1b}[2J \u{202e}\u{ffff}\n# h";
const SHOWN: &str = r"</script><img src=x onerror=alert(1)> ]]> &amp; `` [a](b) **c** \u{1b}[2J \u{202e}\u{ffff}\n# h";

fn open(dir: &TestDir, page: &str) -> Browser {
    let mut browser = Browser::start();
    browser.open(&dir.path(page));
    browser
}

fn text(browser: &mut Browser, selector: &str) -> String {
    let all = browser.eval(&format!(
        "[...document.querySelectorAll({})].map(it => it.textContent).join('\\n')",
        json!(selector)
    ));
    all.as_str().unwrap().into()
}

#[track_caller]
fn shows(browser: &mut Browser, selector: &str, expected: &str) {
    let text = text(browser, selector);
    assert!(text.contains(expected), "no {expected:?} in {selector}: {text}");
}

fn press(browser: &mut Browser, key: &str, code: u32, text: &str) {
    for kind in ["keyDown", "keyUp"] {
        browser.call(
            "Input.dispatchKeyEvent",
            json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
        );
    }
}

fn tab_to(browser: &mut Browser, selector: &str) {
    let has_focus = format!("document.activeElement.matches({})", json!(selector));
    let reached = (0..200).any(|_| {
        press(browser, "Tab", 9, "");
        browser.eval(&has_focus) == true
    });
    assert!(reached, "the keyboard cannot reach {selector}");
}

#[track_caller]
fn is_quiet(browser: &mut Browser) {
    assert_eq!(browser.complaints(), [Value::Null; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn the_browser_notices_errors_and_requests() {
    let (dir, mut browser) = (TestDir::new(), Browser::start());
    for page in
        ["<script>nothing()</script>", "<script>console.error(1)</script>", "<img src=beside.png>"]
    {
        dir.write("page.html", page);
        browser.open(&dir.path("page.html"));
        assert!(!browser.complaints().is_empty(), "{page}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_finding_can_be_read_from_the_keyboard_on_any_screen() {
    let (dir, example) = (TestDir::new(), shlex::try_quote(EXAMPLES).unwrap() + "/redis-power");
    dir.run(&format!("explore {example} --seed 1 --jobs 1 --timelines 12 --duration 20s --out out --summary s.json")).exits(1).tells("out/report.html");
    dir.run(&format!("cause {} --jobs 1 --timelines 100", dir.finding_in("s.json"))).exits(1);
    dir.run("report out").exits(0);
    let browser = &mut open(&dir, "out/report.html");
    let replay = text(browser, ".card .command code");
    let mut replay = dir.command(replay.strip_prefix("elsewhen ").unwrap());
    Ran::from(replay.current_dir(dir.path("out")).output().unwrap())
        .exits(1)
        .tells("The replay is exact");
    for (selector, expected) in [
        (".bar", "power"),
        (".track .restart", "↻"),
        (".lost", "/data/"),
        (".curve", "100%"),
        (".tree", "fails"),
        (".tried", "power"),
        ("#search", "code edges"),
        (".log .failure", "property failed"),
    ] {
        shows(browser, selector, expected);
    }

    tab_to(browser, "[type=range]");
    press(browser, "Home", 36, "");
    shows(browser, ".log .here", "0.000000s");
    assert_eq!(
        browser.eval("document.querySelector('.finding').style.getPropertyValue('--view-from')"),
        "0%"
    );
    tab_to(browser, "[type=search]");
    browser.call("Input.insertText", json!({"text": "READY TO accept"}));
    assert!(text(browser, ".log span").lines().all(|line| line.contains("Ready to accept")));
    shows(browser, ".log mark", "Ready to accept");
    tab_to(browser, "[aria-label='Show the log of redis']");
    press(browser, " ", 32, " ");
    assert!(text(browser, "output").starts_with("0 of "));
    for term in ["chance", "futures", "AlwaysOrUnreachable", "split:", "instructions on"] {
        assert_eq!(
            browser.eval(&format!("document.body.innerText.includes('{term}')")),
            false,
            "{term}"
        );
    }

    let paper = "getComputedStyle(document.body).backgroundColor";
    let light = browser.eval(paper);
    browser.call(
        "Emulation.setEmulatedMedia",
        json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]}),
    );
    assert_ne!(browser.eval(paper), light);
    browser.call(
        "Emulation.setDeviceMetricsOverride",
        json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true}),
    );
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 360);
    assert_eq!(browser.eval("scrollTo(0, 0), document.querySelector('.command').getBoundingClientRect().bottom < 740"), true);
    is_quiet(browser);
}

fn click(browser: &mut Browser, selector: &str) {
    browser.eval(&format!("document.querySelector({}).click()", json!(selector)));
}

fn use_phone(browser: &mut Browser) {
    let metrics = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", metrics);
}

#[track_caller]
fn is_on_screen(browser: &mut Browser, selector: &str) {
    let is_inside = "it.width > 0 && it.left >= 0 && it.right <= innerWidth && it.top > -1 && it.bottom < innerHeight + 1";
    let script = format!(
        "(it => {is_inside} || JSON.stringify(it))(document.querySelector({}).getBoundingClientRect())",
        json!(selector)
    );
    assert_eq!(browser.eval(&script), true, "{selector}");
}

/// Two nodes log for five seconds, with one short fault, and then one fails since its clock has jumped.
fn ticking() -> (TestDir, Browser) {
    let ticks = |name| format!("for i in $(seq 50); do echo {name} $i; sleep 0.1; done");
    let timed = format!("s=$(date +%s); {}; [ $(date +%s) -lt $((s + 60)) ]", ticks("tick"));
    let services = [("a", &*timed, ""), ("b", &*(ticks("tock") + "; sleep 9"), "")];
    let dir = TestDir::with_services(
        &services,
        "x-elsewhen: {faults: none, schedule: [{fault: pause, nodes: b, at: 2s, for: 1ms},
         {fault: clock-jump, nodes: a, offset: 1h, at: 3s, for: 2500ms}]}",
    );
    dir.explore("--strategy random --timelines 2 --duration 6s").exits(1);
    let browser = open(&dir, "out/report.html");
    (dir, browser)
}

#[test]
#[ignore = "needs Chromium"]
fn a_link_a_reload_and_back_show_the_same_view() {
    let (dir, mut browser) = ticking();
    let browser = &mut browser;
    let view = |browser: &mut Browser| {
        let controls = browser.eval("[...document.querySelectorAll('[type=search], [type=checkbox]')].map(it => it.value + it.checked)");
        (controls, text(browser, ".log > div"), text(browser, ".log .here"))
    };
    let back = |browser: &mut Browser| {
        browser.eval("new Promise(done => { addEventListener('hashchange', () => done()); history.back(); })")
    };
    let first = view(browser);
    tab_to(browser, "[type=search]");
    browser.call("Input.insertText", json!({"text": "b tock 2"}));
    let searched = view(browser);
    shows(browser, "output", "11 of ");

    click(browser, ".log button");
    shows(browser, ".log .here", "tock 2");
    shows(browser, ".log", "tick 2");
    click(browser, "[aria-label='Show the log of a']");
    let (last, address) = (view(browser), browser.eval("location.hash"));
    let mut other = Browser::start();
    other.open(&dir.path(&format!("out/report.html{}", address.as_str().unwrap())));
    assert_eq!(view(&mut other), last);

    back(browser);
    back(browser);
    assert_eq!(view(browser), searched);
    back(browser);
    assert_eq!(view(browser), first);
    is_quiet(browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_jump_shows_its_target_whatever_the_filters_and_the_screen() {
    let (_dir, mut browser) = ticking();
    let browser = &mut browser;
    use_phone(browser);
    tab_to(browser, "[type=search]");
    browser.call("Input.insertText", json!({"text": "1.1"}));
    assert!(text(browser, ".log button").lines().all(|time| time.contains("1.1")));
    click(browser, "[aria-label=\"Show the simulator's notes\"]");
    browser.eval("scrollTo(0, 0)");
    click(browser, ".tools button");
    shows(browser, ".log .here", "property failed");
    is_on_screen(browser, ".log .here");

    tab_to(browser, ".bar[title*=pause]");
    is_on_screen(browser, ".bar:focus span");
    press(browser, "Enter", 13, "\r");
    shows(browser, ".log .here", "fault: pause b");
    tab_to(browser, ".track[data-node='1']");
    press(browser, "End", 35, "");
    press(browser, "ArrowLeft", 37, "");
    shows(browser, ".log .here", "tick 49");
    is_quiet(browser);
}

#[test]
#[ignore = "needs Chromium"]
fn the_impossible_operation_is_marked() {
    let operation = |kind, f, value| {
        format!(
            "echo '{}' >>$ANTITHESIS_OUTPUT_DIR/history.jsonl;",
            json!({"process": 0, "type": kind, "f": f, "value": value, "server": "db2"})
        )
    };
    let steps = [("write", 1), ("write", 2), ("read", 1)];
    let dir = TestDir::with_script(
        &steps
            .map(|(f, value)| operation("invoke", f, value) + &operation("ok", f, value))
            .concat(),
    );
    dir.write("check.yaml", "x-elsewhen: {check: [cas-register]}");
    dir.run("explore . -f check.yaml --timelines 1 --faults none --out out").exits(1);
    let browser = &mut open(&dir, "out/report.html");
    shows(browser, ".impossible", "read");
    shows(browser, ".cited", "write  2");
    shows(browser, ".impossible", "db2");
    use_phone(browser);
    click(browser, ".around input");
    is_on_screen(browser, ".impossible td:last-child");
    is_quiet(browser);
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_text_stays_text_in_every_format() {
    let report = json!({"antithesis_assert": {"message": HOSTILE, "display_type": "Always", "condition": false, "details": HOSTILE}});
    let dir = TestDir::new();
    dir.write("line", format!("{report}\n"));
    dir.write("log", [HOSTILE.as_bytes(), b"\xff\0<!--<script>\n"].concat());
    dir.write("compose.yaml", "services: {one: {image: host, volumes: ['.:/src'], command: sh -c 'cat /src/log; cat /src/line >>/run/elsewhen/sdk.jsonl'}}");
    dir.run("explore . --timelines 1 --faults none --out out").exits(1).never_says("\u{1b}");
    let browser = &mut open(&dir, "out/report.html");
    for selector in [".card h2", "blockquote", "#properties td", ".log"] {
        shows(browser, selector, SHOWN);
    }
    shows(browser, ".log", "# h\u{fffd}\\u{0}<!--<script>");
    assert_eq!(browser.eval("document.images.length"), 0);
    is_quiet(browser);

    let junit = json!(dir.run("report out --format junit").exits(0).stdout);
    let parsed = format!("new DOMParser().parseFromString({junit}, 'text/xml')");
    assert_eq!(
        browser.eval(&format!("{parsed}.querySelector('parsererror')?.textContent")),
        Value::Null
    );
    assert_eq!(
        browser
            .eval(&format!("{parsed}.querySelector('failure').parentElement.getAttribute('name')")),
        SHOWN
    );

    dir.run("report out --format markdown --output report.md").exits(0);
    let (markdown, mut spans) = (dir.read("report.md"), Vec::new());
    for event in pulldown_cmark::Parser::new(&markdown) {
        match event {
            pulldown_cmark::Event::Code(code) => spans.push(code.to_string()),
            other => assert!(!format!("{other:?}").contains("img"), "{markdown}"),
        }
    }
    assert_eq!(spans.iter().filter(|span| *span == SHOWN).count(), 3, "{markdown}");
}

#[test]
#[ignore = "needs Chromium"]
fn a_baseline_shows_what_is_new_and_what_is_gone() {
    let (dir, _) = TestDir::with_finding();
    dir.run("explore ledger --faults none --timelines 1 --duration 5s --out calm --baseline out")
        .exits(0);
    let browser = &mut open(&dir, "calm/report.html");
    shows(browser, "#gone", BALANCE);
    shows(browser, ".tag", "was: failed");
    dir.run("report out --baseline calm --format markdown")
        .exits(0)
        .prints("`the books balance` was false (new)");
    dir.run("report out --baseline ledger").exits(2).tells("it holds no search");
    dir.run("report nowhere").exits(2).tells("nowhere");
}

#[test]
#[ignore = "needs Chromium"]
fn a_property_that_is_never_reached_is_listed() {
    let declared = json!({"antithesis_assert": {"message": "far off", "display_type": "Reachable", "hit": false}});
    let dir =
        TestDir::with_script(&format!("echo '{declared}' >>$ANTITHESIS_OUTPUT_DIR/sdk.jsonl"));
    dir.run("explore . --timelines 1 --faults none --out out").exits(1);
    shows(&mut open(&dir, "out/report.html"), ".card", "“far off” was never reached");
    dir.run("report out --format junit")
        .exits(0)
        .prints(r#"<failure type="Reachable" message="never reached">"#);
}

#[test]
#[ignore = "needs Chromium"]
fn a_stored_or_damaged_run_still_has_a_report() {
    let dir = TestDir::with("samples/format-1");
    dir.write("format-1/summary.json", "{}");
    dir.run("report format-1").exits(0).never_says("warning");
    let browser = &mut open(&dir, "format-1/report.html");
    shows(browser, ".curve", "100%");
    is_quiet(browser);
    dir.write("format-1/run.state.json", "{");
    dir.run("report format-1 --format markdown")
        .exits(0)
        .tells("run.state.json is damaged")
        .prints("no service crashes");
}

#[test]
#[ignore = "needs Chromium"]
fn a_million_lines_give_a_small_page_that_scrolls() {
    let dir = TestDir::with_script("seq -f '<<<<<<<< line %.0f >>>>>>>>' 1000000; exit 1");
    dir.run("explore . --timelines 1 --faults none --out out").exits(1);
    assert!(dir.read("out/report.html").len() < 20_000_000);
    let browser = &mut open(&dir, "out/report.html");
    shows(browser, ".log", "line 1000000 ");
    shows(browser, ".finding", "earlier and 0 later lines did not fit");
    browser.eval("(async () => { for (let n = 0; n < 10; n++) { document.querySelector('.log').scrollTop = 0; await new Promise(requestAnimationFrame); await new Promise(requestAnimationFrame); } })()");
    assert!(!text(browser, ".log").contains("line 999500 "));
    is_quiet(browser);
}
