"""Puts a document and gets it."""

import probe


def call(host: str, method: str, name: str, body: str = "") -> str:
    with probe.connect(host, 8080) as stream:
        head = f"{method} /{name} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
        probe.send(stream, (head + body).encode())
        if probe.read_line(stream) != "HTTP/1.1 200 OK":
            raise probe.Refused("the status is not 200")
        while probe.read_line(stream):
            pass
        return probe.read_line(stream)


def exchange(host: str, value: str) -> str:
    # A request that timed out may still arrive, so each has a document of its own.
    call(host, "PUT", value, value)
    return call(host, "GET", value)


probe.run(["web"], exchange)
