"""Commits a row on one of the hosts that the arguments name, and reads it on the next."""

import subprocess
import sys

import probe

HOSTS = sys.argv[1:]


def query(host: str, statement: str) -> str:
    command = ["mariadb", "--no-defaults", "-NB", "-h", host, "-u", "client", "-e", statement]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=probe.PATIENCE)
    if ran.returncode != 0:
        raise probe.Refused(ran.stderr.strip().rpartition("\n")[2])
    return ran.stdout.strip()


def exchange(host: str, value: str) -> str:
    query(host, f"INSERT INTO example.numbers VALUES ({value})")
    reader = HOSTS[(HOSTS.index(host) + 1) % len(HOSTS)]
    # Without this setting, a Galera member may answer before it has applied the row.
    wait = "SET wsrep_sync_wait = 1"
    return query(reader, f"{wait}; SELECT n FROM example.numbers WHERE n = {value}")


probe.run(HOSTS, exchange)
