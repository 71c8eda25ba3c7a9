"""Puts an entry through one member, and gets it through the other, once they are a cluster."""

import probe
import web

OTHER = {"member1": "member2", "member2": "member1"}


def exchange(host: str, value: str) -> str:
    if web.call(host, 5701, "GET", "/hazelcast/health/cluster-size") != "2":
        raise probe.Refused("the member is alone")
    path = f"/hazelcast/rest/maps/numbers/{value}"
    web.call(host, 5701, "POST", path, value)
    return web.call(OTHER[host], 5701, "GET", path)


probe.run(list(OTHER), exchange)
