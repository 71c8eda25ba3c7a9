//! Tells failures apart by their words, with numbers and ids blanked.

use itertools::Itertools;
use serde_json::Value;

use crate::features::{self, plain_words};

const WORDS_MAX: usize = 48;
/// At most this many values of an assertion's details are looked at.
const VALUES_MAX: usize = 1_000;

/// See [`crate::Sighting`] for the fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub signature: String,
    pub family: String,
    pub call_path: Option<u64>,
}

impl Identity {
    /// `kind` is taken as it is.
    pub fn new(kind: impl Into<String>) -> Self {
        let kind = kind.into();
        Self { signature: kind.clone(), family: kind, call_path: None }
    }

    /// What a message has in quotes is most likely data, so the family leaves it out.
    pub fn with_message(mut self, message: &str) -> Self {
        append(&mut self.family, &blank(&unquoted(message)));
        self.with_data(message)
    }

    /// Text that may name another bug, or may only be this bug's data.
    pub fn with_data(mut self, text: &str) -> Self {
        append(&mut self.signature, &blank(text));
        self
    }

    pub fn with_call_path(mut self, hash: Option<u64>) -> Self {
        self.call_path = self.call_path.into_iter().chain(hash).reduce(u64::wrapping_add);
        self
    }

    pub fn of_assertion(details: &Value, location: Option<&str>) -> Self {
        let (mut prose, mut all) = (String::new(), String::new());
        let mut pending = vec![details];
        for _ in 0..VALUES_MAX {
            match pending.pop() {
                Some(Value::String(text)) => {
                    if text.trim().contains(' ') {
                        append(&mut prose, &unquoted(text));
                    }
                    append(&mut all, text);
                }
                Some(Value::Array(items)) => pending.extend(items.iter().take(VALUES_MAX).rev()),
                Some(Value::Object(fields)) => {
                    fields.keys().for_each(|key| append(&mut all, key));
                    pending.extend(fields.values().rev());
                }
                Some(_) => {}
                None => break,
            }
        }
        Self {
            signature: blank(&all),
            family: blank(&prose),
            call_path: location.map(features::name),
        }
    }
}

/// The distinct words of a text that are no number, id or date.
pub fn blank(text: &str) -> String {
    plain_words(text).unique().take(WORDS_MAX).join(" ")
}

fn append(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push_str(": ");
    }
    text.push_str(more);
}

fn unquoted(text: &str) -> String {
    let (mut kept, mut open, mut last) = (String::new(), None, ' ');
    for character in text.chars() {
        match (open, character) {
            (Some(quote), _) if character == quote => open = None,
            (Some(_), _) => {}
            // An apostrophe inside a word opens nothing, but Python's b'' does.
            (None, '\'') if last.is_alphanumeric() && last != 'b' => {}
            (None, '\'' | '"' | '`') => open = Some(character),
            (None, _) => kept.push(character),
        }
        last = character;
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(details: Value) -> Identity {
        Identity::of_assertion(&details, None)
    }

    #[test]
    fn numbers_ids_and_the_lengths_of_lists_make_no_difference() {
        let one = of(json!({"why": "lost 3 writes of 9f8e7d6c", "keys": [{"id": 1}]}));
        assert_eq!(
            one,
            of(json!({"why": "lost 70 writes of 0a1b2c", "keys": [{"id": 2}, {"id": 5}]}))
        );
        assert_ne!(one.family, of(json!({"why": "stale lock", "keys": [{"id": 1}]})).family);
    }

    #[test]
    fn a_lone_or_quoted_word_makes_another_failure_of_the_same_family() {
        let message = |text| Identity::new("x").with_message(text);
        let pairs = [
            (of(json!({"key": "pear"})), of(json!({"key": "plum"}))),
            (message("can't find 'pear' here"), message("can't find 'plum' here")),
        ];
        for (one, other) in pairs {
            assert_eq!(one.family, other.family);
            assert_ne!(one.signature, other.signature);
        }
    }
}
