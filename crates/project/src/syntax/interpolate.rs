//! Compose's `$NAME` and `${NAME…}` forms.

use crate::{
    limits::{DEPTH_MAX, VALUE_BYTES_MAX},
    warnings::Warnings,
};

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<&'a str>;

#[derive(Debug, thiserror::Error)]
pub enum InterpolationError {
    #[error("`${{` is never closed; write `$$` for a plain dollar sign")]
    Unclosed,
    #[error("`${{{0}}}` is not a form that Compose knows; write `$$` for a plain dollar sign")]
    Malformed(String),
    #[error("the variable {name} needs a value{}{message}", if message.is_empty() { "" } else { ": " })]
    Required { name: String, message: String },
    #[error("variables nest past the limit of {DEPTH_MAX} levels")]
    TooDeep,
    #[error("the value is longer than the limit of {} KiB", VALUE_BYTES_MAX >> 10)]
    TooLong,
}

pub fn interpolate(
    text: &str,
    lookup: Lookup<'_>,
    warnings: &mut Warnings,
) -> Result<String, InterpolationError> {
    let mut expander = Expander { lookup, warnings, output: String::new() };
    expander.text(text, 0)?;
    Ok(expander.output)
}

struct Expander<'a, 'w> {
    lookup: Lookup<'a>,
    warnings: &'w mut Warnings,
    output: String,
}

impl Expander<'_, '_> {
    fn push(&mut self, text: &str) -> Result<(), InterpolationError> {
        if self.output.len() + text.len() > VALUE_BYTES_MAX {
            return Err(InterpolationError::TooLong);
        }
        self.output.push_str(text);
        Ok(())
    }

    fn text(&mut self, mut text: &str, depth: usize) -> Result<(), InterpolationError> {
        if depth > DEPTH_MAX {
            return Err(InterpolationError::TooDeep);
        }
        while let Some((before, after)) = text.split_once('$') {
            self.push(before)?;
            text = if let Some(inside) = after.strip_prefix('{') {
                let end = closing_brace(inside).ok_or(InterpolationError::Unclosed)?;
                self.braced(&inside[..end], depth)?;
                &inside[end + 1..]
            } else if let Some((name, rest)) = split_name(after) {
                self.variable(name)?;
                rest
            } else {
                self.push("$")?;
                after.strip_prefix('$').unwrap_or(after)
            };
        }
        self.push(text)
    }

    fn variable(&mut self, name: &str) -> Result<(), InterpolationError> {
        let value = (self.lookup)(name);
        if value.is_none() {
            self.warnings.add(format!("the variable {name} is not set, and is read as empty"));
        }
        self.push(value.unwrap_or_default())
    }

    fn braced(&mut self, inside: &str, depth: usize) -> Result<(), InterpolationError> {
        let malformed = || InterpolationError::Malformed(inside.into());
        let (name, rest) = split_name(inside).ok_or_else(malformed)?;
        if rest.is_empty() {
            return self.variable(name);
        }
        // After a colon, an empty value counts as no value.
        let value = (self.lookup)(name).filter(|v| !(v.is_empty() && rest.starts_with(':')));
        let rest = rest.strip_prefix(':').unwrap_or(rest);
        let (operator, word) = rest.split_at_checked(1).ok_or_else(malformed)?;
        match (operator, value) {
            ("-" | "?", Some(value)) => self.push(value),
            ("-", None) | ("+", Some(_)) => self.text(word, depth + 1),
            ("+", None) => Ok(()),
            ("?", None) => {
                self.output.clear();
                self.text(word, depth + 1)?;
                let message = std::mem::take(&mut self.output);
                Err(InterpolationError::Required { name: name.into(), message })
            }
            _ => Err(malformed()),
        }
    }
}

/// The variable name that `text` starts with, and what follows it.
fn split_name(text: &str) -> Option<(&str, &str)> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_').then(|| text.split_at(end))
}

fn closing_brace(inside: &str) -> Option<usize> {
    let mut open = 1_usize;
    inside.bytes().position(|byte| {
        open = open + usize::from(byte == b'{') - usize::from(byte == b'}');
        open == 0
    })
}
