"""Keeps a price in PostgreSQL, with a copy in memcached. It answers `get` and `set PRICE`."""

import os
import socket
import subprocess
from contextlib import suppress
from socketserver import StreamRequestHandler, TCPServer
from time import sleep

HAS_OUTBOX = bool(os.environ.get("OUTBOX"))
OUTAGES = (OSError, subprocess.CalledProcessError)


def sql(statement: str) -> str:
    return subprocess.check_output(["psql", "-qAtc", statement], text=True).strip()


def cache(command: str) -> list[str]:
    with socket.create_connection(("cache", 11211), 2) as link:
        link.sendall(f"{command}\r\n".encode())
        return link.recv(1024).decode().splitlines()


def store(price: str) -> str:
    with suppress(OSError):
        cache(f"set price 0 0 {len(price)}\r\n{price}")
    return price


def read() -> str:
    with suppress(OSError):
        if len(lines := cache("get price")) == 3:
            return lines[1]
    return store(sql("SELECT price FROM shop"))


def write(price: int) -> str:
    # With the outbox, the duty to mend the cache commits together with the price.
    sql(f"UPDATE shop SET price = {price}, is_stale = {HAS_OUTBOX}")
    return store(str(price))


class Handler(StreamRequestHandler):
    def handle(self) -> None:
        words = self.rfile.readline().split()
        self.wfile.write(f"{write(int(words[1])) if words[0] == b'set' else read()}\n".encode())


class Server(TCPServer):
    allow_reuse_address = True

    def service_actions(self) -> None:
        with suppress(*OUTAGES):
            if HAS_OUTBOX and sql("SELECT is_stale FROM shop") == "t" and cache("delete price"):
                sql("UPDATE shop SET is_stale = false")


while True:
    with suppress(*OUTAGES):
        sql("CREATE TABLE IF NOT EXISTS shop AS SELECT 10 AS price, false AS is_stale")
        break
    sleep(1)
Server(("", 8000), Handler).serve_forever(poll_interval=2)
