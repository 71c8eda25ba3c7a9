"""Keeps each entry in a file of its own. The mistake: it shrugs off a failed fsync.

Trying again looks careful. But Linux has marked the unwritten pages clean, so the second
fsync has nothing to do and succeeds.
"""

import os

from storage import sync_directory
from wire import serve

MENDED = os.environ["MENDED"] == "1"
DRAFT_PATH = "/data/draft"


def add(entry: str) -> str:
    with open(DRAFT_PATH, "wb") as draft:
        draft.write(entry.encode())
        draft.flush()
        try:
            os.fsync(draft.fileno())
        except OSError as error:
            if MENDED:
                raise
            print(f"fsync failed, trying again: {error}", flush=True)
            os.fsync(draft.fileno())
    os.rename(DRAFT_PATH, f"/data/{os.urandom(8).hex()}.entry")
    sync_directory("/data")
    return "ok"


def read(name: str) -> str:
    with open(f"/data/{name}", "rb") as file:
        return file.read().decode()


def entries() -> str:
    return " ".join(read(name) for name in os.listdir("/data") if name.endswith(".entry"))


serve(add=add, list=entries)
