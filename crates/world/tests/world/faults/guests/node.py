"""Feels for one kind of node or clock fault. Usage: node.py ROLE"""

import _thread
import os
import signal
import sys
import time


def spin() -> None:
    """Prints how many milliseconds the same work takes, again and again."""
    while True:
        start = time.monotonic()
        sum(range(200_000))
        print(round((time.monotonic() - start) * 1000))
        time.sleep(0.2)


def threads() -> None:
    """Two threads tick, and do their work in zlib, which frees the interpreter for the other."""
    import zlib

    data = bytes(range(256)) * 2000

    def tick(name: str) -> None:
        while True:
            zlib.crc32(data)
            os.write(1, name.encode() + b"\n")
            time.sleep(0.2)

    _thread.start_new_thread(tick, ("second",))
    time.sleep(0.1)
    tick("first")


def allocate() -> None:
    while True:
        time.sleep(1)
        try:
            bytes(100 << 20)
            print("granted")
        except MemoryError:
            print("refused")


def uptimes() -> None:
    """Prints the boot's id and time, and every measure of the time since, in whole seconds."""
    import ctypes

    def words(path: str) -> list[str]:
        with open(f"/proc/{path}") as file:
            return file.read().split()

    system = (ctypes.c_long * 16)()
    ctypes.CDLL(None).sysinfo(system)
    boot_time = int(words("stat")[words("stat").index("btime") + 1])
    seconds = [
        time.monotonic(),
        time.clock_gettime(time.CLOCK_BOOTTIME),
        float(words("uptime")[0]),
        system[0],
        os.times().elapsed,
        int(words("self/stat")[21]) / 100,
        time.time() - boot_time,
    ]
    print(*words("sys/kernel/random/boot_id"), boot_time, *{int(each) for each in seconds})
    time.sleep(1)
    print("slept")
    time.sleep(1000)


def clocks() -> None:
    """Prints how far each clock went during a sleep of one second."""
    while True:
        real, monotonic = time.time(), time.monotonic()
        time.sleep(1)
        print(f"{time.time() - real:.1f} {time.monotonic() - monotonic:.1f}")


def alarms() -> None:
    """Waits for a reading of the real clock, while a relative timer runs."""
    import ctypes

    signal.signal(signal.SIGALRM, lambda *_: print("relative"))
    signal.alarm(3)
    deadline = (ctypes.c_long * 2)(int(time.time()) + 3600, 0)
    ctypes.CDLL(None).clock_nanosleep(time.CLOCK_REALTIME, 1, deadline, None)
    print("absolute")
    time.sleep(100)


roles = [spin, threads, allocate, uptimes, clocks, alarms]
{role.__name__: role for role in roles}[sys.argv[1]]()
