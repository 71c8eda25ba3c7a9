"""Publishes to a stream with three replicas, and fetches the message by its number."""

import base64
import json
from io import BufferedRWPair
from typing import Any

import probe

STREAM = json.dumps({"name": "values", "subjects": ["value"], "num_replicas": 3})
streams_made = 0


def request(stream: BufferedRWPair, inbox: str, subject: str, body: str) -> Any:
    probe.send(stream, f"PUB {subject} {inbox} {len(body)}\r\n{body}\r\n".encode())
    while not probe.read_line(stream).startswith("MSG"):
        pass
    answer = json.loads(probe.read_line(stream))
    if "error" in answer:
        raise probe.Refused(answer["error"]["description"])
    return answer


def exchange(host: str, value: str) -> str:
    global streams_made
    with probe.connect(host, 4222) as stream:
        inbox = f"inbox.{value}"
        probe.send(stream, f'CONNECT {{"verbose": false}}\r\nSUB {inbox} 1\r\n'.encode())
        if streams_made == 0:
            request(stream, inbox, "$JS.API.STREAM.CREATE.values", STREAM)
            streams_made += 1
        number = json.dumps({"seq": request(stream, inbox, "value", value)["seq"]})
        found = request(stream, inbox, "$JS.API.STREAM.MSG.GET.values", number)
        return base64.b64decode(found["message"]["data"]).decode()


probe.run(["nats1", "nats2", "nats3"], exchange)
