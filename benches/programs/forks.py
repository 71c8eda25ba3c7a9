"""Forks a process with a large heap, as a server that saves in the background does."""

import os

strings = [f"string number {number}" for number in range(1_000_000)]
total = 0
for index in range(50):
    if (child := os.fork()) == 0:
        os._exit(len(strings[index * 1000]))
    total += os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
print(total)
