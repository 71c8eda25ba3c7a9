"""Creates a node through one member, and reads it there."""

import struct
from io import BufferedRWPair

import probe

CREATE, GET_DATA, CLOSE = 1, 4, -11
SESSION_MS = 4000


def sized(data: bytes) -> bytes:
    return struct.pack(">i", len(data)) + data


def call(stream: BufferedRWPair, packet: bytes) -> bytes:
    probe.send(stream, sized(packet))
    size = int.from_bytes(stream.read(4), "big")
    answer = stream.read(size)
    if size == 0 or len(answer) < size:
        raise probe.Refused("the connection was closed")
    return answer


def request(stream: BufferedRWPair, operation: int, body: bytes) -> bytes:
    answer = call(stream, struct.pack(">ii", 1, operation) + body)
    _, _, error = struct.unpack_from(">iqi", answer)
    if error != 0:
        raise probe.Refused(f"error {error}")
    return answer[16:]


def exchange(host: str, value: str) -> str:
    path = sized(f"/{value}".encode())
    open_to_all = struct.pack(">ii", 1, 31) + sized(b"world") + sized(b"anyone")
    with probe.connect(host, 2181) as stream:
        call(stream, struct.pack(">iqiq", 0, 0, SESSION_MS, 0) + sized(bytes(16)) + b"\0")
        request(stream, CREATE, path + sized(value.encode()) + open_to_all + bytes(4))
        data = request(stream, GET_DATA, path + b"\0")
        request(stream, CLOSE, b"")
    return data[4 : 4 + int.from_bytes(data[:4], "big")].decode()


probe.run(["zk1", "zk2", "zk3"], exchange)
