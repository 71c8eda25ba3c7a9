"""Publishes a persistent message to a durable queue, waits for the confirmation, and gets it."""

import struct
from io import BufferedRWPair

import probe

METHOD, HEADER, BODY = 1, 2, 3
# Each AMQP method's class and number.
START_OK, TUNE_OK, OPEN, CLOSE = (10, 11), (10, 31), (10, 40), (10, 50)
CHANNEL_OPEN, CHANNEL_CLOSE, CONFIRM = (20, 10), (20, 40), (85, 10)
DECLARE, DELETE, PUBLISH, GET, GET_OK = (50, 10), (50, 40), (60, 40), (60, 70), (60, 71)


def short(text: str) -> bytes:
    return bytes([len(text)]) + text.encode()


def frame(kind: int, channel: int, payload: bytes) -> bytes:
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def method(name: tuple[int, int], arguments: bytes) -> bytes:
    channel = 0 if name[0] == OPEN[0] else 1
    return frame(METHOD, channel, struct.pack(">HH", *name) + arguments)


def receive(stream: BufferedRWPair) -> bytes:
    kind, _, size = struct.unpack(">BHI", probe.read_exactly(stream, 7))
    payload = probe.read_exactly(stream, size + 1)[:-1]
    if kind == METHOD and struct.unpack_from(">HH", payload) in (CLOSE, CHANNEL_CLOSE):
        raise probe.Refused(payload[7:-4].decode())
    return payload


def call(stream: BufferedRWPair, frames: bytes) -> bytes:
    probe.send(stream, frames)
    return receive(stream)


def log_in(stream: BufferedRWPair) -> None:
    call(stream, b"AMQP\0\0\x09\x01")
    credentials = short("PLAIN") + bytes(3) + short("\0guest\0guest")
    call(stream, method(START_OK, bytes(4) + credentials + short("en_US")))
    probe.send(stream, method(TUNE_OK, struct.pack(">HIH", 1, 131072, 0)))
    call(stream, method(OPEN, short("/") + bytes(2)))
    call(stream, method(CHANNEL_OPEN, b"\0"))
    call(stream, method(CONFIRM, b"\0"))


def exchange(host: str, value: str) -> str:
    # A request that timed out may still arrive, so each has a queue of its own.
    queue = bytes(2) + short(value)
    persistent = frame(HEADER, 1, struct.pack(">HHQHB", PUBLISH[0], 0, len(value), 0x1000, 2))
    with probe.connect(host, 5672) as stream:
        log_in(stream)
        call(stream, method(DECLARE, queue + b"\x02" + bytes(4)))
        publish = method(PUBLISH, bytes(3) + short(value) + b"\0")
        call(stream, publish + persistent + frame(BODY, 1, value.encode()))
        if struct.unpack_from(">HH", call(stream, method(GET, queue + b"\x01"))) != GET_OK:
            return ""
        receive(stream)
        body = receive(stream)
        call(stream, method(DELETE, queue + b"\0"))
        call(stream, method(CLOSE, struct.pack(">H", 200) + bytes(5)))
    return body.decode()


probe.run(["broker"], exchange)
