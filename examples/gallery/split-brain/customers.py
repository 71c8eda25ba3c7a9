"""The observer. For each seat, one customer tries to buy it in each zone."""

import itertools
import random
import time

from properties import always, sometimes
from wire import Peer

PERIOD_SECONDS = 0.5

once = always("the two zones never sell the same seat")
progress = sometimes("a restarted office sells a seat")
zones = {zone: [Peer(f"{zone}1"), Peer(f"{zone}2")] for zone in ("east", "west")}

for seat in itertools.count(1):
    time.sleep(PERIOD_SECONDS)
    sellers = []
    for zone in random.sample(list(zones), len(zones)):
        office = random.choice(zones[zone])
        if office.ask(f"buy {seat} {zone}-customer") == "sold":
            sellers.append(office.host)
            progress.check(office.restarts > 0)
    once.check(len(sellers) <= 1, f"{' and '.join(sellers)} both sold seat {seat}")
