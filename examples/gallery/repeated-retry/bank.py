"""Charges for orders. The mistake: a retry, after a reply was lost, is charged again."""

import os

from storage import Journal
from wire import serve

MENDED = os.environ["MENDED"] == "1"

charges = Journal("/data/charges")


def charge(order: str) -> int:
    """Returns how many charges there have been."""
    if MENDED and order in charges.records:
        return len(charges.records)
    charges.append(order)
    return len(charges.records)


serve(charge=charge)
