"""What a criterion must provide: a statistic that scores splits but does not test them.

Of the interfaces in `statistic` it needs only `prepare`, `tabulate`, `score_cuts`, `n_orderings`
and `sort_key`. It keeps the node's cell in `total`, and scores cuts against that alone, so that
cases with a missing value can be set aside by subtracting their cell.
"""

from typing import Any

from stattrees.compiled import interface


@interface
def as_reported(statistic: Any, score: float) -> float:
    """The score of a cut, on the scale on which the literature gives it."""
    raise NotImplementedError


def as_it_is(statistic: Any, score: float) -> float:
    return score
