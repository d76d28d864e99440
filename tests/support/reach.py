"""Fails a property test whose generator seldom produces what the test is about.

@reaches(readable=0.3)
@given(replies())
def test_a_plan_has_only_letters(reply):
    if reached("readable", plan := read_plan(reply)):
        assert set(plan) <= set("UDLR")
"""

from collections import Counter
from functools import wraps

_asked, _hits = Counter(), Counter()


def reached(case, condition):
    """Count whether this example is of the named case, and return `condition`."""
    _asked[case] += 1
    _hits[case] += bool(condition)
    return condition


def reaches(**least_shares):
    """Require each case in at least this share of the times that `reached` was asked about it."""

    def decorate(test):
        @wraps(test, updated=())
        def counted(*args, **kwargs):
            _asked.clear()
            _hits.clear()
            test(*args, **kwargs)
            print({case: f"{_hits[case]}/{_asked[case]}" for case in least_shares})  # see `-rP`
            for case, least in least_shares.items():
                counts = f"{case}: reached {_hits[case]} of {_asked[case]} times"
                assert _hits[case] >= max(3, least * _asked[case]), f"{counts}; mend the generator"

        counted.pytestmark = getattr(test, "pytestmark", [])
        return counted

    return decorate
