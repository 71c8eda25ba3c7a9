"""Builds records, sends them through JSON, and counts and sorts them."""

import json


def totals_by_tag(batch: int) -> list[tuple[str, int]]:
    records = [
        {"id": i, "name": f"user-{i * batch % 977}", "tags": [f"t{i % n}" for n in (7, 11, 101)]}
        for i in range(5000)
    ]
    totals: dict[str, int] = {}
    for record in json.loads(json.dumps(records)):
        weight = sum(ord(letter) for letter in record["name"]) + record["id"]
        for tag in record["tags"]:
            totals[tag] = totals.get(tag, 0) + weight
    return sorted(totals.items(), key=lambda item: (-item[1], item[0]))


for number in range(50):
    print(totals_by_tag(number)[:3])
