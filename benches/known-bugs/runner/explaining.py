"""Measures `elsewhen explain` on the findings that searches have recorded."""

import json
import re
import resource
import subprocess
from pathlib import Path

from . import results
from .bugs import SYSTEMS, BenchmarkError, Bug

# A replay on the JVM takes half a minute, so these get longer.
SLOW_SYSTEMS = ("kafka", "zookeeper")
TIMES = {False: "110s", True: "240s"}
HEADER = "| Bug | Time | Faults | In its schedule | Names |\n|---|--:|--:|--:|---|"


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def explain(program: str, memory: str, bug: Bug, label: str) -> None:
    """Prints the bug's row, for the finding of its first seed that has one."""
    seeds = results.load()[results.Campaign(label, False, "guided"), bug.name]
    findings = [Path(it.finding) for _, it in sorted(seeds.items()) if it.finding]
    if not findings:
        return
    summary, output = (findings[0].with_suffix(it) for it in (".summary.json", ".explained.txt"))
    limits = ["--jobs", "1", "--memory", memory, "--for", TIMES[bug.system in SLOW_SYSTEMS]]
    before = children_seconds()
    with output.open("w") as file:
        command = [program, "explain", str(findings[0]), *limits, "--summary", str(summary)]
        if subprocess.run(command, stdout=file, stderr=file).returncode != 1:
            raise BenchmarkError(f"could not explain {bug.name}; see {output}")
    seconds, faults = children_seconds() - before, json.loads(summary.read_text())["faults"]
    scheduled = (SYSTEMS / bug.system / bug.schedule).read_text().count("{fault:")
    # The first line is the failure's own message, which is no work of the explanation.
    told = output.read_text().partition("\n\n")[2]
    named = re.search(bug.culprit, told)
    culprit = f"`{named[0]}`" if named else "No"
    print(f"| {bug.name} | {seconds:.0f} s | {len(faults)} | {scheduled} | {culprit} |")
