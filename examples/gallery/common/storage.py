"""Storage done right, for the programs whose mistake lies elsewhere."""

import os

# This divides a sector, so a power cut cannot tear a record.
RECORD_BYTES = 32


def sync_directory(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Journal:
    """A list of short records, all of which are on the disk."""

    def __init__(self, path: str) -> None:
        self.file = open(path, "a+b", buffering=0)
        # A run that was killed may have left its last record in the page cache only.
        os.fsync(self.file.fileno())
        sync_directory(os.path.dirname(path))
        self.file.seek(0)
        self.records = self.file.readall().decode().replace("\0", " ").split()

    def append(self, record: str) -> None:
        self.file.write(record.encode().ljust(RECORD_BYTES))
        os.fsync(self.file.fileno())
        self.records.append(record)
