"""The observer. It has each order charged, retrying until the bank replies, and counts."""

import itertools
import time

from properties import always, sometimes
from wire import Peer

PERIOD_SECONDS = 0.5

once = always("a retried order is charged once")
progress = sometimes("a retry succeeds after the bank restarts")
bank = Peer("bank")

for order in itertools.count(1):
    retries = 0
    while (charges := bank.ask(f"charge {order}")) is None:
        retries += 1
        time.sleep(PERIOD_SECONDS)
    once.check(int(charges) == order, f"{order} orders have led to {charges} charges")
    progress.check(retries > 0 and bank.restarts > 0)
    time.sleep(PERIOD_SECONDS)
