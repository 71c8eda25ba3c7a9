//! Steps through JSON or EDN entries, which stand alone or in lists.

use super::{Sink, edn, line_ends};
use crate::history::{Entry, without_position};
use crate::{Malformed, Stamp};

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Edn,
}

/// Returns `None` if the text starts like neither JSON nor EDN.
pub fn syntax_of(text: &str) -> Option<Syntax> {
    let text = skip_filler(text);
    let first = skip_filler(text.strip_prefix(['[', '(']).unwrap_or(text));
    match first.strip_prefix('{').map(skip_filler) {
        Some(fields) if fields.starts_with('"') => Some(Syntax::Json),
        Some(_) => Some(Syntax::Edn),
        None => (first.is_empty() || first.starts_with(['#', ']', ')'])).then_some(Syntax::Edn),
    }
}

/// Files that were joined may each have begun with a byte-order mark.
fn is_space(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == '\u{feff}'
}

/// Skips spaces, commas and comments. In EDN, `#` also starts a tag or a discarded form.
pub fn skip_filler(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(is_space);
        if !text.starts_with(['#', ';', '/']) {
            return text;
        }
        let (line, rest) = text.split_once(['\n', '\r']).unwrap_or((text, ""));
        let word = line.split(|c: char| c.is_whitespace() || c == '{').next().unwrap_or(line);
        let is_tag = word.contains(['.', '/']) && line[word.len()..].trim_start().starts_with('{');
        let is_form = line.starts_with('#') && (is_tag || line.starts_with("#_"));
        if is_form || line.starts_with('/') && !line.starts_with("//") {
            return text;
        }
        text = rest;
    }
}

/// If `text` starts a list, returns the text after the bracket, and the bracket that will close it.
fn opened(text: &str) -> Option<(&str, char)> {
    let open = |(opener, closer)| Some((text.strip_prefix(opener)?, closer));
    [('[', ']'), ('(', ')')].into_iter().find_map(open)
}

pub fn entries(text: &str, syntax: Syntax, add: &mut Sink) -> Result<(), Malformed> {
    let (mut line, mut counted) = (1, 0);
    let mut line_at = |rest: &str| {
        let offset = text.len() - rest.len();
        line += line_ends(&text.as_bytes()[std::mem::replace(&mut counted, offset)..offset]);
        line
    };
    let (mut rest, mut closer) = (text, None);
    loop {
        let next = skip_filler(rest);
        let line = line_at(if next.is_empty() { rest } else { next });
        let refuse = |cause: String| Malformed { at: Stamp::Line(line), cause };
        if let Some(after) = closer.and_then(|closer| next.strip_prefix(closer)) {
            (rest, closer) = (after, None);
        } else if let Some(inside) = opened(next).filter(|_| closer.is_none()) {
            (rest, closer) = (inside.0, Some(inside.1));
        } else if next.is_empty() {
            let unclosed = closer.map(|it| refuse(format!("the file ends before its `{it}`")));
            return unclosed.map_or(Ok(()), Err);
        } else if syntax == Syntax::Json {
            let mut stream = serde_json::Deserializer::from_str(next).into_iter::<Entry>();
            let entry = stream.next().expect("there is more than space");
            add(entry.map_err(|error| refuse(without_position(error)))?, line)?;
            rest = &next[stream.byte_offset()..];
        } else if let Some(discarded) = next.strip_prefix("#_") {
            rest = edn::to_json(discarded).map_err(refuse)?.1;
        } else {
            let (json, after) = edn::to_json(next).map_err(refuse)?;
            add(serde_json::from_str(&json).map_err(|it| refuse(without_position(it)))?, line)?;
            rest = after;
        }
    }
}
