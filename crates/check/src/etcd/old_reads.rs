//! A read at a given revision must show what the log had then.

use super::answers::told_by;
use super::call::{Call, Keys};
use super::log::Log;
use super::wire::{KeyValue, Range, Step, StepResult};
use crate::history::Op;
use crate::verdict::brief;
use crate::{History, Witness};

/// What is wrong, and the operation that shows it.
type Flaw = (String, Option<u32>);

pub fn judge(history: &History, op: Op, call: &Call, log: &Log) -> Result<(), Witness> {
    for (step, result) in call.results().filter(|_| op.is_done()) {
        if let Step::Range(range @ Range { revision: 1.., .. }) = step
            && let Err((flaw, source)) = compare(range, result, log)
        {
            let source = source.map(|id| history.op(id));
            let proof = source.map(|it| format!(": {}", told_by(it))).unwrap_or_default();
            let text = format!("{}, but {}{proof}", op.did(call.describe()), brief(flaw));
            return Err(Witness::new("wrong old read", text, [op].into_iter().chain(source)));
        }
    }
    Ok(())
}

fn compare(
    range: &Range,
    StepResult { kvs, count, .. }: &StepResult,
    log: &Log,
) -> Result<(), Flaw> {
    let keys = Keys::of(range);
    let shown = if range.limit == 0 { *count } else { range.limit.min(*count) };
    if kvs.len() as u64 != shown || !kvs.is_sorted_by(|a, b| a.key < b.key) {
        return Err((format!("that is no sorted list for a count of {count}"), None));
    }
    if let Some(stray) =
        kvs.iter().find(|kv| !keys.has(&kv.key) || kv.mod_revision > range.revision)
    {
        return Err((format!("it did not ask for that {:?}", stray.key), None));
    }
    kvs.iter().try_for_each(|kv| verify(kv, range.revision, range.keys_only, log))?;

    let unexplained = log.last_unexplained(keys, 0, range.revision);
    let mut sure_count = 0;
    for key in log.known_keys(keys) {
        let Some((number, change)) = log.last_change(key, range.revision) else { continue };
        if change.value.is_none() || unexplained.is_some_and(|it| it > number) {
            continue;
        }
        sure_count += 1;
        let is_cut_off = shown < *count && kvs.last().is_some_and(|last| *last.key < *key);
        if !is_cut_off && kvs.binary_search_by_key(&key, |kv| &kv.key).is_err() {
            return Err((format!("{key:?} was there"), Some(change.source)));
        }
    }
    match *count < sure_count || *count > sure_count && unexplained.is_none() {
        true => Err((format!("it counted {count} keys where there were {sure_count}"), None)),
        false => Ok(()),
    }
}

/// Whether the key was as `kv` says at revision `number`, as far as the log can tell.
pub fn verify(kv: &KeyValue, number: i64, ignores_value: bool, log: &Log) -> Result<(), Flaw> {
    let KeyValue { key, value, mod_revision, .. } = kv;
    let last = log.last_change(key, number).filter(|(revision, _)| revision >= mod_revision);
    let Some((revision, change)) = last else {
        let doubt =
            log.last_unexplained(Keys::one(key), mod_revision.saturating_sub(1), *mod_revision);
        return match doubt.is_some() && (ignores_value || log.was_put(key, value)) {
            true => Ok(()),
            false => Err((format!("revision {mod_revision} did not put that at {key:?}"), None)),
        };
    };
    let is_same = change.value.as_ref().is_some_and(|known| ignores_value || known == value);
    if revision > *mod_revision || !is_same {
        return Err((format!("revision {revision} {}", change.describe(key)), Some(change.source)));
    }
    match log.version(key, revision).filter(|&known| !kv.may_have_version(known)) {
        Some(known) => Err((format!("{key:?} had version {known}"), None)),
        None => Ok(()),
    }
}
