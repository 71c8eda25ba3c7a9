"""Requests and replies: one line each way, over a connection of their own."""

import os
import socket
from collections.abc import Callable

PORT = 7000
TIMEOUT_SECONDS = 1.0


def read_line(connection: socket.socket) -> str:
    with connection.makefile("rb") as stream:
        line = stream.readline()
    if not line.endswith(b"\n"):
        raise ConnectionError("the line was cut short")
    return line[:-1].decode()


def serve(**handlers: Callable[..., object]) -> None:
    """Answers one request at a time. If a handler raises OSError, there is no reply."""
    run_id = os.urandom(8).hex()
    listener = socket.create_server(("", PORT))
    while True:
        try:
            with listener.accept()[0] as connection:
                connection.settimeout(TIMEOUT_SECONDS)
                verb, *words = read_line(connection).split()
                connection.sendall(f"{run_id} {handlers[verb](*words)}\n".encode())
        except OSError as error:
            print(f"dropped a request: {error}", flush=True)


class Peer:
    """Another service, and how often its replies have shown that it restarted."""

    def __init__(self, host: str, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        self.host = host
        self.timeout_seconds = timeout_seconds
        self.run_ids: set[str] = set()

    @property
    def restarts(self) -> int:
        return max(len(self.run_ids) - 1, 0)

    def ask(self, request: str) -> str | None:
        """None if no reply came. The request may still have been carried out, or be yet."""
        try:
            with socket.socket() as connection:
                connection.settimeout(self.timeout_seconds)
                connection.connect((self.host, PORT))
                connection.sendall(f"{request}\n".encode())
                run_id, _, reply = read_line(connection).partition(" ")
        except OSError:
            return None
        self.run_ids.add(run_id)
        return reply
