//! Public histories, against their authors' verdicts.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::{ELSEWHEN, Result};

const HINT: &str = "set ELSEWHEN_HISTORIES to a folder of folders, each with an expected.tsv that \
                    has a header and then rows of a file, a model and a verdict";

pub fn report() -> Result<()> {
    let root = PathBuf::from(std::env::var_os("ELSEWHEN_HISTORIES").ok_or(HINT)?);
    let mut count = 0;
    for folder in fs::read_dir(root)? {
        let folder = folder?.path();
        for row in fs::read_to_string(folder.join("expected.tsv"))?.lines().skip(1) {
            let [file, model, expected, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
                return Err(HINT.into());
            };
            let mut check = Command::new(ELSEWHEN);
            let output = check.args(["check", "--model", model]).arg(folder.join(file)).output()?;
            if !output.stdout.starts_with(format!("{expected}:").as_bytes()) {
                return Err(format!("{file} should be {expected}: {output:?}").into());
            }
            count += 1;
        }
    }
    println!("\nAll {count} verdicts match.");
    if count > 0 { Ok(()) } else { Err(HINT.into()) }
}
