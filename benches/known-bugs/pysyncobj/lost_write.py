"""Shows natively that a deposed leader of PySyncObj confirms a write that the cluster does not have.

It runs three members on loopback, and pauses one by giving it no ticks. With --small, the snapshot
fits in one message. It exits 1 if the write is lost.
"""

import os
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from pysyncobj import (  # type: ignore[import-not-found]
    FAIL_REASON,
    SyncObj,
    SyncObjConf,
    replicated,
)

PATIENCE_SECONDS = 30
SETTINGS = SyncObjConf(autoTick=False)


class Store(SyncObj):  # type: ignore[misc]
    def __init__(self, own: str, others: list[str]) -> None:
        super().__init__(own, others, SETTINGS)
        self.values: dict[str, bytes] = {}

    @replicated  # type: ignore[misc]
    def put(self, key: str, value: bytes) -> None:
        self.values[key] = value


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def run_until(members: list[Store], is_done: Callable[[], Any]) -> None:
    end = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > end:
            raise TimeoutError("the cluster makes no progress")
        for member in members:
            member.doTick(0.002)


def run_for(members: list[Store], seconds: float) -> None:
    end = time.monotonic() + seconds
    run_until(members, lambda: time.monotonic() > end)


def main() -> int:
    addresses = [free_address() for _ in range(3)]
    members = [Store(own, [it for it in addresses if it != own]) for own in addresses]
    run_until(members, lambda: all(it.isReady() for it in members))
    old = next(it for it in members if it._isLeader())
    others = [it for it in members if it is not old]

    # One tick puts the write in the leader's log, and only the next would send it.
    answers: list[int] = []
    old.put("order", b"1", callback=lambda _, reason: answers.append(reason))
    old.doTick(0)

    run_for(others, SETTINGS.connectionTimeout + 1)
    for number in range(8):
        others[0].put(f"filler {number}", os.urandom(1 if "--small" in sys.argv else 50_000))
    run_until(others, lambda: all(len(it.values) == 8 for it in others))
    for member in others:
        member.forceLogCompaction()
    run_for(others, 1)

    run_until(members, lambda: "filler 7" in old.values)
    run_for(members, 1)
    is_confirmed = answers == [FAIL_REASON.SUCCESS]
    holders = sum("order" in it.values for it in members)
    print(f"The write was {'' if is_confirmed else 'not '}confirmed, and {holders} members have it.")
    return int(is_confirmed and holders == 0)


sys.exit(main())
