"""Commits a row on the primary, and reads it on the standby."""

import glob
import subprocess

import probe

PSQL = max(glob.glob("/usr/lib/postgresql/*/bin/psql"))


def query(host: str, statement: str) -> str:
    command = [PSQL, "-qAtX", "-h", host, "-U", "postgres", "-c", statement]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=probe.PATIENCE)
    if ran.returncode != 0:
        raise probe.Refused(ran.stderr.partition("\n")[0])
    return ran.stdout.strip()


def exchange(host: str, value: str) -> str:
    # A commit that waits while the standby is being copied shows there only after the next one.
    query("standby", "SELECT")
    query(host, f"INSERT INTO numbers VALUES ({value})")
    return query("standby", f"SELECT n FROM numbers WHERE n = {value}")


probe.run(["primary"], exchange)
