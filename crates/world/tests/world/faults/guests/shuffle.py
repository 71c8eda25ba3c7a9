"""At each boot, checks what the last power cut left of random changes, then makes more."""

import _random
import os
import stat
import time
from collections import Counter
from collections.abc import Callable

SECTOR = 512


class Dice(_random.Random):
    def below(self, limit: int) -> int:
        return self.getrandbits(30) % limit


def edit_file(dice: Dice, name: str | None) -> list[bytes]:
    """Returns each state of the file since its last sync. With no name, only imagines them."""
    file = os.open(name or "/dev/null", os.O_RDWR | os.O_CREAT)
    data, states = bytearray(), [b""]
    for step in range(1, 30):
        action, at, length = dice.below(12), dice.below(len(data) + 700), 1 + dice.below(1500)
        if action == 0:
            states = []
            if name:
                os.fsync(file)
        elif action == 1:
            data = data[:at].ljust(at, b"\0")
            if name:
                os.ftruncate(file, at)
        else:
            data = data.ljust(at, b"\0")
            data[at : at + length] = bytes([step]) * length
            os.pwrite(file, bytes([step]) * length, at)
        states.append(bytes(data))
    return states


def check_file(name: str, states: list[bytes]) -> None:
    with open(name, "rb") as file:
        data = file.read()
    assert len(data) >= min(map(len, states)), "too short"
    assert len(data) in map(len, states) or len(data) % SECTOR == 0, "a length that it never had"
    for at in range(0, len(data), SECTOR):
        sector = data[at : at + SECTOR]
        known = (state[at : at + len(sector)].ljust(len(sector), b"\0") for state in states)
        assert sector in known, f"the sector at {at} holds what it never held"
    print("file", "whole" if data == states[-1] else "damaged")


def edit_tree(dice: Dice) -> None:
    def path() -> str:
        return "tree/" + "/".join("abc"[dice.below(3)] for _ in range(1 + dice.below(3)))

    def sync_rarely() -> None:
        if dice.below(8) == 0:
            os.fsync(os.open(path(), os.O_RDONLY))

    actions: list[Callable[[], None]] = [
        lambda: os.mkdir(path()),
        lambda: os.rmdir(path()),
        lambda: os.mknod(path()),
        lambda: os.unlink(path()),
        lambda: os.link(path(), path()),
        lambda: os.rename(path(), path()),
        lambda: os.rename(path(), path()),
        sync_rarely,
    ]
    for _ in range(300):
        try:
            actions[dice.below(len(actions))]()
        except OSError:
            pass


def check_tree() -> None:
    names, links, unvisited = Counter[int](), {}, ["tree"]
    for folder in unvisited:
        for path in (f"{folder}/{name}" for name in os.listdir(folder)):
            status = os.stat(path)
            names[status.st_ino] += 1
            links[status.st_ino] = status.st_nlink
            if stat.S_ISDIR(status.st_mode):
                assert names[status.st_ino] == 1, "a directory in two places"
                assert os.path.samefile(path + "/..", folder), "a wrong parent"
                unvisited.append(path)
    assert all(links[inode] >= count for inode, count in names.items()), "too few links"


os.makedirs("tree", exist_ok=True)
boots = len(os.listdir()) - 1
if boots:
    check_file(str(boots - 1), edit_file(Dice(boots - 1), None))
    check_tree()
os.mknod(str(boots))
os.sync()
edit_file(Dice(boots), str(boots))
edit_tree(Dice(boots))
time.sleep(1000)
