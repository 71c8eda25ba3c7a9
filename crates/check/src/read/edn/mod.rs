//! Turns what Clojure prints into JSON, so that models know one syntax.
//!
//! That is more than EDN: histories also hold regexes, records, `#object[…]` and `##Inf`. Values
//! that are equal in Clojure get the same JSON. Keywords, symbols and characters become strings.

mod number;
mod text;

const DEPTH_MAX: usize = 100;
const INCOMPLETE: &str = "this entry is not complete";

/// The first form of `text`, and what follows it.
pub fn to_json(text: &str) -> Result<(String, &str), String> {
    let mut reader = Reader { rest: text, json: String::with_capacity(128) };
    reader.form(0)?;
    Ok((reader.json, reader.rest))
}

struct Reader<'a> {
    rest: &'a str,
    json: String,
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c == ','
}

fn ends_token(c: char) -> bool {
    is_space(c) || matches!(c, '(' | ')' | '[' | ']' | '{' | '}' | '"' | ';' | '\\' | '^')
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any text has JSON")
}

impl<'a> Reader<'a> {
    fn form(&mut self, depth: usize) -> Result<(), String> {
        let first = self.peek(depth)?;
        if self.eat("[") {
            self.sequence(']', depth)
        } else if self.eat("(") {
            self.sequence(')', depth)
        } else if self.eat("{") {
            self.map(None, depth)
        } else if self.eat("#") {
            self.dispatch(depth)
        } else if self.eat("^") {
            self.discard(depth)?;
            self.form(depth + 1)
        } else if self.eat("\"") {
            let string = text::unescape(self.string()?)?;
            self.write_text(&string);
            Ok(())
        } else if self.eat("\\") {
            let character = text::character(self.character_name()?)?;
            self.write_text(&character);
            Ok(())
        } else if ends_token(first) {
            Err(format!("a `{first}` has no partner"))
        } else {
            self.atom()
        }
    }

    /// Skips spaces, comments and discarded forms, and gives the character after them.
    fn peek(&mut self, depth: usize) -> Result<char, String> {
        if depth > DEPTH_MAX {
            return Err(format!("a value is nested more than {DEPTH_MAX} deep"));
        }
        loop {
            self.rest = self.rest.trim_start_matches(is_space);
            if self.eat(";") {
                self.rest = self.rest.trim_start_matches(|c| c != '\n' && c != '\r');
            } else if self.eat("#_") {
                self.discard(depth)?;
            } else {
                return self.rest.chars().next().ok_or_else(|| INCOMPLETE.into());
            }
        }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn token(&mut self) -> &'a str {
        self.take(self.rest.find(ends_token).unwrap_or(self.rest.len()))
    }

    fn closes(&mut self, closer: char, depth: usize) -> Result<bool, String> {
        let is_closer = self.peek(depth)? == closer;
        self.take(usize::from(is_closer));
        Ok(is_closer)
    }

    /// Reads a form that lies in another, and gives its JSON instead of writing it.
    fn inner(&mut self, depth: usize) -> Result<String, String> {
        let start = self.json.len();
        self.form(depth + 1)?;
        Ok(self.json.split_off(start))
    }

    fn discard(&mut self, depth: usize) -> Result<(), String> {
        self.inner(depth).map(drop)
    }

    fn write_text(&mut self, text: &str) {
        if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
            self.json += &quoted(text);
        } else {
            self.json.extend(["\"", text, "\""]);
        }
    }

    fn atom(&mut self) -> Result<(), String> {
        let token = self.token();
        let unsigned = token.strip_prefix(['+', '-']).unwrap_or(token);
        match token {
            "nil" => self.json += "null",
            "true" | "false" => self.json += token,
            _ if unsigned.starts_with(|c: char| c.is_ascii_digit()) => {
                let refuse = || format!("`{}` is not a number", crate::verdict::brief(token));
                self.json += &number::to_json(token).ok_or_else(refuse)?;
            }
            _ => self.write_text(token.strip_prefix(':').unwrap_or(token)),
        }
        Ok(())
    }

    /// What stands before the closing quote, with its escapes.
    fn string(&mut self) -> Result<&'a str, String> {
        let mut is_escaped = false;
        let length = self.rest.bytes().position(|byte| {
            let is_end = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_end
        });
        let string = self.take(length.ok_or(INCOMPLETE)?);
        self.take(1);
        Ok(string)
    }

    /// Reads a character's name. Its first character counts even if it is a bracket or a comma.
    fn character_name(&mut self) -> Result<&'a str, String> {
        let first = self.rest.chars().next().ok_or(INCOMPLETE)?.len_utf8();
        let more = self.rest[first..].find(ends_token);
        Ok(self.take(more.map_or(self.rest.len(), |more| first + more)))
    }

    fn sequence(&mut self, closer: char, depth: usize) -> Result<(), String> {
        self.json.push('[');
        let start = self.json.len();
        while !self.closes(closer, depth)? {
            self.json.extend((self.json.len() > start).then_some(','));
            self.form(depth + 1)?;
        }
        self.json.push(']');
        Ok(())
    }

    fn items(&mut self, closer: char, depth: usize) -> Result<Vec<String>, String> {
        let mut items = Vec::new();
        while !self.closes(closer, depth)? {
            items.push(self.inner(depth)?);
        }
        Ok(items)
    }

    fn set(&mut self, depth: usize) -> Result<(), String> {
        let mut items = self.items('}', depth)?;
        // Sorting by length first keeps whole numbers in their usual order.
        items.sort_unstable_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        self.json.extend(["[", &items.join(","), "]"]);
        Ok(())
    }

    fn map(&mut self, namespace: Option<&str>, depth: usize) -> Result<(), String> {
        let (start, mut entries) = (self.json.len(), Vec::new());
        self.json.push('{');
        while !self.closes('}', depth)? {
            self.json.extend((!entries.is_empty()).then_some(','));
            let entry = self.json.len();
            self.key(namespace, depth)?;
            self.json.push(':');
            if self.peek(depth)? == '}' {
                return Err("a map has a key with no value".into());
            }
            self.form(depth + 1)?;
            entries.push(entry..self.json.len());
        }
        // Equal maps must have equal text, since a map may be a key or an element of a set.
        if depth > 0 {
            let mut sorted: Vec<_> = entries.into_iter().map(|entry| &self.json[entry]).collect();
            sorted.sort_unstable();
            let sorted = sorted.join(",");
            self.json.replace_range(start + 1.., &sorted);
        }
        self.json.push('}');
        Ok(())
    }

    /// JSON's keys are strings, so any other key is named by its JSON.
    fn key(&mut self, namespace: Option<&str>, depth: usize) -> Result<(), String> {
        let start = self.json.len();
        if let Some(namespace) = namespace.filter(|_| self.rest.starts_with(':')) {
            let name = &self.token()[1..];
            match name.contains('/') {
                true => self.write_text(name.strip_prefix("_/").unwrap_or(name)),
                false => self.write_text(&format!("{namespace}/{name}")),
            }
            return Ok(());
        }
        self.form(depth + 1)?;
        if !self.json[start..].starts_with('"') {
            // Escapes would double with each level of keys inside keys, so the characters that need
            // one are replaced.
            let key = self.json.split_off(start);
            self.write_text(&key.replace('"', "'").replace('\\', "/"));
        }
        Ok(())
    }

    /// Reads what follows a `#`.
    fn dispatch(&mut self, depth: usize) -> Result<(), String> {
        if self.eat("{") {
            return self.set(depth);
        } else if self.eat("\"") {
            let regex = self.string()?;
            self.write_text(&format!("#\"{regex}\""));
        } else if self.rest.starts_with('<') {
            let object = self.old_object()?;
            self.write_text(object);
        } else if self.rest.starts_with(['#', '\'']) {
            // These are `##Inf`, `##-Inf`, `##NaN` and the names of vars.
            let name = self.token();
            self.write_text(&format!("#{name}"));
        } else if self.eat(":") {
            let namespace = self.token();
            self.peek(depth)?;
            return match self.eat("{") {
                true => self.map(Some(namespace), depth),
                false => Err("a namespace has no map after it".into()),
            };
        } else if self.eat("object[") {
            // The second item is an address, which differs even between equal objects.
            let mut items = self.items(']', depth)?;
            items.drain(1.min(items.len())..2.min(items.len()));
            self.json.extend(["[", &items.join(","), "]"]);
        } else if self.token().is_empty() {
            return Err("a `#` has no tag".into());
        } else {
            // A record or a tagged value stands for its contents.
            return self.form(depth + 1);
        }
        Ok(())
    }

    /// Before version 1.7, Clojure printed objects as `#<Class text>`.
    fn old_object(&mut self) -> Result<&'a str, String> {
        let mut open = 0;
        let end = self.rest.bytes().position(|byte| {
            open += i64::from(byte == b'<') - i64::from(byte == b'>');
            open == 0
        });
        Ok(self.take(end.ok_or(INCOMPLETE)? + 1))
    }
}
