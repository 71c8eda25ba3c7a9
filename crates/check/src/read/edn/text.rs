//! The escapes of Clojure's strings, and the names of its characters.

use std::borrow::Cow;

use crate::verdict::brief;

/// Decodes the text between a string's quotes.
pub fn unescape(mut rest: &str) -> Result<Cow<'_, str>, String> {
    if !rest.contains('\\') {
        return Ok(rest.into());
    }
    // Java's escapes are units of UTF-16, so a character may take two.
    let mut units = Vec::new();
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let refuse = || format!("a string has the bad escape `\\{escaped:.1}`");
        let (unit, length) = escape(escaped).ok_or_else(refuse)?;
        units.extend(plain.encode_utf16().chain([unit]));
        rest = &escaped[length..];
    }
    units.extend(rest.encode_utf16());
    Ok(decode(units).into())
}

/// The unit that `text` starts with, and how many bytes spell it.
fn escape(text: &str) -> Option<(u16, usize)> {
    let plain = match text.bytes().next()? {
        b'u' => return Some((code(text.get(1..5)?, 16)?, 5)),
        b'0'..=b'7' => {
            let length = text.bytes().take(3).take_while(|it| (b'0'..=b'7').contains(it)).count();
            return Some((code(&text[..length], 8)?, length));
        }
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'f' => 0x0c,
        same @ (b'"' | b'\\' | b'/') => same,
        _ => return None,
    };
    Some((plain.into(), 1))
}

/// Decodes a character literal, given without its backslash.
pub fn character(name: &str) -> Result<String, String> {
    let plain = match name {
        "newline" => "\n",
        "return" => "\r",
        "tab" => "\t",
        "space" => " ",
        "backspace" => "\u{8}",
        "formfeed" => "\u{c}",
        _ if name.chars().count() == 1 => name,
        _ => {
            let unit = match name.split_at_checked(1) {
                Some(("u", digits)) if digits.len() == 4 => code(digits, 16),
                Some(("o", digits)) => code(digits, 8),
                _ => None,
            };
            let refuse = || format!("`\\{}` is not a character", brief(name));
            return unit.map(|unit| decode([unit])).ok_or_else(refuse);
        }
    };
    Ok(plain.into())
}

fn code(digits: &str, radix: u32) -> Option<u16> {
    u16::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// An unpaired surrogate stays an escape, so that two different ones do not become equal.
fn decode(units: impl IntoIterator<Item = u16>) -> String {
    let mut text = String::new();
    for character in char::decode_utf16(units) {
        match character {
            Ok(character) => text.push(character),
            Err(half) => text += &format!("\\u{:04x}", half.unpaired_surrogate()),
        }
    }
    text
}
