"""Appends each entry to a file. The mistake: flush() only hands it to the kernel."""

import os

from storage import sync_directory
from wire import serve

MENDED = os.environ["MENDED"] == "1"
PATH = "/data/entries"

log = open(PATH, "ab")
sync_directory("/data")


def add(entry: str) -> str:
    log.write(entry.encode() + b"\n")
    log.flush()
    if MENDED:
        os.fsync(log.fileno())
    return "ok"


def entries() -> str:
    with open(PATH, "rb") as file:
        return file.read().decode().replace("\n", " ")


serve(add=add, list=entries)
