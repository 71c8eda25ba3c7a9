"""Four offices, two in each zone, vote on who gets a seat. Each votes once for a seat.

The mistake: half the votes are enough, so that sales go on when a zone is lost. But a zone that
is only cut off goes on selling too.
"""

import os
import socket

from storage import Journal
from wire import Peer, serve

MENDED = os.environ["MENDED"] == "1"
OFFICES = ["east1", "east2", "west1", "west2"]
QUORUM = len(OFFICES) // 2 + 1 if MENDED else len(OFFICES) // 2

others = [Peer(name, timeout_seconds=0.1) for name in OFFICES if name != socket.gethostname()]
journal = Journal("/data/votes")
votes = dict(record.split("=") for record in journal.records)


def vote(seat: str, customer: str) -> str:
    """Returns the customer who has this office's vote."""
    if seat not in votes:
        journal.append(f"{seat}={customer}")
        votes[seat] = customer
    return votes[seat]


def buy(seat: str, customer: str) -> str:
    if vote(seat, customer) != customer:
        return "refused"
    ballots = [customer, *(office.ask(f"vote {seat} {customer}") for office in others)]
    return "sold" if ballots.count(customer) >= QUORUM else "refused"


serve(vote=vote, buy=buy)
