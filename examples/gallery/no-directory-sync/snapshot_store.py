"""Replaces its file whole at each change. The mistake: the rename is never synced."""

import os

from storage import sync_directory
from wire import serve

MENDED = os.environ["MENDED"] == "1"
PATH = "/data/entries"
DRAFT_PATH = "/data/entries.new"


def entries() -> str:
    try:
        with open(PATH, "rb") as file:
            return file.read().decode()
    except FileNotFoundError:
        return ""


def add(entry: str) -> str:
    with open(DRAFT_PATH, "wb") as draft:
        draft.write(f"{entries()} {entry}".encode())
        draft.flush()
        os.fsync(draft.fileno())
    os.rename(DRAFT_PATH, PATH)
    if MENDED:
        sync_directory("/data")
    return "ok"


serve(add=add, list=entries)
