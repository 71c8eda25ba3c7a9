"""The bugs that each system's bugs.toml lists, and the releases that have them."""

import fcntl
import hashlib
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import tomllib

SYSTEMS = Path(__file__).resolve().parent.parent
ROOT = SYSTEMS.parent.parent
WORK = ROOT / "target/known-bugs"
NEEDS = ("place", "recovery", "thread", "states", "workload")
# An edit of one of these needs no new installation.
PROJECT_SUFFIXES = {".toml", ".yaml", ".feature", ".md", ".pyc"}


class BenchmarkError(Exception):
    """It ends the command with a message, and no trace."""


@dataclass(frozen=True)
class Deployment:
    """One release of a system, with the variables that say how it is set up."""

    system: str
    release: str
    settings: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        return " ".join([self.release, *(f"{name}={value}" for name, value in self.settings)])

    @property
    def project(self) -> Path:
        return SYSTEMS / self.system

    @property
    def folder(self) -> Path:
        return WORK / self.system / self.release

    @property
    def variables(self) -> dict[str, str]:
        return {"RELEASE_FOLDER": str(self.folder), **dict(self.settings)}

    def sources_digest(self) -> str:
        digest = hashlib.sha256()
        for path in sorted(self.project.rglob("*")):
            is_source = path.suffix not in PROJECT_SUFFIXES or path.name == "Cargo.toml"
            if path.is_file() and is_source:
                digest.update(path.read_bytes())
        return digest.hexdigest()

    def install(self) -> None:
        """Does nothing if the folder was made from the sources as they are now."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        stamp = self.folder.with_name(f"{self.release}.installed")
        with stamp.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            digest = self.sources_digest()
            if self.folder.is_dir() and stamp.read_text() == digest:
                return
            print(f"Installing {self.system} {self.release}", file=sys.stderr)
            file.truncate(0)
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir()
            command = [self.project / "install", Path(self.release), self.folder]
            if subprocess.run(command, stdout=sys.stderr).returncode != 0:
                raise BenchmarkError(f"could not install {self.system} {self.release}")
            file.write(digest)


@dataclass(frozen=True)
class Finding:
    path: Path
    # "PROPERTY: DESCRIPTION", where the description is the details and then the signature.
    text: str
    log: str

    @staticmethod
    def read(path: Path) -> "Finding":
        content = json.loads(path.read_text())
        name, sighting = content["property"]["name"], content["property"]["sighting"]
        details = sighting["details"]
        if not isinstance(details, str):
            details = json.dumps(details, separators=(",", ":"), ensure_ascii=False)
        lines = (f"{line['node'] or '*'} | {line['text']}" for line in content["logs"]["lines"])
        text = f"{name}: {details}\n{sighting.get('signature', '')}"
        return Finding(path, text, "\n".join(lines))


@dataclass
class Bug:
    """A table of bugs.toml."""

    name: str
    system: str
    title: str
    report: str
    needs: str
    release: str
    # A regular expression for the text of a finding. Its dot also matches the end of a line.
    sign: str
    # Another for a function or a file that upstream's report or fix names.
    culprit: str
    # Another for the finding's log, whose lines are "NODE | TEXT".
    log_sign: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    # The control is this release, and these settings on top of the bug's own.
    control: str = ""
    control_settings: dict[str, str] = field(default_factory=dict)
    # An override file or a feature. The seed draws `timelines` tries of it.
    schedule: str = ""
    seed: int = 1
    timelines: int = 20
    # These are for the schedule alone: a timeline's length, and values for varied variables.
    duration: str = ""
    schedule_settings: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.needs not in NEEDS:
            raise ValueError(f"`needs` must be one of {', '.join(NEEDS)}")
        if not self.control and not self.control_settings:
            raise ValueError("it needs `control` or `control_settings`")
        for pattern in (self.sign, self.log_sign, self.culprit):
            re.compile(pattern)

    def deployment(self, is_control: bool) -> Deployment:
        release, settings = self.release, self.settings
        if is_control:
            release, settings = self.control or release, settings | self.control_settings
        return Deployment(self.system, release, tuple(sorted(settings.items())))

    def shows_in(self, finding: Finding) -> bool:
        has_sign = re.search(self.sign, finding.text, re.DOTALL)
        return bool(has_sign and re.search(self.log_sign, finding.log, re.MULTILINE))


def read_bugs(path: Path) -> list[Bug]:
    place = str(path)
    try:
        bugs = []
        for name, table in tomllib.loads(path.read_text()).items():
            place = f"{path}: {name}"
            bugs.append(Bug(name, path.parent.name, **table))
        return bugs
    except (TypeError, ValueError, re.error) as error:
        raise BenchmarkError(f"{place}: {error}") from error


def select(names: list[str]) -> list[Bug]:
    """A name is a bug's or a system's. No names stand for all bugs."""
    bugs = [bug for path in sorted(SYSTEMS.glob("*/bugs.toml")) for bug in read_bugs(path)]
    for name in names:
        if not any(name in (bug.name, bug.system) for bug in bugs):
            raise BenchmarkError(f"no bug or system is named {name}; `list` shows them")
    return [bug for bug in bugs if not names or bug.name in names or bug.system in names]
