"""The ways to meet a bug: under its fixed schedule, and in a search that does not know it."""

import math
import textwrap
from dataclasses import dataclass

from . import results
from .bugs import Bug, Deployment, Finding
from .results import Campaign, Result
from .running import Run

# The budget is in processor time, so the limit in real time only ends a search that hangs.
REAL_TIME_FACTOR = 20
QUOTED_CHARACTERS_MAX = 200
# Guests see the date, so a seed gives the same search on another day only if it is pinned.
DATE = "2027-01-01"


def mention(finding: Finding, run: Run) -> None:
    text = textwrap.shorten(finding.text, QUOTED_CHARACTERS_MAX)
    print(f"  another finding after {run.seconds:.0f} s: {text}\n    {finding.path}")


@dataclass
class Tester:
    program: str
    memory: str

    def start(self, arguments: list[str], variables: dict[str, str], name: str) -> Run:
        limits = ["--jobs", "1", "--memory", self.memory]
        return Run([self.program, *arguments, *limits], variables, name)

    def explore(self, deployment: Deployment, strategy: str, seed: int, budget: float) -> Run:
        arguments = ["explore", str(deployment.project), "--strategy", strategy]
        arguments += ["--seed", str(seed), "--for", f"{math.ceil(budget * REAL_TIME_FACTOR)}s"]
        arguments += ["--date", DATE]
        name = f"{deployment.system}-{deployment.release}-{strategy}-{seed}"
        return self.start(arguments, deployment.variables, name)

    def hunt(self, deployment: Deployment, seed: int, budget: float) -> None:
        deployment.install()
        with self.explore(deployment, "guided", seed, budget) as run:
            for finding in run.findings(budget):
                mention(finding, run)
        if run.seconds < budget:
            raise run.error()
        print(f"{deployment.system} {deployment}: searched for {budget:.0f} s\n    {run.folder}")

    def show(self, bug: Bug, is_control: bool) -> bool:
        """Says whether the outcome is right: the release shows the sign, and the control not."""
        deployment = bug.deployment(is_control)
        if not bug.schedule:
            print(f"{bug.name}: it has no schedule")
            return False
        deployment.install()
        schedule = str(deployment.project / bug.schedule)
        if schedule.endswith(".feature"):
            arguments = ["test", schedule]
        else:
            arguments = ["explore", str(deployment.project), "-f", schedule, "--strategy", "random"]
            arguments += ["--duration", bug.duration] if bug.duration else []
        arguments += ["--seed", str(bug.seed), "--timelines", str(bug.timelines)]
        # A control's own setting goes before a value that the schedule pins.
        variables = bug.schedule_settings | deployment.variables
        with self.start(arguments, variables, f"show-{bug.name}") as run:
            for finding in run.findings(math.inf):
                if bug.shows_in(finding):
                    print(f"{bug.name} in {deployment}: SHOWN after {run.seconds:.0f} s")
                    print(f"    {finding.path}")
                    return not is_control
                mention(finding, run)
        if run.status not in (0, 1):
            raise run.error()
        effort = f"{bug.timelines} timelines and {run.seconds:.0f} s"
        print(f"{bug.name} in {deployment}: not shown in {effort}")
        return is_control

    def search(
        self, deployment: Deployment, bugs: list[Bug], campaign: Campaign, seed: int, budget: float
    ) -> None:
        """One search serves all bugs of a deployment that have no result yet."""
        known = results.load()
        earlier = {bug.name: known[campaign, bug.name].get(seed) for bug in bugs}
        wanted = [bug for bug in bugs if not ((it := earlier[bug.name]) and it.settles(budget))]
        if not wanted:
            return
        deployment.install()
        print(f"{deployment.system} {deployment} ({campaign}) at seed {seed}")
        with self.explore(deployment, campaign.strategy, seed, budget) as run:
            for finding in run.findings(budget):
                if not any(bug.shows_in(finding) for bug in bugs):
                    mention(finding, run)
                for bug in [it for it in wanted if it.shows_in(finding) and run.seconds <= budget]:
                    Result(campaign, bug.name, seed, run.seconds, str(finding.path)).save()
                    print(f"  {bug.name}: FOUND after {run.seconds:.1f} s\n    {finding.path}")
                    wanted.remove(bug)
                if not wanted:
                    return
        if run.seconds < budget:
            raise run.error()
        for bug in wanted:
            Result(campaign, bug.name, seed, budget, None).save()
            print(f"  {bug.name}: missed in {budget:.0f} s")
