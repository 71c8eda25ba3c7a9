"""Installs, shows and searches for known bugs in unmodified releases of real systems.

A BUG may also be a system, which stands for all of its bugs. With none, all are meant. Times are
processor time. Releases, runs and results.jsonl are kept in target/known-bugs.

ELSEWHEN  the program to measure (a new release build)
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from . import explaining, results
from .bugs import ROOT, BenchmarkError, Bug, Deployment, select
from .trials import Tester

UNITS = {"s": 1, "m": 60, "h": 3600}


def seconds(text: str) -> int:
    if not (match := re.fullmatch(r"([1-9]\d*)([smh])", text)):
        raise argparse.ArgumentTypeError("expected a time such as 90s, 10m or 1h")
    return int(match[1]) * UNITS[match[2]]


def numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    verbs = parser.add_subparsers(dest="verb", required=True)

    def verb(name: str, purpose: str, count: str | int = "*") -> argparse.ArgumentParser:
        added = verbs.add_parser(name, help=purpose, description=purpose)
        added.add_argument("bugs", metavar="BUG", nargs=count)
        return added

    verb("list", "List the bugs")
    verb("install", "Install the bugs' releases and controls")
    show = verb("show", "Run each bug's fixed schedule, and say whether its sign showed")
    search = verb("search", "Search with default settings, and record the time to each bug")
    explain = verb("explain", "Explain each bug's recorded finding, and print how that went")
    table = verb("table", "Print the recorded times as a Markdown table")
    project = verb("project", "Install a bug, and print the command that searches for it", 1)
    hunt = verb("hunt", "Search any release of a system, and print each finding", 1)
    hunt.add_argument("release", metavar="RELEASE")
    hunt.add_argument("--seed", type=int, default=1, help="of the search (1)")
    hunt.add_argument("--budget", type=seconds, default="1h", help="for the search (1h)")
    for it in (show, search, project):
        it.add_argument("--control", action="store_true", help="use the control")
    for it in (show, search, explain, hunt):
        it.add_argument("--memory", default="4GB", help="for Elsewhen's workers (4GB)")
    search.add_argument("--strategy", choices=["guided", "random"], default="guided")
    search.add_argument("--seeds", type=numbers, default="1,2,3", help="one search each (1,2,3)")
    search.add_argument("--budget", type=seconds, default="10m", help="for each search (10m)")
    search.add_argument(
        "--label", default="latest", help="names the results; those that it has are not run again"
    )
    explain.add_argument("--label", default="latest", help="take the findings of these results")
    table.add_argument("--label", action="append", default=[], help="show only these labels")
    table.add_argument("--baseline", metavar="LABEL", help="compare with its random seeds")
    return parser.parse_args()


def find_program() -> str:
    if program := os.environ.get("ELSEWHEN"):
        # A link may move to another build while a campaign runs.
        return os.path.realpath(program) if os.sep in program else program
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/elsewhen")


def attempt_all(steps: Iterable[Callable[[], bool | None]]) -> bool:
    """A step that fails does not stop those after it, as a campaign may run unattended."""
    is_well = True
    for step in steps:
        try:
            is_well &= step() is not False
        except BenchmarkError as error:
            print(f"known-bugs: {error}", file=sys.stderr)
            is_well = False
    return is_well


def search(bugs: list[Bug], options: argparse.Namespace) -> bool:
    tester = Tester(find_program(), options.memory)
    campaign = results.Campaign(options.label, options.control, options.strategy)
    groups = defaultdict(list)
    for bug in bugs:
        groups[bug.deployment(options.control)].append(bug)
    return attempt_all(
        partial(tester.search, deployment, group, campaign, seed, options.budget)
        for seed in options.seeds
        for deployment, group in groups.items()
    )


def perform(options: argparse.Namespace) -> bool:
    bugs = select(options.bugs)
    match options.verb:
        case "list":
            for bug in bugs:
                print(f"{bug.name:24} {bug.release:8} {bug.needs:9} {bug.title}")
        case "install":
            return attempt_all(bug.deployment(it).install for bug in bugs for it in (False, True))
        case "show":
            tester = Tester(find_program(), options.memory)
            return attempt_all(partial(tester.show, bug, options.control) for bug in bugs)
        case "search":
            return search(bugs, options)
        case "hunt":
            deployment = Deployment(bugs[0].system, options.release, ())
            Tester(find_program(), options.memory).hunt(deployment, options.seed, options.budget)
        case "explain":
            measure = partial(explaining.explain, find_program(), options.memory)
            print(explaining.HEADER)
            return attempt_all(partial(measure, bug, options.label) for bug in bugs)
        case "table":
            print(results.table(bugs, options.label, options.baseline))
        case "project":
            for deployment in dict.fromkeys(bug.deployment(options.control) for bug in bugs):
                deployment.install()
                variables = (
                    f"{name}={shlex.quote(it)}" for name, it in deployment.variables.items()
                )
                command = [
                    os.environ.get("ELSEWHEN", "elsewhen"),
                    "explore",
                    str(deployment.project),
                ]
                print(*variables, shlex.join(command))
    return True


def main() -> int:
    # The search that is running must be stopped in either case.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return 0 if perform(parse()) else 1
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as error:
        print(f"known-bugs: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
