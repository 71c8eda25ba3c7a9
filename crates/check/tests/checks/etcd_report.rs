use std::fs;

use elsewhen_check::{Checker, History, ModelName, Spec, Verdict};
use serde_json::{Value, json};

fn put(value: Value, times: [i64; 2], output: Value) -> Value {
    let steps = [json!({"Type": "put-operation", "Put": {"Key": "/a", "Value": value}})];
    let txn = json!({"Conditions": null, "OperationsOnSuccess": steps});
    let input = json!({"Type": "txn", "Range": null, "Txn": txn});
    json!({"ClientId": 1, "Input": input, "Call": times[0], "Output": output, "Return": times[1]})
}

/// A put, one that timed out and took effect, and a list that starts at `list_at`.
fn check(
    list_at: i64,
    event_revision: i64,
    edit: impl Fn(String) -> String,
) -> Result<Verdict, String> {
    let (short, long) = (json!({"Value": "1"}), json!({"Hash": 77}));
    let writes = [
        put(short.clone(), [10, 20], json!({"Revision": 2, "Txn": {"Results": [{}]}})),
        put(long.clone(), [20, 30], json!({"Error": "context deadline exceeded"})),
        json!({"Input": {"Type": "compact", "Compact": {"Revision": 3}},
            "Call": 40, "Return": 50, "Output": {"Revision": -1}}),
    ];
    let list = json!({"ClientId": 2, "Call": list_at, "Return": 90,
        "Input": {"Type": "range", "Range": {"Start": "/", "End": "0"}},
        "Output": {"Revision": 2, "Range": {"Count": 1,
            "KVs": [{"Key": "/a", "Value": short, "ModRevision": 2, "Version": 1}]}}});
    let request = json!({"Key": "/", "WithPrefix": true, "Revision": 3});
    let watch = json!({"Request": request, "Responses": [
        {"Time": 35, "Events": [{
            "Type": "put-operation", "Key": "/a", "Value": long, "Revision": event_revision,
            "PrevValue": {"Value": short, "ModRevision": 2, "Version": 1}}]},
        {"Time": 36, "IsProgressNotify": true, "Revision": 3}]});
    let folder = tempfile::tempdir().unwrap();
    for (name, objects) in [
        ("client-1/operations.json", &writes[..]),
        ("client-2/operations.json", &[list]),
        ("client-2/watch.json", &[watch]),
        ("traffic.json", &[json!({"expectuniquerevision": true})]),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, edit(objects.iter().map(|object| format!("{object:#}\n")).collect()))
            .unwrap();
    }
    let spec = Spec::of(ModelName::Etcd);
    let mut checker = Checker::new(&spec, 1_000);
    checker.advance(&History::read(folder.path(), &spec).map_err(|it| it.to_string())?).unwrap();
    Ok(checker.verdict().clone())
}

#[test]
fn a_report_is_judged_by_its_times() {
    assert_eq!(check(50, 3, |text| text), Ok(Verdict::Holds));
    assert_eq!(
        check(50, 3, |text| format!("\u{feff}{}", text.replace('\n', "\r\n"))),
        Ok(Verdict::Holds)
    );
    assert!(matches!(check(51, 3, |text| text), Ok(Verdict::Broken(_))));
    assert!(matches!(check(50, 4, |text| text), Ok(Verdict::Broken(_))));
}

#[test]
fn a_version_is_judged_only_where_the_report_has_one() {
    let with = |version: &'static str| move |text: String| text.replace("\"Version\": 1", version);
    for absent in ["\"Other\": 1", "\"Version\": 0"] {
        assert_eq!(check(50, 3, with(absent)), Ok(Verdict::Holds));
        assert!(matches!(check(51, 3, with(absent)), Ok(Verdict::Broken(_))));
    }
    assert!(matches!(check(50, 3, with("\"Version\": 2")), Ok(Verdict::Broken(_))));
}

#[test]
fn a_create_is_judged_only_where_the_report_tells_of_creates() {
    // The watch hears only of the put that creates the key.
    let first_put = |mark: &'static str| {
        move |text: String| {
            let mut objects = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
            let Some(Ok(mut watch)) = objects.next().filter(|_| text.contains("Responses")) else {
                return text;
            };
            let event = format!(
                r#"{{{mark} "Type": "put-operation", "Key": "/a", "Value": {{"Value": "1"}}, "Revision": 2}}"#
            );
            watch["Request"]["Revision"] = json!(2);
            watch["Responses"] = json!([{"Time": 35, "Events": [event.parse::<Value>().unwrap()]}]);
            watch.to_string()
        }
    };
    assert_eq!(check(50, 3, first_put("")), Ok(Verdict::Holds));
    assert_eq!(check(50, 3, first_put(r#""IsCreate": true,"#)), Ok(Verdict::Holds));
    assert!(matches!(check(50, 3, first_put(r#""IsCreate": false,"#)), Ok(Verdict::Broken(_))));
}

#[test]
fn a_request_with_no_answer_needs_no_time_of_return() {
    assert_eq!(
        check(50, 3, |it| it.replace("\"Return\": 30", "\"Return\": -1")),
        Ok(Verdict::Holds)
    );
}

#[test]
fn a_malformed_report_is_refused_with_its_file_and_line() {
    let error =
        check(50, 3, |text| text.replace("\"Call\": 20", "\"Call\": \"soon\"")).unwrap_err();
    assert!(
        error.contains("client-1/operations.json: line 32: expected a whole number"),
        "{error}"
    );
}
