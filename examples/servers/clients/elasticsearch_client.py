"""Indexes a document, and searches for it."""

import json

import probe
import web


def exchange(host: str, value: str) -> str:
    web.call(host, 9200, "PUT", f"/numbers/_doc/{value}?refresh", json.dumps({"n": value}))
    found = json.loads(web.call(host, 9200, "GET", f"/numbers/_search?q=n:{value}"))
    return "".join(hit["_source"]["n"] for hit in found["hits"]["hits"])


probe.run(["search"], exchange)
