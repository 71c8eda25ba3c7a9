"""A patient client of the ledger."""

import socket
import time


def ask(request: str) -> str:
    while True:
        try:
            with socket.create_connection(("server", 7000), 2) as link:
                link.sendall(f"{request}\n".encode())
                if answer := link.recv(100):
                    return answer.decode().strip()
        except OSError:
            pass
        time.sleep(0.2)
