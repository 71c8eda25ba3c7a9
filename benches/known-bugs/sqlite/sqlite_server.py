"""Serves list-append transactions from one SQLite file, with a process for each connection.

Transactions also edit a table of documents, which gives SQLite pages to split, spill and free.
"""

import json
import os
import random
import signal
import socket
import sqlite3
from typing import Any

DOCUMENTS = 64
SCHEMA = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS lists (key INTEGER PRIMARY KEY, elements TEXT);
    CREATE TABLE IF NOT EXISTS documents (id INTEGER PRIMARY KEY, tag INTEGER, body BLOB);
    CREATE INDEX IF NOT EXISTS tags ON documents (tag);
    CREATE TABLE IF NOT EXISTS commits AS SELECT 0 AS count;
    COMMIT;
"""
APPEND = "INSERT INTO lists VALUES (?, ?) ON CONFLICT DO UPDATE SET elements = elements || ',' || ?"
EDITS = [
    "REPLACE INTO documents VALUES (:id, random(), randomblob(:size))",
    "UPDATE documents SET body = randomblob(:size) WHERE id = :id",
    "UPDATE documents SET tag = random() WHERE id BETWEEN :id AND :id + 3",
    "DELETE FROM documents WHERE id = :id",
]
# Each chore has a weight. Those that visit the whole database are rare.
CHORES = {
    "PRAGMA wal_checkpoint(PASSIVE)": 20,
    "PRAGMA wal_checkpoint(FULL)": 4,
    "PRAGMA wal_checkpoint(RESTART)": 4,
    "PRAGMA wal_checkpoint(TRUNCATE)": 4,
    "PRAGMA integrity_check": 2,
    "ANALYZE": 1,
    "REINDEX": 1,
    "VACUUM": 1,
}

# Each choice comes from the kernel, so that a branch of a timeline makes its own.
dice = random.SystemRandom()
# The count of commits is noted outside SQLite after each one. A fault or a race can leave the note
# too low, but never too high. So it shows a loss even among lists that nobody reads any more.
note = os.open("/data/commits", os.O_RDWR | os.O_CREAT)


def noted_commits() -> int:
    return int.from_bytes(os.pread(note, 8, 0), "little")


def fail(name: str, details: str) -> None:
    assertion = {"display_type": "Unreachable", "message": name, "details": details}
    with open(os.environ["ANTITHESIS_OUTPUT_DIR"] + "/sdk.jsonl", "a") as file:
        file.write(json.dumps({"antithesis_assert": assertion | {"condition": False}}) + "\n")


def connect() -> sqlite3.Connection:
    db = sqlite3.connect("/data/db", timeout=1, isolation_level=None)
    db.execute(f"PRAGMA page_size = {os.environ['PAGE_SIZE']}")
    db.execute(f"PRAGMA cache_size = {os.environ['CACHE_PAGES']}")
    db.execute(f"PRAGMA wal_autocheckpoint = {os.environ['CHECKPOINT_PAGES']}")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    return db


def check_commits(db: sqlite3.Connection, least: int, failure: str) -> int:
    count: int = db.execute("SELECT count FROM commits").fetchall()[0][0]
    if count < least:
        fail(failure, f"{count} commits are left of {least}")
    return count


def do_chore(db: sqlite3.Connection, chore: str) -> None:
    rows = db.execute(chore).fetchall()
    if chore == "PRAGMA integrity_check" and rows != [("ok",)]:
        fail("the database is corrupt", "integrity_check fails")
        print(rows[0][0], flush=True)


def edit_documents(db: sqlite3.Connection) -> None:
    for _ in range(dice.choice([0, 0, 0, 1, 1, 2, 8])):
        values = {"id": dice.randrange(DOCUMENTS), "size": int(2 ** dice.uniform(4, 13))}
        db.execute(dice.choice(EDITS), values)


def transact(db: sqlite3.Connection, steps: list[list[Any]]) -> None:
    least = noted_commits()
    writes = any(step[0] == "append" for step in steps)
    db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
    count = check_commits(db, least, "a transaction misses earlier commits")
    for step in steps:
        verb, key, value = step
        if verb == "r":
            rows = db.execute("SELECT elements FROM lists WHERE key = ?", [key]).fetchall()
            step[2] = json.loads(f"[{rows[0][0]}]") if rows else []
            continue
        db.execute(APPEND, [key, value, value])
        if dice.random() < 0.25:
            db.execute("SAVEPOINT edits")
            edit_documents(db)
            db.execute(dice.choice(["RELEASE edits", "ROLLBACK TO edits"]))
    if writes:
        edit_documents(db)
        db.execute("UPDATE commits SET count = count + 1")
    db.execute("COMMIT")
    if writes:
        os.pwrite(note, (count + 1).to_bytes(8, "little"), 0)


def serve(connection: socket.socket) -> None:
    db = None
    chore_share = int(os.environ["CHORE_PERCENT"]) / 100
    for line in connection.makefile("rb"):
        steps = json.loads(line)["value"] or []
        try:
            db = db or connect()
            while dice.random() < chore_share:
                do_chore(db, dice.choices(list(CHORES), list(CHORES.values()))[0])
            transact(db, steps)
            answer = {"type": "ok", "value": steps}
        except sqlite3.DatabaseError as error:
            if "malformed" in str(error):
                fail("the database is corrupt", str(error))
            if db:
                db.rollback()
            answer = {"type": "fail" if "locked" in str(error) else "info", "error": str(error)}
        connection.sendall(json.dumps(answer).encode() + b"\n")
    if db:
        db.close()


def recover() -> None:
    db = connect()
    db.executescript(SCHEMA)
    check_commits(db, noted_commits(), "recovery loses commits")
    do_chore(db, "PRAGMA integrity_check")
    db.close()


recover()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
listener = socket.create_server(("", 7000))
while True:
    with listener.accept()[0] as accepted:
        if os.fork() == 0:
            try:
                serve(accepted)
            except (OSError, json.JSONDecodeError):
                pass  # The client has gone, perhaps in the middle of a line.
            os._exit(0)
