"""Keeps each document in a file, in another form."""

from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

Conversion = Callable[[bytes], bytes]


def serve(encode: Conversion, decode: Conversion) -> None:
    class Handler(BaseHTTPRequestHandler):
        def file(self) -> Path:
            return Path(f"/data/document-{Path(self.path).name}")

        def answer(self, body: bytes) -> None:
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(body + b"\n")

        def do_PUT(self) -> None:
            self.file().write_bytes(encode(self.rfile.read(int(self.headers["Content-Length"]))))
            self.answer(b"")

        def do_GET(self) -> None:
            self.answer(decode(self.file().read_bytes()))

    HTTPServer(("", 8080), Handler).serve_forever()
