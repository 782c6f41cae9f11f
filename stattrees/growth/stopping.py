"""Why a node stays a leaf."""

from enum import IntEnum
from typing import NamedTuple

from stattrees.compiled import inline


class Stop(IntEnum):
    """Saved models hold these numbers, so new reasons go at the end."""

    NONE = 0
    DEPTH = 1
    SMALL_NODE = 2
    SMALL_BRANCHES = 3
    NO_VARIATION = 4
    NO_PREDICTOR = 5
    NOT_SIGNIFICANT = 6
    SYMMETRY = 7
    BY_HAND = 8
    CANNOT_FORCE = 9
    SMALL_GAIN = 10
    PRUNED = 11
    MAX_SPLITS = 12
    EMPTY_BRANCH = 13


REASONS = {
    Stop.DEPTH: "maximum depth reached (max_depth)",
    Stop.SMALL_NODE: "too few cases to split (min_samples_split)",
    Stop.SMALL_BRANCHES: "a branch would be too small (min_samples_leaf)",
    Stop.NO_PREDICTOR: "no predictor varies",
    Stop.NOT_SIGNIFICANT: "no significant split",
    Stop.SYMMETRY: "the level's shared predictor is not significant here",
    Stop.BY_HAND: "collapsed by hand",
    Stop.CANNOT_FORCE: "the forced predictor cannot split here",
    Stop.SMALL_GAIN: "no split gains enough",
    Stop.PRUNED: "pruned",
    Stop.MAX_SPLITS: "maximum number of splits reached (max_splits)",
    Stop.EMPTY_BRANCH: "a branch had no held-out cases",
}


class Limits(NamedTuple):
    max_depth: float  # may be infinite
    min_split: float
    min_leaf: float


@inline
def stop_at(limits: Limits, n_cases: float, depth: int) -> Stop:
    if n_cases < limits.min_split:
        return Stop.SMALL_NODE
    if n_cases < 2 * limits.min_leaf:
        return Stop.SMALL_BRANCHES
    return Stop.DEPTH if depth >= limits.max_depth else Stop.NONE
