"""Puts a key through one member, and gets it there."""

import json
from base64 import b64decode, b64encode

import probe
import web


def exchange(host: str, value: str) -> str:
    text = b64encode(value.encode()).decode()
    web.call(host, 2379, "POST", "/v3/kv/put", json.dumps({"key": text, "value": text}))
    found = json.loads(web.call(host, 2379, "POST", "/v3/kv/range", json.dumps({"key": text})))
    return "".join(b64decode(pair["value"]).decode() for pair in found.get("kvs", []))


probe.run(["etcd1", "etcd2", "etcd3"], exchange)
