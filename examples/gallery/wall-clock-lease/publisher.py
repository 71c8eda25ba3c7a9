"""The observer. Once the origin acknowledges a version, the cache must not give an older one."""

import itertools
import time

from properties import always, sometimes
from wire import Peer

PERIOD_SECONDS = 0.5
READS_PER_VERSION = 3

fresh = always("a lease never outlasts its promise")
progress = sometimes("the cache answers from a lease after the origin restarts")
origin = Peer("origin", timeout_seconds=5)
cache = Peer("cache")
published = 0

for version in itertools.count(1):
    if origin.ask(f"publish {version}") is not None:
        published = version
    for _ in range(READS_PER_VERSION):
        if (reply := cache.ask("read")) is not None:
            seen, source = reply.split()
            fresh.check(int(seen) >= published, f"read version {seen} after {published} was out")
            progress.check(source == "cached" and origin.restarts > 0)
        time.sleep(PERIOD_SECONDS)
