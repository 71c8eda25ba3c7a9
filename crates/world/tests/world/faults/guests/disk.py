"""Feels for one kind of disk fault. Usage: disk.py ROLE"""

import errno
import os
import sys
import time

PAGE = 4096


def probe() -> None:
    """Each second, prints how a write, a sync and a read went: seconds taken, or the error."""
    file = os.open("/data/file", os.O_RDWR | os.O_CREAT)
    while True:
        time.sleep(1)
        steps = (
            lambda: os.write(file, b"x" * PAGE),
            lambda: os.fsync(file),
            lambda: os.pread(file, 1, 0),
        )
        results = []
        for step in steps:
            start = time.monotonic()
            try:
                step()
                results.append(f"{time.monotonic() - start:.1f}")
            except OSError as error:
                results.append(errno.errorcode[error.errno or 0])
        print(*results)


def retry_sync() -> None:
    """Syncs twice through one descriptor and once through another, then watches the data."""
    first, second = (os.open("/data/file", os.O_RDWR | os.O_CREAT) for _ in range(2))
    time.sleep(2)
    os.write(first, b"precious")
    for file in (first, first, second):
        try:
            os.fsync(file)
            print("synced")
        except OSError:
            print("failed")
        # The fault ends here, for all but the first.
        time.sleep(0.1)
    print(os.pread(first, 8, 0))


def make_room() -> None:
    with open("/data/old", "wb") as old:
        old.write(b"x" * PAGE)
    time.sleep(2)
    file = os.open("/data/new", os.O_WRONLY | os.O_CREAT)
    print(os.statvfs("/data").f_bavail, os.write(file, b"x" * 3 * PAGE))
    os.unlink("/data/old")
    print(os.write(file, b"x" * 3 * PAGE))


def fill_holes() -> None:
    """Prints how many blocks each step takes. The last three come while the disk is full."""
    file = os.open("/data/sparse", os.O_RDWR | os.O_CREAT)
    other = os.open("/data/other", os.O_RDWR | os.O_CREAT)
    for step in (
        lambda: os.ftruncate(file, 100 * PAGE),
        lambda: os.pwrite(file, b"x" * 3 * PAGE, PAGE),
        lambda: os.posix_fallocate(other, 0, 5 * PAGE),
        lambda: os.unlink("/data/other"),
        lambda: os.close(other),
        None,
        lambda: os.pwrite(file, b"x" * 9 * PAGE, 0),
        lambda: os.ftruncate(file, 50 * PAGE),
        lambda: os.ftruncate(file, PAGE),
    ):
        if not step:
            time.sleep(2)
            continue
        before = os.statvfs("/data").f_bfree
        step()
        print(before - os.statvfs("/data").f_bfree)


def count_bits() -> None:
    with open("/data/file", "wb") as file:
        file.write(b"\xff" * PAGE)
    for _ in range(4):
        time.sleep(1)
        with open("/data/file", "rb") as stored:
            print(8 * PAGE - int.from_bytes(stored.read(), "big").bit_count())


roles = [probe, retry_sync, make_room, fill_holes, count_bits]
{role.__name__: role for role in roles}[sys.argv[1]]()
