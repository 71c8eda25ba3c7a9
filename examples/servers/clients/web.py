"""One HTTP request, for the clients of servers that speak it."""

from http.client import HTTPConnection, HTTPException

import probe


def call(host: str, port: int, method: str, path: str, body: str | None = None) -> str:
    link = HTTPConnection(host, port, timeout=probe.PATIENCE)
    try:
        link.request(method, path, body, {"Content-Type": "application/json"})
        answer = link.getresponse()
        text = answer.read().decode()
    except HTTPException as error:
        raise probe.Refused(repr(error)) from error
    finally:
        link.close()
    if answer.status not in (200, 201):
        raise probe.Refused(f"status {answer.status}: {text}")
    return text
