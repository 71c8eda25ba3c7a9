//! Reads the lines that guests append to `sdk.jsonl`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::PropertyKind;
use super::members::members;
use crate::features::{self, Feature};

const ASSERTION_KEY: &str = "antithesis_assert";

#[derive(Debug, PartialEq)]
pub enum Message {
    SetupComplete,
    Assertion(Assertion),
    /// A hint for the search.
    Guidance(Feature),
    /// Well formed, and of no use to us.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Assertion {
    pub name: String,
    pub kind: PropertyKind,
    /// `None` only declares the property.
    pub holds: Option<bool>,
    pub details: Value,
    pub location: Option<String>,
}

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Line {
    antithesis_guidance: Option<Guidance>,
    /// The program's own events, by name.
    #[serde(flatten)]
    events: Map<String, Value>,
}

#[derive(Deserialize)]
struct Guidance {
    id: Option<String>,
    message: Option<String>,
    guidance_type: Option<String>,
    maximize: Option<bool>,
    #[serde(default)]
    guidance_data: Value,
}

struct Fields {
    id: Option<String>,
    message: Option<String>,
    assert_type: Option<String>,
    display_type: Option<String>,
    hit: Option<bool>,
    must_hit: Option<bool>,
    condition: Option<bool>,
    details: Value,
    location: Option<Location>,
}

#[derive(Deserialize)]
struct Location {
    file: Option<String>,
    begin_line: Option<i64>,
}

/// Whether a message that cannot be read may have held a verdict.
pub fn may_be_assertion(line: &str) -> bool {
    line.contains(ASSERTION_KEY)
}

/// Whether the start of a message says that an assertion was false. A declaration has a false
/// `condition` too, so it must get as far as `hit`.
pub fn is_surely_false(start: &str) -> bool {
    let outer = members(start).unwrap_or_default();
    let fields = outer.iter().find(|it| it.0 == ASSERTION_KEY).and_then(|it| members(it.1));
    fields.is_some_and(|it| it.contains(&("hit", "true")) && it.contains(&("condition", "false")))
}

/// The error is the reason why the line means nothing.
pub fn parse(line: &str) -> Result<Message, String> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(Message::Other);
    }
    let outer = members(line).unwrap_or_default();
    if let Some((_, fields)) = outer.iter().find(|(key, _)| *key == ASSERTION_KEY) {
        return Fields::read(fields)?.assertion().map(Message::Assertion);
    }
    // A setup message has `details` too.
    let setup =
        outer.iter().find(|(key, _)| *key == "antithesis_setup").and_then(|it| members(it.1));
    if setup.is_some_and(|fields| fields.contains(&("status", "\"complete\""))) {
        return Ok(Message::SetupComplete);
    }
    let line: Line = serde_json::from_str(line).map_err(|error| error.to_string())?;
    match line {
        Line { antithesis_guidance: Some(guidance), .. } => guidance.message(),
        Line { events, .. } => {
            let own = events.iter().find(|(name, _)| !name.starts_with("antithesis_"));
            Ok(own.map_or(Message::Other, |(name, values)| combination(name, values)))
        }
    }
}

/// The keys of a `Value` are sorted, so their order in the line does not matter.
fn combination(name: &str, values: &Value) -> Message {
    let (source, values) = (features::name(name), features::name(&values.to_string()));
    Message::Guidance(Feature::Values { source, values })
}

impl Guidance {
    fn message(self) -> Result<Message, String> {
        let name = self.id.or(self.message).ok_or("the guidance has no `id`")?;
        let data = &self.guidance_data;
        if data.is_null() {
            return Ok(Message::Other);
        }
        if self.guidance_type.as_deref() != Some("numeric") {
            return Ok(combination(&name, data));
        }
        let (left, right) = (data["left"].as_f64().zip(data["right"].as_f64()))
            .ok_or("numeric guidance needs the numbers `left` and `right`")?;
        let score = if self.maximize == Some(false) { right - left } else { left - right };
        let score = score.clamp(f64::MIN, f64::MAX);
        Ok(Message::Guidance(Feature::Score { source: features::name(&name), score }))
    }
}

/// Deeper details are kept as text, so that the finding around them can still be parsed.
const DETAILS_DEPTH_MAX: usize = 64;
/// So are longer ones, of which only this much is kept.
const DETAILS_BYTES_MAX: usize = 64 << 10;

fn nests_deeper(value: &Value, depth: usize) -> bool {
    let deeper = |inner| depth == 0 || nests_deeper(inner, depth - 1);
    match value {
        Value::Array(items) => items.iter().any(deeper),
        Value::Object(fields) => fields.values().any(deeper),
        _ => false,
    }
}

fn read_details(text: &str) -> Value {
    if text.len() > DETAILS_BYTES_MAX {
        let start = &text[..text.floor_char_boundary(DETAILS_BYTES_MAX)];
        return format!("{start}… ({} bytes in all)", text.len()).into();
    }
    let parsed = serde_json::from_str(text).ok().filter(|it| !nests_deeper(it, DETAILS_DEPTH_MAX));
    parsed.unwrap_or_else(|| text.into())
}

fn read_field<T: DeserializeOwned>(key: &str, text: Option<&str>) -> Result<Option<T>, String> {
    let text = text.unwrap_or("null");
    serde_json::from_str(text)
        .map_err(|_| format!("its `{key}` is {text:.40}, which is not valid there"))
}

impl Fields {
    /// Only the fields that decide the verdict must be valid JSON.
    fn read(object: &str) -> Result<Self, String> {
        let members = members(object).ok_or("the assertion is no JSON object")?;
        let get = |key| members.iter().find(|it| it.0 == key).map(|it| it.1);
        let flag = |key| read_field(key, get(key));
        let word = |key| read_field(key, get(key));
        let name =
            |key| word(key).unwrap_or_else(|_| get(key).map(|it| it.trim_matches('"').into()));
        Ok(Self {
            id: name("id"),
            message: name("message"),
            assert_type: word("assert_type")?,
            display_type: word("display_type")?,
            hit: flag("hit")?,
            must_hit: flag("must_hit")?,
            condition: flag("condition")?,
            details: get("details").map_or(Value::Null, read_details),
            location: read_field("location", get("location")).unwrap_or_default(),
        })
    }

    fn assertion(self) -> Result<Assertion, String> {
        let kind = self.kind().ok_or("the assertion has no known `assert_type`")?;
        let holds = match kind {
            _ if self.hit == Some(false) => None,
            PropertyKind::Reachable => Some(true),
            PropertyKind::Unreachable => Some(false),
            _ => Some(self.condition.ok_or("the assertion has no `condition`")?),
        };
        let name = self.message.or(self.id).ok_or("the assertion has no `message`")?;
        let location = self.location.and_then(|Location { file, begin_line }| {
            let file = file.filter(|file| !file.is_empty())?;
            Some(begin_line.map_or(file.clone(), |line| format!("{file}:{line}")))
        });
        Ok(Assertion { name, kind, holds, details: self.details, location })
    }

    /// SDKs send all three fields. A script may send just the ones that suffice.
    fn kind(&self) -> Option<PropertyKind> {
        use PropertyKind::*;
        let displayed = self.display_type.clone().map(Value::String);
        let displayed = displayed.and_then(|name| PropertyKind::deserialize(name).ok());
        match (self.assert_type.as_deref(), self.must_hit) {
            (Some("always"), Some(true)) => Some(Always),
            (Some("always"), Some(false)) => Some(AlwaysOrUnreachable),
            (Some("always"), None) => displayed.or(Some(Always)),
            (Some("sometimes"), _) => Some(Sometimes),
            (Some("reachability"), Some(true)) => Some(Reachable),
            (Some("reachability"), Some(false)) => Some(Unreachable),
            _ => displayed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::PropertyKind::*;
    use super::*;

    fn read(fields: &str) -> Result<(PropertyKind, Option<bool>), String> {
        match parse(&format!(r#"{{"antithesis_assert": {{"message": "m", {fields}}}}}"#))? {
            Message::Assertion(assertion) => Ok((assertion.kind, assertion.holds)),
            other => panic!("{other:?} is no assertion"),
        }
    }

    #[test]
    fn the_kind_follows_from_the_type_and_must_hit() {
        let table = [
            ("always", true, (Always, Some(false))),
            ("always", false, (AlwaysOrUnreachable, Some(false))),
            ("sometimes", true, (Sometimes, Some(false))),
            ("reachability", true, (Reachable, Some(true))),
            ("reachability", false, (Unreachable, Some(false))),
        ];
        for (name, must_hit, expected) in table {
            let fields =
                format!(r#""assert_type":"{name}","must_hit":{must_hit},"condition":false"#);
            assert_eq!(read(&fields), Ok(expected));
        }
    }

    #[test]
    fn a_declaration_has_no_condition() {
        let fields = r#""display_type": "Always", "hit": false, "condition": false"#;
        assert_eq!(read(fields), Ok((Always, None)));
    }

    #[test]
    fn a_missing_condition_is_not_taken_for_false() {
        assert!(read(r#""assert_type": "always""#).unwrap_err().contains("`condition`"));
    }

    #[test]
    fn a_byte_order_mark_and_a_carriage_return_change_nothing() {
        let line = "\u{feff}{\"antithesis_setup\": {\"status\": \"complete\"}}\r";
        assert_eq!(parse(line), Ok(Message::SetupComplete));
    }

    #[test]
    fn guidance_gives_a_score_or_a_combination() {
        let guide =
            |fields: &str| parse(&format!(r#"{{"antithesis_guidance":{{"id":"g",{fields}}}}}"#));
        let numeric = r#""guidance_type":"numeric","guidance_data":{"left":7,"right":2.5}"#;
        for (maximize, score) in [(true, 4.5), (false, -4.5)] {
            let expected = Message::Guidance(Feature::Score { source: features::name("g"), score });
            assert_eq!(guide(&format!(r#""maximize":{maximize},{numeric}"#)), Ok(expected));
        }
        let place = guide(r#""guidance_type":"json","guidance_data":{"x":1,"y":2}"#);
        assert_eq!(place, parse(r#"{"g": {"y": 2, "x": 1}}"#));
        assert_ne!(place, parse(r#"{"g": {"y": 1, "x": 2}}"#));
        assert_eq!(guide(r#""guidance_type":"numeric","hit":false"#), Ok(Message::Other));
        assert!(guide(r#""guidance_type":"numeric","guidance_data":3"#).is_err());
    }

    #[test]
    fn no_details_can_hide_a_false_condition() {
        let long = format!("[{}0]", "1234567,".repeat(300_000));
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        for details in [r#""\udcff""#, "NaN", &"9".repeat(400), "\"a\tb\"", &long, &deep] {
            let fields =
                format!(r#""details":{details},"display_type":"Always","condition":false"#);
            assert_eq!(read(&fields), Ok((Always, Some(false))));
        }
    }

    #[test]
    fn very_deep_details_become_text() {
        for (depth, is_text) in [(DETAILS_DEPTH_MAX, false), (120, true)] {
            let details = format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
            let fields = format!(r#""message":"m","display_type":"Reachable","details":{details}"#);
            let message = parse(&format!(r#"{{"antithesis_assert":{{{fields}}}}}"#));
            let Ok(Message::Assertion(assertion)) = message else { panic!("not an assertion") };
            assert_eq!(assertion.details.is_string(), is_text);
        }
    }
}
