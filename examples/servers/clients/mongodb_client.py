"""Inserts a document, waits for the journal, and finds it."""

import re
import struct
from io import BufferedRWPair

import probe

OP_MSG = 2013
Document = dict[str, "Value"]
Value = str | bool | list[Document] | Document


def element(name: str, value: Value) -> bytes:
    key = name.encode() + b"\0"
    match value:
        case str():
            return b"\x02" + key + struct.pack("<i", len(value) + 1) + value.encode() + b"\0"
        case bool():
            return b"\x08" + key + bytes([value])
        case list():
            return b"\x04" + key + bson({str(index): item for index, item in enumerate(value)})
    return b"\x03" + key + bson(value)


def bson(document: Document) -> bytes:
    body = b"".join(element(name, value) for name, value in document.items())
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def command(stream: BufferedRWPair, document: Document) -> bytes:
    body = bson(document | {"$db": "example"})
    probe.send(stream, struct.pack("<iiiiIB", len(body) + 21, 1, 0, OP_MSG, 0, 0) + body)
    (size,) = struct.unpack("<i", probe.read_exactly(stream, 4))
    answer = probe.read_exactly(stream, size - 4)
    if error := re.search(rb"\x02errmsg\0....(.*?)\0", answer, re.DOTALL):
        raise probe.Refused(error[1].decode())
    return answer


def exchange(host: str, value: str) -> str:
    with probe.connect(host, 27017) as stream:
        documents: list[Document] = [{"_id": value, "text": value}]
        command(stream, {"insert": "numbers", "documents": documents, "writeConcern": {"j": True}})
        found = command(stream, {"find": "numbers", "filter": {"_id": value}})
    return b"".join(re.findall(rb"\x02text\0....(.*?)\0", found, re.DOTALL)).decode()


probe.run(["db"], exchange)
