//! Python sources.

use std::collections::BTreeMap;

use tree_sitter::{Node, Parser};

use crate::{Assertion, display_type};

const MODULE: &str = "antithesis.assertions";

struct Module<'a> {
    text: &'a str,
    /// The full name behind each name that is imported from the SDK. A wildcard import is under
    /// `*`.
    imports: BTreeMap<&'a str, String>,
}

pub fn scan(text: &str) -> Option<Vec<Assertion>> {
    text.find("antithesis")?;
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_python::LANGUAGE.into())
        .expect("the grammar suits the parser");
    let tree = parser.parse(text, None)?;
    let (mut module, mut calls) = (Module { text, imports: BTreeMap::new() }, Vec::new());
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "import_statement" | "import_from_statement" => module.import(node),
            "call" => calls.push(node),
            _ => {}
        }
        pending.extend(children(node));
    }
    Some(calls.into_iter().rev().filter_map(|call| module.assertion(call)).collect())
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

impl<'a> Module<'a> {
    fn field(&self, node: Node, name: &str) -> Option<&'a str> {
        Some(&self.text[node.child_by_field_name(name)?.byte_range()])
    }

    fn import(&mut self, statement: Node) {
        let from = self.field(statement, "module_name");
        for item in children(statement).into_iter().skip(from.is_some().into()) {
            let name = self.field(item, "name").unwrap_or(&self.text[item.byte_range()]);
            let whole = from.map_or(name.into(), |from| format!("{from}.{name}"));
            if whole.starts_with("antithesis") {
                self.imports.insert(self.field(item, "alias").unwrap_or(name), whole);
            }
        }
    }

    /// The name of the SDK function that `call` calls, if it calls one.
    fn function(&self, call: Node) -> Option<String> {
        let written = self.field(call, "function")?;
        let whole = match written.rsplit_once('.') {
            Some((module, name)) => format!("{}.{name}", self.imports.get(module)?),
            None => self
                .imports
                .get(written)
                .cloned()
                .or_else(|| Some(self.imports.get("*")?.replace('*', written)))?,
        };
        Some(whole.strip_prefix(MODULE)?.strip_prefix('.')?.into())
    }

    fn assertion(&self, call: Node) -> Option<Assertion> {
        let function = self.function(call)?;
        let kind = display_type(&function)?;
        let position = match kind {
            "Reachable" | "Unreachable" => 0,
            _ => 1 + usize::from(function.contains("_than")),
        };
        let arguments = children(call.child_by_field_name("arguments")?);
        let message = match arguments.iter().find(|it| {
            it.kind() == "keyword_argument" && self.field(**it, "name") == Some("message")
        }) {
            Some(keyword) => keyword.child_by_field_name("value")?,
            None => *arguments.get(position)?,
        };
        Some((self.literal(message)?, kind))
    }

    fn literal(&self, node: Node) -> Option<String> {
        let text = &self.text[node.byte_range()];
        match node.kind() {
            "string" | "concatenated_string" | "parenthesized_expression" => {
                children(node).into_iter().map(|part| self.literal(part)).collect()
            }
            "string_start" | "string_end" => Some(String::new()),
            "string_content" => {
                let (mut value, mut done) = (String::new(), node.start_byte());
                for escape in children(node) {
                    value += &self.text[done..escape.start_byte()];
                    value += &self.literal(escape)?;
                    done = escape.end_byte();
                }
                Some((value + &self.text[done..node.end_byte()]).replace("\r\n", "\n"))
            }
            "escape_sequence" => match &text[1..] {
                "n" => Some("\n".into()),
                "t" => Some("\t".into()),
                same @ ("\\" | "'" | "\"") => Some(same.into()),
                _ => None,
            },
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        scan(text)
            .unwrap_or_default()
            .iter()
            .map(|(message, kind)| format!("{kind} {message}"))
            .collect()
    }

    #[test]
    fn every_way_to_import_and_to_write_a_message() {
        let text = r#"
from antithesis.assertions import always, reachable as reached
from antithesis import assertions
import antithesis.assertions as sdk
import antithesis.assertions

def work(x):
    always(x == "no", "it\'s " 'one', {"not": "this"})
    reached(  # a comment
        "two")
    assertions.sometimes_less_than(x, "no", "three")
    sdk.unreachable(details={}, message="four")
    antithesis.assertions.always_or_unreachable(x, "five")
"#;
        let expected = [
            "Always it's one",
            "Reachable two",
            "Sometimes three",
            "Unreachable four",
            "AlwaysOrUnreachable five",
        ];
        assert_eq!(found(text), expected);
        assert_eq!(found(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), expected);
        assert_eq!(
            found("from antithesis.assertions import *\nsometimes(1, 'six')"),
            ["Sometimes six"]
        );
    }

    #[test]
    fn other_functions_and_computed_messages_are_left_out() {
        let text = r#"
from antithesis.assertions import always
from retry import sometimes
sometimes(True, "another library's")
self.always(True, "a method")
always(True, f"key {key}")
always(True, name)
# always(True, "a comment")
"#;
        assert!(found(text).is_empty());
    }
}
