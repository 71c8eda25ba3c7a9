"""Appends a record to a topic, and fetches it by its offset."""

import struct
from io import BufferedRWPair

import probe

# Each request's key and version.
PRODUCE, FETCH, METADATA = (0, 3), (1, 4), (3, 4)
TOPIC = struct.pack(">ih", 1, 7) + b"numbers"
PARTITION = TOPIC + struct.pack(">ii", 1, 0)
BATCH_HEADER_SIZE = 61


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    return crc ^ 0xFFFFFFFF


def sized(data: bytes) -> bytes:
    return struct.pack(">i", len(data)) + data


def batch(value: bytes) -> bytes:
    """Holds one record with no key. A short length is stored doubled, in one byte."""
    record = bytes([0, 0, 0, 1, 2 * len(value)]) + value + b"\0"
    body = struct.pack(">hiqqqhiiB", 0, 0, -1, -1, -1, -1, -1, 1, 2 * len(record)) + record
    return bytes(8) + sized(struct.pack(">ibI", -1, 2, crc32c(body)) + body)


def request(stream: BufferedRWPair, kind: tuple[int, int], body: bytes) -> bytes:
    probe.send(stream, sized(struct.pack(">hhih", *kind, 1, 0) + body))
    return probe.read_exactly(stream, int.from_bytes(probe.read_exactly(stream, 4), "big"))


def about_partition(answer: bytes) -> bytes:
    rest = answer.partition(PARTITION)[2]
    if (error := struct.unpack_from(">h", rest)[0]) != 0:
        raise probe.Refused(f"error {error}")
    return rest[2:]


def exchange(host: str, value: str) -> str:
    with probe.connect(host, 9092) as stream:
        # This creates the topic, if it is missing.
        request(stream, METADATA, TOPIC + b"\x01")
        append = struct.pack(">hhi", -1, -1, 1000) + PARTITION + sized(batch(value.encode()))
        offset = about_partition(request(stream, PRODUCE, append))[:8]
        limits = struct.pack(">iiiib", -1, 1000, 1, 4096, 0)
        fetch = limits + PARTITION + offset + struct.pack(">i", 4096)
        # Two offsets, a count of aborted transactions and a size come before the batch.
        record = about_partition(request(stream, FETCH, fetch))[24 + BATCH_HEADER_SIZE :]
    return record[6 : 6 + record[5] // 2].decode() if record else ""


probe.run(["broker"], exchange)
