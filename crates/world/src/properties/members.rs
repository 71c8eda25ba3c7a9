//! Splits a JSON object into its members, without parsing their values.
//!
//! SDKs put whatever a program gives them into `details`: lone surrogates, NaN, numbers of 400
//! digits, any depth. A JSON parser refuses the whole message for these, and with it the verdict.

/// Follows strings and nesting, one byte at a time.
#[derive(Clone, Copy, Default)]
pub struct Nesting {
    pub depth: usize,
    pub is_in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    pub fn step(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' if self.is_in_string => self.is_escaped = true,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

/// Each key, with the text of its value. If the object is cut short, so is its last value.
pub fn members(object: &str) -> Option<Vec<(&str, &str)>> {
    let inside = object.trim().strip_prefix('{')?;
    let (mut nesting, mut start, mut members) = (Nesting::default(), 0, Vec::new());
    let mut end = inside.len();
    for (index, byte) in inside.bytes().enumerate() {
        let is_outermost = nesting.depth == 0 && !nesting.is_in_string;
        if is_outermost && byte == b'}' {
            end = index;
            break;
        } else if is_outermost && byte == b',' {
            members.extend(member(&inside[start..index]));
            start = index + 1;
        }
        nesting.step(byte);
    }
    members.extend(member(&inside[start..end]));
    Some(members)
}

fn member(text: &str) -> Option<(&str, &str)> {
    let (key, rest) = text.trim_start().strip_prefix('"')?.split_once('"')?;
    Some((key, rest.trim_start().strip_prefix(':')?.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_stay_whole_and_unparsed() {
        let object = r#" {"a": [NaN, {"b": "},\""}] , "c":1e999, "d": {"e""#;
        let expected = [("a", r#"[NaN, {"b": "},\""}]"#), ("c", "1e999"), ("d", r#"{"e""#)];
        assert_eq!(members(object).unwrap(), expected);
        assert_eq!(members("[1]"), None);
    }
}
