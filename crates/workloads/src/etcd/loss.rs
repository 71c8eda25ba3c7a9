//! Decides whether an acknowledged write is still there. No I/O.
//!
//! A write that failed or timed out may land at any later time, so a key's
//! value alone proves little. But etcd counts the writes to each key, and that
//! count may only grow: failed writes need no tracking at all.
//!
//! A read from before the write's revision is either stale or comes from a
//! store that lost its data, and nothing in it says which. A write is ordered
//! by the raft log and cannot be stale, so the value that it replaces decides.

use elsewhen_check::etcd::wire::KeyValue;

/// What a key held when a request took effect.
pub struct Reading {
    pub revision: i64,
    pub raft_term: u64,
    pub found: Option<KeyValue>,
}

/// The latest write to a key that etcd confirmed.
pub struct Acknowledged {
    pub value: String,
    pub revision: i64,
    pub version: i64,
    pub raft_term: u64,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Kept,
    /// The answer predates the write. Only a write to the key can tell why.
    Behind,
    /// The write is lost, and the text says how.
    Lost(String),
}

impl Acknowledged {
    pub fn new(value: String, put: &Reading) -> Self {
        Self {
            value,
            revision: put.revision,
            version: put.found.as_ref().map_or(0, |replaced| replaced.version) + 1,
            raft_term: put.raft_term,
        }
    }

    pub fn judge_read(&self, read: &Reading) -> Verdict {
        if read.revision < self.revision { Verdict::Behind } else { self.judge(read) }
    }

    /// Judges by an answer that cannot be stale, such as that of a later write.
    pub fn judge(&self, response: &Reading) -> Verdict {
        let now = match &response.found {
            Some(found) if self.is_kept_in(found) => return Verdict::Kept,
            Some(found) => {
                format!("held {}", describe(&found.value, found.version, found.mod_revision))
            }
            None => "did not exist".to_owned(),
        };
        Verdict::Lost(format!(
            "etcd acknowledged {}, but later, with the store at revision {}, the key {now}",
            describe(&self.value, self.version, self.revision),
            response.revision,
        ))
    }

    fn is_kept_in(&self, found: &KeyValue) -> bool {
        let unchanged = found.version == self.version && found.value == self.value;
        let overwritten = found.version > self.version && found.mod_revision > self.revision;
        unchanged || overwritten
    }
}

fn describe(value: &str, version: i64, revision: i64) -> String {
    format!("{value:?} (version {version}, revision {revision})")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(revision: i64, found: Option<(&str, i64, i64)>) -> Reading {
        let found = found.map(|(value, version, mod_revision)| KeyValue {
            key: "key".into(),
            value: value.into(),
            version,
            mod_revision,
        });
        Reading { revision, raft_term: 2, found }
    }

    /// "new" is the key's third version, written at revision 50.
    fn write() -> Acknowledged {
        Acknowledged::new("new".into(), &answer(50, Some(("old", 2, 40))))
    }

    #[test]
    fn the_same_value_is_kept() {
        assert_eq!(write().judge_read(&answer(50, Some(("new", 3, 50)))), Verdict::Kept);
    }

    #[test]
    fn a_timed_out_write_may_land_on_top() {
        assert_eq!(write().judge_read(&answer(60, Some(("older", 4, 55)))), Verdict::Kept);
    }

    #[test]
    fn a_stale_read_is_no_loss() {
        assert_eq!(write().judge_read(&answer(49, Some(("old", 2, 40)))), Verdict::Behind);
    }

    #[test]
    fn a_current_read_of_the_old_value_is_a_loss() {
        let expected = "etcd acknowledged \"new\" (version 3, revision 50), but later, with the \
                        store at revision 50, the key held \"old\" (version 2, revision 40)";
        let verdict = write().judge_read(&answer(50, Some(("old", 2, 40))));
        assert_eq!(verdict, Verdict::Lost(expected.to_owned()));
    }

    #[test]
    fn an_emptied_store_looks_stale_until_it_is_written() {
        assert_eq!(write().judge_read(&answer(1, None)), Verdict::Behind);
        assert!(matches!(write().judge(&answer(2, None)), Verdict::Lost(_)));
    }

    #[test]
    fn timed_out_writes_that_took_its_place_are_a_loss() {
        for found in [("other", 3, 50), ("other", 3, 55), ("other", 4, 45)] {
            assert!(
                matches!(write().judge(&answer(60, Some(found))), Verdict::Lost(_)),
                "{found:?}"
            );
        }
    }
}
