"""Two threads both find that there is no pool yet, and each makes one."""

import contextlib
import os
import threading

MENDED = "MENDED" in os.environ


class Pool:
    def __init__(self) -> None:
        self.idle = [f"connection {number}" for number in range(3)]


class Client:
    def __init__(self) -> None:
        self.lock = threading.Lock() if MENDED else contextlib.nullcontext()
        self.made: Pool | None = None

    def pool(self) -> Pool:
        with self.lock:
            if self.made is None:
                self.made = Pool()
            return self.made


def test_threads_share_one_pool() -> None:
    client, pools = Client(), []
    threads = [threading.Thread(target=lambda: pools.append(client.pool())) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert pools[0] is pools[1]
