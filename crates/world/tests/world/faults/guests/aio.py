"""Uses Linux's asynchronous I/O under disk faults. Usage: aio.py ROLE"""

import ctypes
import errno
import mmap
import os
import struct
import sys
import time

PAGE = 4096
IO_SETUP, IO_GETEVENTS, IO_SUBMIT = 206, 208, 209
READ, WRITE, FDATASYNC = 0, 1, 3

syscall = ctypes.CDLL(None).syscall
context = ctypes.c_ulong()
assert syscall(IO_SETUP, 8, ctypes.byref(context)) == 0
page = mmap.mmap(-1, PAGE)
page.write(b"n" * PAGE)


def submit(operation: int, file: int, flags: int = 0) -> None:
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    buffer = (0, 0) if operation == FDATASYNC else (address, PAGE)
    block = struct.pack("QIIHhIQQ24x", 0, 0, flags, operation, 0, file, *buffer)
    blocks = ctypes.pointer(ctypes.pointer(ctypes.create_string_buffer(block)))
    assert syscall(IO_SUBMIT, context, ctypes.c_long(1), blocks) == 1


def result() -> int:
    event, one = (ctypes.c_long * 4)(), ctypes.c_long(1)
    assert syscall(IO_GETEVENTS, context, one, one, event, None) == 1
    return int(event[2])


def probe() -> None:
    """Each second, prints how a write, a sync and a read went: seconds taken, or the error."""
    file = os.open("/data/file", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
    while True:
        time.sleep(1)
        results = []
        for operation in (WRITE, FDATASYNC, READ):
            start = time.monotonic()
            submit(operation, file)
            assert time.monotonic() - start < 0.05, "the caller was made to wait"
            error = -result()
            results.append(errno.errorcode.get(error, f"{time.monotonic() - start:.1f}"))
        print(*results)


def survive() -> None:
    """Prints what the last power cut left of four writes, and makes them again."""
    files = {}
    for name in ("synced", "dsync", "raced", "completed"):
        with open(name, "a+b") as file:
            file.seek(0)
            if left := file.read():
                print(name, "new" if left == page[:] else "lost")
            file.truncate(0)
            file.write(b"o" * PAGE)
        files[name] = os.open(name, os.O_RDWR | os.O_DIRECT)
    os.sync()
    for batch in (
        [(WRITE, "synced", 0)],
        [(FDATASYNC, "synced", 0), (WRITE, "dsync", os.RWF_DSYNC)],
        [(WRITE, "raced", 0), (FDATASYNC, "raced", 0), (WRITE, "completed", 0)],
    ):
        for operation, name, flags in batch:
            submit(operation, files[name], flags)
        assert all(result() >= 0 for _ in batch)
    time.sleep(9)


{"probe": probe, "survive": survive}[sys.argv[1]]()
