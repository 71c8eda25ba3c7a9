//! Each of the crate's modules uses only those that lib.rs declares before it.
#![allow(clippy::disallowed_methods, reason = "this test reads the crate's source")]

use std::fs;
use std::path::{Path, PathBuf};

fn files_of(module: &Path) -> Vec<PathBuf> {
    match fs::read_dir(module) {
        Ok(entries) => entries.flat_map(|entry| files_of(&entry.unwrap().path())).collect(),
        Err(_) => vec![module.with_extension("rs")],
    }
}

/// The first of the crate's modules that `code` names and `allowed` lacks.
fn forbidden_use<'a>(code: &'a str, allowed: &[&str]) -> Option<&'a str> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = lines.flat_map(|line| line.split("crate::").skip(1));
    let firsts = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split(", ").collect(),
        None => vec![path],
    });
    let mut names = firsts.flat_map(|path| path.split([':', ';', '}', ')']).next());
    names.find(|name| !allowed.contains(name))
}

#[test]
fn no_module_uses_one_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let layers: Vec<_> =
        root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    assert_eq!((layers.first(), layers.last()), (Some(&"base"), Some(&"kernel")));
    for (index, layer) in layers.iter().enumerate() {
        for file in files_of(&source.join(layer)) {
            let code = fs::read_to_string(&file).unwrap();
            assert_eq!(forbidden_use(&code, &layers[..=index]), None, "in {}", file.display());
        }
    }
}

#[test]
fn a_use_of_a_higher_module_is_seen() {
    for code in ["use crate::task::Task;", "use crate::{base, task};", "f(crate::task::X)"] {
        assert_eq!(forbidden_use(code, &["base"]), Some("task"));
    }
}
