//! Lays one compose file over another, by Compose's rules.

use crate::syntax::node::{Entry, Node, Value};

/// Lists that are one value.
const WHOLE: [&str; 3] = ["command", "entrypoint", "test"];
/// Maps that may be written as lists of `KEY=VALUE` or of `KEY`.
const KEYED: [&str; 5] = ["args", "depends_on", "environment", "labels", "networks"];
/// Lists that may be written as their only item.
const LISTED: [&str; 2] = ["env_file", "tmpfs"];

pub fn merge(base: &Node, over: &Node) -> Node {
    merge_at(&[], base, over)
}

fn merge_at(path: &[&str], base: &Node, over: &Node) -> Node {
    // Only inside a service is a key one of Compose's, and not a name that the user chose.
    let key = match path {
        ["services", _, "environment", _] | ["x-elsewhen", _] => return over.clone(),
        ["services", _, key] | ["services", _, "build" | "healthcheck", key] => key,
        _ => "",
    };
    if over.replaces || WHOLE.contains(&key) {
        return over.clone();
    }
    let value = match (long_form(key, base), long_form(key, over)) {
        (old, Value::Null) => old,
        (Value::Map(old), Value::Map(new)) => {
            let mut entries = old.to_vec();
            for entry in new.iter() {
                match entries.iter_mut().find(|old| old.key == entry.key) {
                    Some(old) => {
                        old.node = merge_at(&[path, &[&entry.key]].concat(), &old.node, &entry.node)
                    }
                    None => entries.push(entry.clone()),
                }
            }
            entries.retain(|entry| !(entry.node.replaces && entry.node.is_null()));
            Value::Map(entries.into())
        }
        (Value::List(old), Value::List(new)) => {
            let taken: Vec<_> = new.iter().filter_map(|item| identity(key, item)).collect();
            let kept =
                old.iter().filter(|item| identity(key, item).is_none_or(|it| !taken.contains(&it)));
            Value::List(kept.chain(new.iter()).cloned().collect())
        }
        (_, new) => new,
    };
    Node { value, ..over.clone() }
}

fn long_form(key: &str, node: &Node) -> Value {
    let entry = |key: &str, value, node: &Node| Entry {
        key: key.into(),
        key_place: node.place.clone(),
        node: Node { value, ..node.clone() },
    };
    match &node.value {
        Value::Text(_) if LISTED.contains(&key) => Value::List([node.clone()].into()),
        Value::Text(_) if key == "build" => {
            Value::Map([entry("context", node.value.clone(), node)].into())
        }
        Value::List(items) if KEYED.contains(&key) => {
            let entries = items.iter().map(|item| {
                let text = item.text().ok()?;
                Some(match text.split_once('=') {
                    Some((name, value)) => entry(name, Value::Text(value.into()), item),
                    None => entry(text, Value::Null, item),
                })
            });
            entries.collect::<Option<_>>().map_or(node.value.clone(), Value::Map)
        }
        other => other.clone(),
    }
}

/// What makes two items of a list the same one.
fn identity<'a>(key: &str, item: &'a Node) -> Option<&'a str> {
    match (key, &item.value) {
        ("volumes", Value::Text(text)) => text.split(':').take(2).last(),
        ("volumes", Value::Map(entries)) => {
            entries.iter().find(|entry| &*entry.key == "target")?.node.text().ok()
        }
        (_, Value::Text(text)) => Some(text),
        _ => None,
    }
}
