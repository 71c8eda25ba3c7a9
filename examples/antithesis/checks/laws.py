"""Property-based tests, whose choices come from the platform by way of /dev/urandom."""

from antithesis.assertions import reachable
from antithesis.random import get_random
from hypothesis import given, settings, strategies
from ledger import ask


@settings(backend="hypothesis-urandom", max_examples=10, deadline=None, database=None)
@given(strategies.integers(max_value=0) | strategies.sampled_from(["", "many"]))
def test_a_bad_amount_changes_nothing(amount: int | str) -> None:
    account = get_random()
    assert ask(f"deposit {account} {account} {amount}") == "refused"
    assert ask(f"balance {account}") == "0"


test_a_bad_amount_changes_nothing()
reachable("the property-based tests pass", {})
