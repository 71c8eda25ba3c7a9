//! A scratch folder to run `elsewhen` in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::{ELSEWHEN, ROOT, Result};

pub struct Trial(TempDir);

pub struct Summary(pub Value);

impl Trial {
    pub fn empty() -> Result<Self> {
        Ok(Self(TempDir::new()?))
    }

    pub fn of_etcd() -> Result<Self> {
        Self::of(&Path::new(ROOT).join("examples/etcd"))
    }

    /// A folder in benches/bugs.
    pub fn of_bug(name: &str) -> Result<Self> {
        let source = Path::new(ROOT).join("benches/bugs").join(name);
        let (trial, mut cc) = (Self::of(&source)?, Command::new("cc"));
        cc.args(["-O1", "-pthread", "-o"]).arg(trial.path("project/program"));
        match cc.arg(source.join("main.c")).status()?.success() {
            true => Ok(trial),
            false => Err(format!("cannot compile {name}").into()),
        }
    }

    /// Its compose file is copied to `project`.
    fn of(source: &Path) -> Result<Self> {
        let trial = Self::empty()?;
        fs::create_dir(trial.path("project"))?;
        fs::copy(source.join("compose.yaml"), trial.path("project/compose.yaml"))?;
        Ok(trial)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` is split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(ELSEWHEN);
        command.args(arguments.split(' ')).args(["--summary", "summary.json"]);
        command.current_dir(&self.0).stdout(Stdio::null());
        command
    }

    /// Requires a verdict, of either sort.
    pub fn run(&self, arguments: &str) -> Result<Summary> {
        let output = self.command(arguments).output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            let stderr = String::from_utf8_lossy(&output.stderr);
            return Err(format!("`{arguments}` ended with {}:\n{stderr}", output.status).into());
        }
        self.summary()
    }

    pub fn summary(&self) -> Result<Summary> {
        Ok(Summary(serde_json::from_slice(&fs::read(self.path("summary.json"))?)?))
    }

    /// Keeps the folder, for a look at what went wrong.
    pub fn keep(self) -> PathBuf {
        self.0.keep()
    }
}

impl Summary {
    pub fn number(&self, pointer: &str) -> Result<f64> {
        let number = self.0.pointer(pointer).and_then(Value::as_f64);
        number.ok_or_else(|| format!("the summary has no {pointer}").into())
    }

    /// The `key` of each entry of `list` that has one.
    pub fn texts(&self, list: &str, key: &str) -> Vec<&str> {
        let entries = self.0[list].as_array().into_iter().flatten();
        entries.filter_map(|entry| entry[key].as_str()).collect()
    }

    /// The file name of the first one.
    pub fn finding(&self) -> Result<&str> {
        let paths = self.texts("properties", "finding");
        paths.first().and_then(|path| path.rsplit('/').next()).ok_or("nothing was found".into())
    }
}
