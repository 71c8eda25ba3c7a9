//! Reads the lines that guests append to `sdk.jsonl`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::PropertyKind;
use crate::signals::{self, Sign};

#[derive(Debug, PartialEq)]
pub enum Message {
    SetupComplete,
    Assertion(Assertion),
    /// A hint for the search.
    Guidance(Sign),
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
    antithesis_setup: Option<Setup>,
    antithesis_assert: Option<Fields>,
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

#[derive(Deserialize)]
struct Setup {
    status: String,
}

#[derive(Deserialize)]
struct Fields {
    id: Option<String>,
    message: Option<String>,
    assert_type: Option<String>,
    display_type: Option<String>,
    hit: Option<bool>,
    must_hit: Option<bool>,
    condition: Option<bool>,
    #[serde(default)]
    details: Value,
    location: Option<Location>,
}

#[derive(Deserialize)]
struct Location {
    file: Option<String>,
    begin_line: Option<i64>,
}

/// The error is the reason why the line means nothing.
pub fn parse(line: &str) -> Result<Message, String> {
    let line = line.trim_start_matches('\u{feff}').trim();
    if line.is_empty() {
        return Ok(Message::Other);
    }
    let line: Line = serde_json::from_str(line).map_err(|error| error.to_string())?;
    match line {
        Line { antithesis_assert: Some(fields), .. } => fields.assertion().map(Message::Assertion),
        Line { antithesis_setup: Some(setup), .. } if setup.status == "complete" => {
            Ok(Message::SetupComplete)
        }
        Line { antithesis_guidance: Some(guidance), .. } => guidance.message(),
        Line { events, .. } => {
            let own = events.iter().find(|(name, _)| !name.starts_with("antithesis_"));
            Ok(own.map_or(Message::Other, |(name, values)| combination(name, values)))
        }
    }
}

/// The keys of a `Value` are sorted, so their order in the line does not matter.
fn combination(name: &str, values: &Value) -> Message {
    let (source, values) = (signals::name(name), signals::name(&values.to_string()));
    Message::Guidance(Sign::Values { source, values })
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
        Ok(Message::Guidance(Sign::Score { source: signals::name(&name), score }))
    }
}

/// Deeper details are kept as text, so that the finding around them can still be parsed.
const DETAILS_DEPTH_MAX: usize = 64;

fn nests_deeper(value: &Value, depth: usize) -> bool {
    let deeper = |inner| depth == 0 || nests_deeper(inner, depth - 1);
    match value {
        Value::Array(items) => items.iter().any(deeper),
        Value::Object(fields) => fields.values().any(deeper),
        _ => false,
    }
}

impl Fields {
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
        let details = match nests_deeper(&self.details, DETAILS_DEPTH_MAX) {
            true => Value::String(self.details.to_string()),
            false => self.details,
        };
        Ok(Assertion { name, kind, holds, details, location })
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
            let expected = Message::Guidance(Sign::Score { source: signals::name("g"), score });
            assert_eq!(guide(&format!(r#""maximize":{maximize},{numeric}"#)), Ok(expected));
        }
        let place = guide(r#""guidance_type":"json","guidance_data":{"x":1,"y":2}"#);
        assert_eq!(place, parse(r#"{"g": {"y": 2, "x": 1}}"#));
        assert_ne!(place, parse(r#"{"g": {"y": 1, "x": 2}}"#));
        assert_eq!(guide(r#""guidance_type":"numeric","hit":false"#), Ok(Message::Other));
        assert!(guide(r#""guidance_type":"numeric","guidance_data":3"#).is_err());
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
