"""What the clients share: write and read through each server in turn, and judge the answers."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedRWPair
from itertools import count, cycle
from subprocess import SubprocessError

from properties import always, report, sometimes

PATIENCE = 3.0


class Refused(Exception):
    """A server cannot serve just now."""


@contextmanager
def connect(host: str, port: int) -> Iterator[BufferedRWPair]:
    with socket.create_connection((host, port), PATIENCE) as link, link.makefile("rwb") as stream:
        yield stream


def send(stream: BufferedRWPair, data: bytes) -> None:
    stream.write(data)
    stream.flush()


def read_line(stream: BufferedRWPair) -> str:
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise Refused("the connection was closed")
    return line.decode().strip()


def read_exactly(stream: BufferedRWPair, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise Refused("the connection was closed")
    return data


def run(hosts: list[str], exchange: Callable[[str, str], str]) -> None:
    """`exchange` stores a value through a host, and gives what it then reads back."""
    exact = always("a client reads what it wrote")
    recovers = sometimes("a server serves again after an outage")
    waiting, down = set(hosts), set[str]()
    for number, host in zip(count(), cycle(hosts)):
        time.sleep(0.25)
        try:
            value = exchange(host, str(number))
        except (OSError, Refused, SubprocessError) as error:
            if not waiting and host not in down:
                print(f"{host} is out: {error}", flush=True)
                down.add(host)
            continue
        exact.check(value == str(number), f"{host} gave {value!r} for {number}")
        if host in down:
            print(f"{host} is back", flush=True)
            down.remove(host)
            recovers.check(True)
        if waiting == {host}:
            report({"antithesis_setup": {"status": "complete"}})
        waiting.discard(host)
