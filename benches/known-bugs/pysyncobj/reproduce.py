"""Shows three bugs of PySyncObj natively, with its default settings.

It runs three members on loopback, and pauses one by giving it no ticks.
"""

import os
import socket
import threading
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
# A message carries up to 64 KiB of a snapshot, or of entries.
MANY_MESSAGES, TWO_MESSAGES = 400, 70
FILLER_BYTES = 1_000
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
        run_for(members, 0.001)


def run_for(members: list[Store], seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for member in members:
            member.doTick(0.002)


def start_cluster() -> tuple[Store, list[Store]]:
    """Gives the leader, and the others."""
    addresses = [free_address() for _ in range(3)]
    members = [Store(own, [it for it in addresses if it != own]) for own in addresses]
    run_until(members, lambda: all(it.isReady() for it in members))
    leader = next(it for it in members if it._isLeader())
    return leader, [it for it in members if it is not leader]


def depose(leader: Store, others: list[Store], fillers: int) -> list[int]:
    """Leaves the leader behind with a write of its own. The list will get that write's answer."""
    answers: list[int] = []
    leader.put("order", b"1", callback=lambda _, reason: answers.append(reason))
    # One tick puts the write in the leader's log, and only the next would send it.
    leader.doTick(0)
    run_for(others, SETTINGS.connectionTimeout + 1)
    for number in range(fillers):
        others[0].put(f"filler {number}", os.urandom(FILLER_BYTES))
    run_until(others, lambda: all(len(it.values) == fillers for it in others))
    return answers


def lose_write() -> str:
    old, others = start_cluster()
    answers = depose(old, others, MANY_MESSAGES)
    for member in others:
        member.forceLogCompaction()
    run_for(others, 1)
    run_until([old, *others], lambda: len(old.values) >= MANY_MESSAGES)
    answer = "confirmed" if answers == [FAIL_REASON.SUCCESS] else "not confirmed"
    holders = sum("order" in it.values for it in [old, *others])
    return f"The write was {answer}, and {holders} members have it."


def strand_follower() -> str:
    old, others = start_cluster()
    depose(old, others, TWO_MESSAGES)
    run_for([old, *others], 10)
    return f"After 10 s, the old leader has {len(old.values)} of {TWO_MESSAGES} values."


def miss_method() -> str:
    """A snapshot empties the same table as a change of version does, but is slower to repeat."""
    leader, others = start_cluster()
    members = [leader, *others]
    threading.Thread(target=run_for, args=[members, PATIENCE_SECONDS], daemon=True).start()
    end = time.monotonic() + PATIENCE_SECONDS
    try:
        while time.monotonic() < end:
            leader.setCodeVersion(0)
            leader.put("order", b"1")
    except KeyError as error:
        return f"A call of a replicated method raised {error!r}."
    return "No call failed."


for scenario in (lose_write, strand_follower, miss_method):
    print(scenario())
