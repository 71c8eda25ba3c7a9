"""At each boot, prints what the last power cut left of some writes, then makes them again."""

import mmap
import os
import time

OLD, NEW = b"o" * 4000, b"n" * 4000
OVERWRITTEN = ["fsync", "fdatasync", "o_sync", "rwf_dsync", "msync", "overwrite", "store"]


def state(name: str) -> str:
    if not os.path.exists(name):
        return "absent"
    with open(name, "rb") as file:
        data = file.read()
    if b"\0" in data:
        return "holes"
    if 0 < len(data) < len(NEW):
        return "torn" if len(data) % 1000 else "prefix"
    return {b"": "empty", OLD: "old", NEW: "new"}.get(data, "mixed")


def write(name: str, data: bytes, flags: int = 0) -> int:
    file = os.open(name, os.O_RDWR | os.O_CREAT | flags)
    os.write(file, data)
    return file


def store(name: str) -> mmap.mmap:
    mapping = mmap.mmap(os.open(name, os.O_RDWR), 0)
    mapping[:] = NEW
    return mapping


def report() -> None:
    for name in [*OVERWRITTEN, "append", "created", "renamed", "replaced", "committed"]:
        print(name, state(name))
    print("order", "broken" if os.path.exists("later") > os.path.exists("earlier") else "kept")


def prepare() -> None:
    for name in os.listdir():
        os.unlink(name)
    for name in [*OVERWRITTEN, "renamed", "replaced", "committed"]:
        write(name, OLD)
    write("append", b"")
    os.sync()


def change() -> None:
    os.fsync(write("fsync", NEW))
    os.fdatasync(write("fdatasync", NEW))
    write("o_sync", NEW, os.O_SYNC)
    os.pwritev(write("rwf_dsync", b""), [NEW], 0, os.RWF_DSYNC)
    store("msync").flush()
    os.fsync(write("draft", NEW))
    os.rename("draft", "committed")
    os.fsync(os.open(".", os.O_RDONLY))

    os.fsync(write("created", NEW))
    os.fsync(write("synced draft", NEW))
    os.rename("synced draft", "renamed")
    write("unsynced draft", NEW)
    os.rename("unsynced draft", "replaced")
    write("earlier", b"")
    write("later", b"")
    write("overwrite", NEW)
    for _ in range(4):
        write("append", NEW[:1000], os.O_APPEND)
    store("store")


if os.listdir():
    report()
prepare()
change()
time.sleep(1000)
