"""Two processes move money in one database, in WAL mode. Each checks that none is lost."""

import os
import random
import sqlite3
import time
from contextlib import closing

from properties import always, report, sometimes


def open_database() -> sqlite3.Connection:
    database = sqlite3.connect("/data/bank.db", timeout=60, isolation_level="IMMEDIATE")
    database.execute("PRAGMA journal_mode = WAL")
    return database


is_restart = os.path.exists("/data/bank.db")
with closing(open_database()) as first, first:
    first.execute("CREATE TABLE IF NOT EXISTS accounts (id INTEGER PRIMARY KEY, balance INTEGER)")
    first.execute("INSERT OR IGNORE INTO accounts VALUES (0, 100), (1, 100)")
report({"antithesis_setup": {"status": "complete"}})

whole = always("the balances add up")
recovers = sometimes("a server serves again after an outage")
own = int(os.fork() == 0)
database = open_database()
while True:
    time.sleep(random.uniform(0, 0.2))
    with database:
        database.execute("UPDATE accounts SET balance = balance - 1 WHERE id = ?", [own])
        database.execute("UPDATE accounts SET balance = balance + 1 WHERE id != ?", [own])
    (total,) = database.execute("SELECT sum(balance) FROM accounts").fetchone()
    whole.check(total == 200, f"the total is {total}")
    recovers.check(is_restart)
