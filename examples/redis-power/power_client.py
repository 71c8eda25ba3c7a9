"""Adds numbers to a Redis set. Each time it connects, it checks for every acknowledged one."""

import itertools
import socket
import time
from io import BufferedRWPair

from properties import always, sometimes

ADDRESS = ("redis", 6379)
PERIOD_SECONDS = 0.2
TIMEOUT_SECONDS = 1.0

durable = always("Redis loses no acknowledged write")
progress = sometimes("Redis comes back with its old writes and takes new ones")
numbers = itertools.count(1)
acknowledged: set[int] = set()


def read_line(stream: BufferedRWPair) -> bytes:
    """An error reply, such as LOADING, proves nothing. Nor does one that was cut short."""
    line = stream.readline()
    if line.startswith(b"-") or not line.endswith(b"\r\n"):
        raise ConnectionError(line.decode().strip() or "the connection was closed")
    return line


def call(stream: BufferedRWPair, command: str) -> int:
    """Returns the reply's number, or the length of its list."""
    stream.write(f"{command}\r\n".encode())
    stream.flush()
    return int(read_line(stream)[1:])


def read_member(stream: BufferedRWPair) -> int:
    read_line(stream)  # its length
    return int(read_line(stream))


def audit_then_write(stream: BufferedRWPair) -> None:
    held = {read_member(stream) for _ in range(call(stream, "SMEMBERS numbers"))}
    lost = sorted(acknowledged - held)
    durable.check(not lost, f"Redis acknowledged these writes and lost them: {lost}")
    for number in numbers:
        call(stream, f"SADD numbers {number}")
        acknowledged.add(number)
        progress.check(bool(held))
        time.sleep(PERIOD_SECONDS)


while True:
    try:
        with socket.socket() as connection:
            connection.settimeout(TIMEOUT_SECONDS)
            connection.connect(ADDRESS)
            with connection.makefile("rwb") as stream:
                audit_then_write(stream)
    except OSError:
        time.sleep(PERIOD_SECONDS)
