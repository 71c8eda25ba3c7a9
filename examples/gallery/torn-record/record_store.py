"""Appends and syncs long records. The mistake: it trusts that one write() lands whole."""

import os
from binascii import crc32

from storage import sync_directory
from wire import serve

MENDED = os.environ["MENDED"] == "1"

log = open("/data/entries", "a+b")
sync_directory("/data")


def encode(entry: bytes) -> bytes:
    checksum = b" %08x" % crc32(entry) if MENDED else b""
    return entry + checksum + b"\n"


def recover() -> list[str]:
    recovered, length = [], 0
    log.seek(0)
    for record in log.readlines():
        entry = record.rstrip(b"\n").partition(b" ")[0]
        if MENDED and record != encode(entry):
            log.truncate(length)  # its sync never finished, so nobody was told of it
            break
        recovered.append(entry.decode())
        length += len(record)
    return recovered


entries = recover()


def add(entry: str) -> str:
    log.write(encode(entry.encode()))
    log.flush()
    os.fsync(log.fileno())
    entries.append(entry)
    return "ok"


serve(add=add, list=lambda: " ".join(entries))
