"""Sets a key and gets it."""

import probe


def exchange(host: str, value: str) -> str:
    with probe.connect(host, 11211) as stream:
        # A request that timed out may still arrive, so each has a key of its own.
        key = f"key{value}"
        probe.send(stream, f"set {key} 0 0 {len(value)}\r\n{value}\r\nget {key}\r\n".encode())
        stored, header = probe.read_line(stream), probe.read_line(stream)
        return probe.read_line(stream) if header.startswith("VALUE") else f"{stored} {header}"


probe.run(["cache"], exchange)
