//! The part of a history around a witness, for people to read.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Fate, History, Stamp};
use crate::Witness;
use crate::verdict::brief;

/// An excerpt shows this many operations on each side of one that the witness cites.
const NEIGHBOURS: usize = 8;
const CITED_MAX: usize = 12;
/// Their values are whole up to this length, since the wrong part may lie anywhere.
const CITED_CHARACTERS_MAX: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpted {
    /// Its place among the history's invocations, from 0.
    pub index: usize,
    pub process: String,
    /// Whom it asked, if the history says.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub server: String,
    pub f: String,
    pub key: Option<String>,
    pub input: String,
    /// What it returned, or else what became of it.
    pub result: String,
    pub start: Stamp,
    pub end: Option<Stamp>,
    pub is_cited: bool,
    pub is_impossible: bool,
}

impl History {
    /// In the order of their invocations.
    pub fn excerpt(&self, witness: &Witness) -> Vec<Excerpted> {
        let cited: Vec<_> = witness.operations.iter().take(CITED_MAX).map(|it| it.index).collect();
        let around = |&index: &usize| {
            index.saturating_sub(NEIGHBOURS)..self.len().min(index + NEIGHBOURS + 1)
        };
        let shown: BTreeSet<_> = cited.iter().flat_map(around).collect();
        let describe = |index: usize| {
            let (op, operation) = (self.op(index as u32), &self.operations[index]);
            let length = if cited.contains(&index) { CITED_CHARACTERS_MAX } else { 0 };
            let shown =
                |text: &str| if text.chars().count() <= length { text.into() } else { brief(text) };
            Excerpted {
                server: brief(&self.text[operation.server.clone()]),
                index,
                process: op.who(),
                f: brief(op.f()),
                key: Some(op.key()).filter(|key| **key != crate::datum::Datum::Nil).map(brief),
                input: shown(&self.text[operation.input.clone()]),
                result: match op.fate() {
                    Fate::Done => shown(&self.text[operation.output.clone()]),
                    Fate::Failed => "(failed)".into(),
                    Fate::Pending | Fate::Unknown => "(no answer)".into(),
                    Fate::Note => String::new(),
                },
                start: operation.start,
                end: operation.end,
                is_cited: cited.contains(&index),
                is_impossible: cited.first() == Some(&index),
            }
        };
        shown.into_iter().map(describe).collect()
    }
}
