"""The observer of the four stores. It adds entries, and reads them all after each restart.

A store must hold every entry that it acknowledged, and nothing that was never sent.
Usage: auditor.py ENTRY_BYTES PROPERTY
"""

import itertools
import sys
import time

from properties import always, sometimes
from wire import Peer

PERIOD_SECONDS = 0.5

entry_bytes = int(sys.argv[1])
intact = always(sys.argv[2])
progress = sometimes("a restarted store has its old entries and takes new ones")
store = Peer("store")
sent: set[str] = set()
acknowledged: set[str] = set()


def audit(held: set[str]) -> None:
    if damaged := held - sent:
        entry = min(damaged)
        intact.check(False, f"nobody sent this entry of {len(entry)} bytes: {entry[:8]!r}...")
    elif lost := acknowledged - held:
        intact.check(False, f"{len(lost)} acknowledged entries are gone, from {min(lost)[:8]} on")
    else:
        intact.check(True)


def main() -> None:
    audited_restarts = survivors = 0
    for number in itertools.count(1):
        time.sleep(PERIOD_SECONDS)
        entry = f"{number:08}".ljust(entry_bytes, "x")
        sent.add(entry)
        if store.ask(f"add {entry}") is None:
            continue
        progress.check(survivors > 0)
        acknowledged.add(entry)
        if store.restarts > audited_restarts and (reply := store.ask("list")) is not None:
            audit(set(reply.split()))
            audited_restarts = store.restarts
            survivors = len(acknowledged) - 1


main()
