"""Reports properties to Elsewhen. Only observers import this."""

import json
import os


def report(message: dict[str, object]) -> None:
    path = os.path.join(os.environ["ANTITHESIS_OUTPUT_DIR"], "sdk.jsonl")
    with open(path, "a", encoding="utf-8") as file:
        file.write(json.dumps(message) + "\n")


class Property:
    """Declared at once, so that a search which never checks it fails."""

    def __init__(self, kind: str, name: str) -> None:
        self.assertion = {"display_type": kind, "message": name}
        self.outcomes: set[bool] = set()
        self.report(hit=False, condition=False)

    def report(self, **fields: object) -> None:
        report({"antithesis_assert": self.assertion | fields})

    def check(self, holds: bool, otherwise: str = "") -> None:
        if holds in self.outcomes:
            return
        self.outcomes.add(holds)
        details = None
        if otherwise and not holds:
            print(otherwise, flush=True)
            details = {"what": otherwise}
        self.report(hit=True, condition=holds, details=details)


def always(name: str) -> Property:
    return Property("Always", name)


def sometimes(name: str) -> Property:
    return Property("Sometimes", name)
