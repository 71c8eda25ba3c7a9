"""Puts a document and gets it."""

import probe
import web


def exchange(host: str, value: str) -> str:
    # A request that timed out may still arrive, so each has a document of its own.
    web.call(host, 8080, "PUT", f"/{value}", value)
    return web.call(host, 8080, "GET", f"/{value}").strip()


probe.run(["web"], exchange)
