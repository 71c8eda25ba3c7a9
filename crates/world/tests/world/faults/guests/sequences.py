"""Short sequences of file operations, for a power cut to follow.

At each boot, `sequences.py NAME` prints what the last cut left of one sequence, and runs it again.
scripts/check-ext4 runs the same sequences on a real file system.
"""

import itertools
import mmap
import os
import sys
import time

# Each has the steps that are synced beforehand, and the steps that are at risk.
SEQUENCES = {
    "fresh": ("", "write f n3; close f"),
    "fresh-then-fsync": ("", "write f n3; write g n1; fsync g"),
    "two-names": ("", "write f n0; write g n0"),
    "rename-then-fsync": ("write f o3; write g o1", "rename f h; write g n1; fsync g"),
    "rename-then-overwrite": ("write f o3; write g 01", "rename f h; write g n1; fdatasync g"),
    "rename-then-append": ("write f o3; write g o1", "rename f h; append g n1; fdatasync g"),
    "rename-then-fill": ("write f o3; allocate g 2", "rename f h; write g n1; fdatasync g"),
    "rename-then-clean-fsync": ("write f o3; write g o1", "rename f h; fsync g"),
    "rename-then-o-dsync": ("write f o3; write g o1", "rename f h; dsync g n1"),
    "rename-then-o-sync": ("write f o3; write g o1", "rename f h; osync g n1"),
    "truncate-then-name": ("write f o3", "truncate f 1; write g n0"),
    "truncate-then-fsync": ("write f o3", "truncate f 1; write g n1; fsync g"),
    "rename-then-chmod": ("write f o3", "rename f h; chmod h 700"),
    "replace-by-rename": ("write f o3", "write g n3; close g; rename g f"),
    "rename-to-new-name": ("", "write g n3; close g; rename g f; fsync ."),
    "replace-by-truncate": ("write f o3", "truncate f 0; write f n3; close f"),
    "truncate-left-open": ("write f o3", "truncate f 0; write f n3"),
    "append-in-page": ("write f o500", "append f n100"),
    "append-over-pages": ("write f o4096", "append f n6000"),
    "append-then-fsync": ("write f o300", "append f n100; write g n1; fsync g"),
    "write-then-grow": ("write f n0", "write f n3; truncate f 5"),
    "direct-then-fsync": ("write f n0", "direct f n4096; write g n1; fsync g"),
}
OPEN_FLAGS = {"dsync": os.O_DSYNC, "osync": os.O_SYNC, "direct": os.O_DIRECT}


def perform(step: str, files: dict[str, int]) -> None:
    """`files` holds the descriptors that earlier steps left open."""
    verb, name, *rest = step.split()
    if verb == "rename":
        os.rename(name, rest[0])
        return
    if name not in files:
        flags = os.O_RDONLY if name == "." else os.O_RDWR | os.O_CREAT
        files[name] = os.open(name, flags | OPEN_FLAGS.get(verb, 0), 0o600)
    file = files[name]
    if verb == "close":
        os.close(files.pop(name))
    elif verb in ("fsync", "fdatasync"):
        getattr(os, verb)(file)
    elif verb == "truncate":
        os.ftruncate(file, int(rest[0]))
    elif verb == "allocate":
        os.posix_fallocate(file, 0, int(rest[0]))
    elif verb == "chmod":
        os.fchmod(file, int(rest[0], 8))
    elif length := int(rest[0][1:]):
        # A mapping is aligned, as O_DIRECT needs.
        buffer = mmap.mmap(-1, length)
        buffer.write(rest[0][0].replace("0", "\0").encode() * length)
        os.pwrite(file, buffer, os.fstat(file).st_size if verb == "append" else 0)


def steps(text: str) -> list[str]:
    return [step for step in text.split("; ") if step]


def prepare(text: str) -> None:
    for name in os.listdir():
        os.unlink(name)
    files: dict[str, int] = {}
    for step in steps(text):
        perform(step, files)
    for file in files.values():
        os.close(file)


def describe(name: str) -> str:
    """Gives `f=o500+0100` for 500 times `o` and then 100 zeros, and a `*` if it is executable."""
    with open(name, "rb") as file:
        runs = itertools.groupby(file.read().replace(b"\0", b"0"))
    mark = "*" if os.stat(name).st_mode & 0o100 else ""
    return f"{name}{mark}=" + "+".join(f"{byte:c}{len(list(run))}" for byte, run in runs)


def state() -> str:
    return " ".join(map(describe, sorted(os.listdir()))) or "nothing"


if __name__ == "__main__":
    synced, at_risk = SEQUENCES[sys.argv[1]]
    has_run = os.path.exists("files")
    os.makedirs("files", exist_ok=True)
    os.chdir("files")
    if has_run:
        print(state())
    prepare(synced)
    os.sync()
    still_open: dict[str, int] = {}
    for each in steps(at_risk):
        perform(each, still_open)
    time.sleep(1000)
