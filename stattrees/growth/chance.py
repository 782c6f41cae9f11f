"""Random numbers inside compiled code, and the drawing of a tree's cases.

Each tree has a generator of its own (SplitMix64), so trees can be grown in any order.
"""

from typing import Any

import numpy as np

from stattrees.compiled import inline, inner


@inline
def scramble(word: Any) -> Any:
    """Mix the bits of a 64-bit word, or in Python those of each word of an array."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def advance(state: np.uint64) -> np.uint64:
    return state + np.uint64(0x9E3779B97F4A7C15)


@inline
def below(state: np.uint64, n: int) -> np.uint64:
    """The number from 0 to n - 1 that a state stands for. n must be under 2³²."""
    return ((scramble(state) >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32)


@inner
def draw_cases(
    state: np.uint64, row_of_case: np.ndarray, size: int, replace: bool, counts: np.ndarray
) -> np.uint64:
    """Draw `size` cases, count them by row, and return the generator's new state."""
    for row in range(len(counts)):
        counts[row] = 0.0
    n_cases = len(row_of_case)
    if replace:
        for _ in range(size):
            state = advance(state)
            counts[row_of_case[below(state, n_cases)]] += 1.0
        return state
    wanted = np.uint64(size)
    for case in range(n_cases):
        state = advance(state)
        taken = below(state, n_cases - case) < wanted
        counts[row_of_case[case]] += taken
        wanted -= np.uint64(taken)
    return state
