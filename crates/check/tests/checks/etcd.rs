use std::collections::{BTreeMap, BTreeSet};

use elsewhen_check::ModelName::Etcd;
use elsewhen_check::Spec;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::brute::{self, Request, Subject};
use crate::story::Story;

/// A plain etcd. `OLD` lets it be asked for old revisions.
#[derive(Clone, Default)]
struct Store<const OLD: bool> {
    /// The events of each revision from 2 on, and the keys after it.
    log: Vec<(Vec<Value>, BTreeMap<String, Value>)>,
    leases: BTreeSet<i64>,
    attached: BTreeMap<String, i64>,
    compacted: i64,
}

impl<const OLD: bool> Store<OLD> {
    fn revision(&self) -> i64 {
        self.log.len() as i64 + 1
    }

    fn keys_at(&self, revision: i64) -> BTreeMap<String, Value> {
        self.log[..revision as usize - 1].last().map(|(_, keys)| keys.clone()).unwrap_or_default()
    }

    fn run(&mut self, steps: &[Value]) -> Option<Vec<Value>> {
        let (mut keys, revision) = (self.keys_at(self.revision()), self.revision() + 1);
        let (mut events, mut results, mut attached) =
            (Vec::new(), Vec::new(), self.attached.clone());
        for step in steps {
            let (f, body) = step.as_object()?.iter().next()?;
            let (key, lease) =
                (body["key"].as_str()?.to_owned(), body["lease"].as_i64().unwrap_or(0));
            let previous = keys.get(&key).cloned();
            let event = |value: &Value, is_create: bool| {
                json!({
                    "key": key, "value": value, "revision": revision,
                    "is_create": is_create, "previous": previous,
                })
            };
            results.push(match f.as_str() {
                "put" if lease != 0 && !self.leases.contains(&lease) => json!({}),
                "put" => {
                    let version =
                        previous.as_ref().map_or(Some(0), |kv| kv["version"].as_i64())? + 1;
                    events.push(event(&body["value"], version == 1));
                    attached.insert(key.clone(), lease);
                    let kv = json!({
                        "key": key, "value": body["value"],
                        "mod_revision": revision, "version": version,
                    });
                    keys.insert(key, kv);
                    json!({})
                }
                "delete" => {
                    events.extend(keys.remove(&key).map(|_| event(&Value::Null, false)));
                    json!({"deleted": u8::from(previous.is_some())})
                }
                _ => {
                    let old = body["revision"].as_i64().unwrap_or(0);
                    if old != 0 && !(self.compacted..revision).contains(&old) {
                        return None;
                    }
                    let all = if old == 0 { keys.clone() } else { self.keys_at(old) };
                    let mut kvs: Vec<_> =
                        all.values().filter(|kv| kv["key"] == key || key.is_empty()).collect();
                    let count = kvs.len();
                    kvs.truncate(body["limit"].as_u64().unwrap_or(9) as usize);
                    json!({"kvs": kvs, "count": count})
                }
            });
        }
        self.attached = attached;
        self.log.extend((!events.is_empty()).then_some((events, keys)));
        Some(results)
    }
}

impl<const OLD: bool> Subject for Store<OLD> {
    fn draw(&self, random: &mut Pcg64Mcg, unique: usize) -> Request {
        let (key, other) = if random.random() { ("a", "b") } else { ("b", "a") };
        let put = json!({"key": key, "value": (if OLD { unique } else { unique % 4 }).to_string()});
        let (lease, near) = (
            self.leases.last().unwrap_or(&1),
            (self.revision() + 1 - random.random_range(0..4)).max(1),
        );
        let at = if OLD && random.random() { near } else { 0 };
        match random.random_range(0..12) {
            0 => ("range", json!({"key": key, "revision": at})),
            1 => ("range", json!({"key": "", "end": "\0", "revision": at})),
            2 => ("range", json!({"key": "", "end": "z", "revision": at, "limit": 1})),
            3 => ("delete", json!({"key": key})),
            4 => (
                "txn",
                json!({"then": [{"put": put}, {"range": {"key": key}}, {"delete": {"key": other}}]}),
            ),
            5 => {
                let conditions =
                    [json!({"key": other, "mod_revision": near - 1, "version": unique % 2})];
                (
                    "txn",
                    json!({"if": conditions, "then": [{"put": put}], "else": [{"range": {"key": other}}]}),
                )
            }
            6 => ("compact", json!({"revision": near})),
            7 if self.leases.is_empty() => ("grant", json!({"lease": unique})),
            7 => ("revoke", json!({"lease": lease})),
            8 | 9 if !self.leases.is_empty() => {
                ("put", json!({"key": key, "value": put["value"], "lease": lease}))
            }
            _ => ("put", put),
        }
    }

    fn apply(&mut self, (f, input): &Request) -> Option<Value> {
        let (lease, mut took_else) = (input["lease"].as_i64().unwrap_or(0), false);
        let results = match *f {
            "compact" => {
                let revision = input["revision"].as_i64()?;
                let refusals = [
                    (revision <= self.compacted, "compacted"),
                    (revision > self.revision(), "future"),
                ];
                let refused = refusals.into_iter().find(|it| it.0).map(|it| it.1);
                self.compacted = if refused.is_none() { revision } else { self.compacted };
                return Some(json!({"refused": refused}));
            }
            "grant" => self.leases.insert(lease).then(Vec::new)?,
            "revoke" => {
                self.leases.remove(&lease);
                let keys = self.attached.iter().filter(|it| *it.1 == lease);
                self.run(
                    &keys.map(|(key, _)| json!({"delete": {"key": key}})).collect::<Vec<_>>(),
                )?;
                Vec::new()
            }
            "txn" => {
                let keys = self.keys_at(self.revision());
                took_else = input["if"].as_array().into_iter().flatten().any(|test| {
                    let field = if test["version"] == 0 { "mod_revision" } else { "version" };
                    keys.get(test["key"].as_str().unwrap()).map_or(&json!(0), |kv| &kv[field])
                        != &test[field]
                });
                self.run(input[if took_else { "else" } else { "then" }].as_array()?)?
            }
            _ => self.run(&[json!({*f: input})])?,
        };
        Some(json!({"revision": self.revision(), "else": took_else, "results": results}))
    }
}

#[test]
fn verdicts_agree_with_brute_force() {
    brute::compare::<Store<false>>(&Spec::of(Etcd), true);
}

/// A sound run with a watch, which stays `lag` revisions behind the answers.
fn watched_run(seed: u64, count: usize, lag: usize) -> Story {
    let (ops, store) = brute::run::<Store<true>>(&mut Pcg64Mcg::seed_from_u64(seed), count, 0);
    let all_keys = json!({"key": "", "end": "\0", "revision": 1});
    let (mut story, mut heard) = (Story::default().add(9_000, "info", "watch", all_keys), 0);
    for entry in brute::story(&ops).0 {
        let revision = entry["value"]["revision"].as_u64().filter(|_| entry["type"] == "ok");
        story.0.push(entry);
        while revision.is_some_and(|revision| heard + 1 + lag < revision as usize) {
            story = story.add(9_000, "info", "events", json!(store.log[heard].0));
            heard += 1;
        }
    }
    story
}

#[test]
fn long_histories_with_old_reads_and_watches_are_valid() {
    for seed in 0..10 {
        assert_eq!(watched_run(seed, 600, 0).witness(Etcd), None, "seed {seed}");
    }
}

#[test]
fn a_sound_run_may_be_cut_off_anywhere() {
    brute::accept_cut_off::<Store<true>>(&Spec::of(Etcd));
    for seed in 0..12 {
        watched_run(seed, 40, seed as usize % 4).accept_prefixes(&Spec::of(Etcd), 1);
    }
    watched_run(0, 300, 2).accept_prefixes(&Spec::of(Etcd), 37);
}

pub fn put(story: Story, key: &str, value: &str, revision: i64) -> Story {
    story.ok("put", json!({"key": key, "value": value}), json!({"revision": revision}))
}

/// Revision 2 puts a = 1, and revision 3 puts a = 2.
pub fn two_puts() -> Story {
    put(put(Story::default(), "a", "1", 2), "a", "2", 3)
}

pub fn kv(value: &str, mod_revision: i64, version: i64) -> Value {
    json!({"key": "a", "value": value, "mod_revision": mod_revision, "version": version})
}

fn get(story: Story, at: i64, revision: i64, kvs: &[Value]) -> Story {
    let response = json!({"revision": revision, "results": [{"kvs": kvs, "count": kvs.len()}]});
    story.ok("range", json!({"key": "a", "revision": at}), response)
}

#[test]
fn the_witness_of_a_stale_read_names_the_write_that_it_missed() {
    let witness = get(two_puts(), 0, 2, &[kv("1", 2, 1)]).witness(Etcd).unwrap();
    let text = "process 104 read \"a\" = \"1\" (revision 2, version 1), with the store at revision 2 \
                (lines 5 to 6). It missed a write that had finished before it began: process 102 \
                put \"a\" = \"2\" at revision 3 (lines 3 to 4)";
    assert_eq!((witness.anomaly, witness.text.as_str()), ("stale read", text));
    assert_eq!(get(two_puts(), 0, 3, &[kv("1", 2, 1)]).anomaly(Etcd), Some("stale read"));
    assert_eq!(put(two_puts(), "b", "3", 3).anomaly(Etcd), Some("revision went back"));
    assert_eq!(put(two_puts(), "b", "3", 5).anomaly(Etcd), Some("not linearizable"));
}

#[test]
fn a_read_of_an_old_revision_must_match_the_log() {
    assert_eq!(get(two_puts(), 2, 3, &[kv("1", 2, 1)]).anomaly(Etcd), None);
    for (at, kvs) in [
        (2, &[][..]),
        (2, &[kv("2", 3, 2)]),
        (3, &[kv("1", 2, 1)]),
        (3, &[kv("2", 3, 1)]),
        (1, &[kv("1", 1, 1)]),
    ] {
        assert_eq!(
            get(two_puts(), at, 3, kvs).anomaly(Etcd),
            Some("wrong old read"),
            "{at} {kvs:?}"
        );
    }
    let compacted = two_puts().ok("compact", json!({"revision": 3}), json!({}));
    assert_eq!(get(compacted, 2, 3, &[kv("1", 2, 1)]).anomaly(Etcd), Some("not linearizable"));
}
