"""An origin holds a version, and promises a cache not to change it while a lease lasts.

The mistake: both time the lease on the wall clock, which can jump.
Usage: lease.py origin|cache
"""

import os
import sys
import time

from storage import Journal
from wire import Peer, serve

MENDED = os.environ["MENDED"] == "1"
LEASE_SECONDS = 2.0
# The origin waits longer than the cache trusts, since clocks run at different rates.
PROMISE_SECONDS = LEASE_SECONDS * 1.25

now = time.monotonic if MENDED else time.time


class Origin:
    def __init__(self) -> None:
        self.versions = Journal("/data/versions")
        self.promised_until = now() + PROMISE_SECONDS  # the last run may have granted a lease

    def lease(self) -> int:
        self.promised_until = now() + PROMISE_SECONDS
        return max(map(int, self.versions.records), default=0)

    def publish(self, version: str) -> str:
        time.sleep(max(self.promised_until - now(), 0))
        self.versions.append(version)
        return "ok"


class Cache:
    def __init__(self) -> None:
        self.origin = Peer("origin")
        self.version = ""
        self.trusted_until = 0.0

    def read(self) -> str:
        # A pause after this does no harm: the answer was right after the question arrived.
        asked_at = now()
        if asked_at < self.trusted_until:
            return f"{self.version} cached"
        if (version := self.origin.ask("lease")) is None:
            raise ConnectionError("the origin does not answer")
        self.version, self.trusted_until = version, asked_at + LEASE_SECONDS
        return f"{version} fetched"


if sys.argv[1] == "origin":
    origin = Origin()
    serve(lease=origin.lease, publish=origin.publish)
else:
    serve(read=Cache().read)
